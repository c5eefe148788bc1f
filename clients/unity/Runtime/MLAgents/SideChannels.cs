#nullable enable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using Unity.MLAgents.SideChannels;

namespace Sideline.MLAgents
{
    /// <summary>
    /// What travels beside the steps: engine settings and parameters to the game, and its stats to the server.
    /// </summary>
    internal sealed class SideChannels
    {
        static readonly Guid Engine = new Guid("e951342c-4f7e-11ea-b238-784f4387d1f7");
        static readonly Guid Parameters = new Guid("534c891e-810f-11ea-a9d0-822485860400");
        static readonly Guid Stats = new Guid("a1d8f7b7-cec8-50f9-b78b-d3e165a78520");

        readonly Dictionary<string, object[]> delivered = new Dictionary<string, object[]>();
        readonly HashSet<Guid> unread = new HashSet<Guid>();
        readonly Client client;
        readonly Action<LogLevel, string> log;
        readonly Random seeds;
        Settings? applied;

        public SideChannels(Client client, Options options) =>
            (this.client, log, seeds) = (client, options.Log, new Random(options.Seed ?? Guid.NewGuid().GetHashCode()));

        /// <summary>Returns whether a lesson asks for a reset.</summary>
        public bool Exchange()
        {
            // While there is a communicator, nothing else empties the queue.
            byte[] outgoing = SideChannelManager.GetSideChannelMessage();
            if (outgoing.Length > 0)
                ReadFrames(new BinaryReader(new MemoryStream(outgoing)));
            if (client.Settings is not Settings settings || settings == applied)
                return false;
            bool asksForReset = applied != null && applied.Resets != settings.Resets;
            applied = settings;
            if (!client.IsRealtime)
                SetEngine(settings.Engine);
            foreach (string name in settings.Parameters.Keys.OrderBy(name => name, StringComparer.Ordinal))
                SetParameter(name, settings);
            return asksForReset;
        }

        /// <summary>The defaults are mlagents-learn's, and the first number says which setting it is.</summary>
        void SetEngine(IReadOnlyDictionary<string, double> engine)
        {
            double Value(string name, double otherwise) => engine.TryGetValue(name, out double set) ? set : otherwise;

            UnityEngine.Application.runInBackground = true;  // or a look at the server's terminal stops the game
            Send(Engine, "size", 0, (int)Value("width", 84), (int)Value("height", 84));
            Send(Engine, "quality", 1, (int)Value("quality_level", 5));
            Send(Engine, "time", 2, (float)Value("time_scale", 20));
            Send(Engine, "target", 3, (int)Value("target_frame_rate", -1));
            Send(Engine, "capture", 4, (int)Value("capture_frame_rate", 60));
        }

        /// <summary>Unity does the drawing, whenever the game reads the parameter.</summary>
        void SetParameter(string name, Settings settings)
        {
            if (name.Any(letter => letter > 127))
                log(LogLevel.Warning, $"Unity cannot read the parameter '{name}'. It takes ASCII names.");
            else if (!settings.Samplers.TryGetValue(name, out Sampler sampler))
                Send(Parameters, name, name, 0, (float)settings.Parameters[name]);
            else
            {
                var ends = sampler.Ranges.Select(end => (object)(float)end);
                var how = sampler.Ranges.Count switch
                {
                    0 => new object[] { 1, (float)sampler.Mean, (float)sampler.Deviation },
                    2 => ends.Prepend(0),
                    _ => ends.Prepend(sampler.Ranges.Count).Prepend(2),
                };
                Send(Parameters, name, new object[] { name, 1, seeds }.Concat(how).ToArray());
            }
        }

        /// <summary>
        /// Only what has changed, since a message runs the game's callbacks. A Random stands for a new seed.
        /// </summary>
        void Send(Guid channel, string subject, params object[] values)
        {
            if (delivered.TryGetValue(channel + subject, out object[] last) && last.SequenceEqual(values))
                return;
            delivered[channel + subject] = values;
            byte[] payload = values.SelectMany(Encode).ToArray();
            SideChannelManager.ProcessSideChannelData(
                channel.ToByteArray().Concat(Encode(payload.Length)).Concat(payload).ToArray());
        }

        static IEnumerable<byte> Encode(object value) => value switch
        {
            string text => Encode(text.Length).Concat(Encoding.ASCII.GetBytes(text)),
            Random random => Encode(random.Next()),
            float real => BitConverter.GetBytes(real),
            _ => BitConverter.GetBytes((int)value),
        };

        void ReadFrames(BinaryReader frames)
        {
            while (frames.BaseStream.Position < frames.BaseStream.Length)
            {
                var (channel, length) = (new Guid(frames.ReadBytes(16)), frames.ReadInt32());
                long end = frames.BaseStream.Position + length;
                if (channel == Stats)
                {
                    string name = Encoding.ASCII.GetString(frames.ReadBytes(frames.ReadInt32()));
                    var (value, method) = (frames.ReadSingle(), frames.ReadInt32());
                    // Means and histograms are both averaged.
                    client.Report(name, value, method == 1 ? Summary.Latest : method == 2 ? Summary.Sum : Summary.Mean);
                }
                else if (unread.Add(channel))
                    log(LogLevel.Warning, $"Nothing reads the game's side channel {channel}.");
                frames.BaseStream.Position = end;
            }
        }
    }
}
