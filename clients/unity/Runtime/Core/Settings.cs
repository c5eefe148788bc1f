#nullable enable
using System;
using System.Collections.Generic;
using System.IO;

namespace Sideline
{
    /// <summary>What the server's config asks of the game. It never changes: the client gets a new one.</summary>
    public sealed class Settings
    {
        readonly Dictionary<string, double> parameters = new(), engine = new();
        readonly Dictionary<string, Sampler> samplers = new();

        /// <summary>The config's parameters. One that has a sampler is here as a typical value.</summary>
        public IReadOnlyDictionary<string, double> Parameters => parameters;

        /// <summary>The parameters that should be drawn anew at each read.</summary>
        public IReadOnlyDictionary<string, Sampler> Samplers => samplers;

        /// <summary>The config's engine section, such as time_scale.</summary>
        public IReadOnlyDictionary<string, double> Engine => engine;

        /// <summary>When this changes, a game that reads its parameters only as it starts should start again.</summary>
        public long Resets { get; private set; }

        internal static Settings Read(Reader field)
        {
            var settings = new Settings();
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: ReadEntry(field.Message, settings.parameters, 0, value => value.Real); break;
                    case 2: ReadEntry(field.Message, settings.engine, 0, value => value.Real); break;
                    case 3:
                        ReadEntry(field.Message, settings.samplers, new Sampler(default), value => new(value.Message));
                        break;
                    case 4: settings.Resets = field.Number; break;
                }
            }
            return settings;
        }

        delegate T ReadValue<T>(Reader value);

        static void ReadEntry<T>(Reader field, Dictionary<string, T> map, T absent, ReadValue<T> read)
        {
            var (key, value) = ("", absent);
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: key = field.Text; break;
                    case 2: value = read(field); break;
                }
            }
            map[key] = value;
        }
    }

    /// <summary>How to draw a parameter.</summary>
    public sealed class Sampler
    {
        readonly List<double> ranges = new List<double>();

        internal Sampler(Reader field)
        {
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: ranges.AddRange(field.Reals()); break;
                    case 2: Mean = field.Real; break;
                    case 3: Deviation = field.Real; break;
                }
            }
            if (ranges.Count % 2 != 0)
                throw new InvalidDataException("a sampler's range has only one end");
        }

        /// <summary>Pairs of a low and a high end. A draw is uniform over all that they cover.</summary>
        public IReadOnlyList<double> Ranges => ranges;

        /// <summary>Of the normal distribution that is drawn from if there are no ranges.</summary>
        public double Mean { get; }

        /// <summary>Of that distribution.</summary>
        public double Deviation { get; }

        internal double Draw(Random random)
        {
            if (ranges.Count == 0)
                return Mean + Deviation * random.Normal();
            double covered = 0;
            for (int i = 0; i < ranges.Count; i += 2)
                covered += ranges[i + 1] - ranges[i];
            if (covered == 0)
                return ranges[random.Next(ranges.Count)];
            var (along, at) = (covered * random.NextDouble(), 0);
            for (; at + 2 < ranges.Count && along >= ranges[at + 1] - ranges[at]; at += 2)
                along -= ranges[at + 1] - ranges[at];
            return ranges[at] + along;
        }
    }
}
