#nullable enable
using System;
using System.Linq;

namespace Sideline
{
    /// <summary>What agents observe or do. It is a tree, whose leaves count depth first.</summary>
    public sealed class Space
    {
        enum Kind { Box = 0, Discrete = 1, MultiDiscrete = 2, Dict = 4, Tuple = 5 }

        enum Layout { Flat = 0, Image = 1, Entities = 3 }

        /// <summary>The type of a leaf's numbers, as the plain actor's format counts them.</summary>
        internal enum Numbers { Floats, Bytes, Choices }

        readonly Kind kind;
        Layout layout;
        Space[] parts = Array.Empty<Space>();
        string name = "";
        (double Low, double High, double Spread)? bounds;

        Space(Kind kind, Numbers type, int[] shape, params int[] sizes)
        {
            if (shape.Concat(sizes).Any(side => side < 1))
                throw new ArgumentException($"Sizes must be at least 1. Got {shape.Concat(sizes).Min()}.");
            (this.kind, Type, Shape, Sizes) = (kind, type, shape.ToArray(), sizes.ToArray());
            Count = shape.Aggregate(1, (count, side) => checked(count * side));
        }

        internal Numbers Type { get; }
        internal int[] Shape { get; }
        internal int[] Sizes { get; }
        internal int Count { get; }
        internal int Bytes => Type == Numbers.Bytes ? Count : 4 * Count;
        internal string Label { get; private set; } = "";
        internal Space[] Leaves => parts.Length == 0 ? new[] { this } : parts.SelectMany(part => part.Leaves).ToArray();

        internal string[] SensorNames => kind == Kind.Tuple && parts.All(part => part.Label != "")
            ? parts.Select(part => part.Label).ToArray()
            : Array.Empty<string>();

        /// <summary>Real numbers with no bounds.</summary>
        public static Space Box(params int[] shape) => new Space(Kind.Box, Numbers.Floats, shape);

        /// <summary>Continuous actions. An untrained policy reaches a bound at `spread` standard deviations.</summary>
        public static Space Bounded(int size, double low, double high, double spread = 1) =>
            new Space(Kind.Box, Numbers.Floats, new[] { size }) { bounds = (low, high, spread) };

        /// <summary>
        /// A picture or a grid, with its channels last: bytes, where 255 stands for 1, or else floats.
        /// </summary>
        public static Space Image(int height, int width, int channels, bool bytes = true) =>
            new Space(Kind.Box, bytes ? Numbers.Bytes : Numbers.Floats, new[] { height, width, channels })
            {
                layout = Layout.Image,
            };

        /// <summary>Up to `most` things, in any order. Rows of zeros are padding.</summary>
        public static Space Entities(int most, int features) =>
            new Space(Kind.Box, Numbers.Floats, new[] { most, features }) { layout = Layout.Entities };

        /// <summary>One choice, from 0 to size - 1.</summary>
        public static Space Discrete(int size) => new Space(Kind.Discrete, Numbers.Choices, Array.Empty<int>(), size);

        /// <summary>Several choices, which are called branches.</summary>
        public static Space MultiDiscrete(params int[] sizes) =>
            new Space(Kind.MultiDiscrete, Numbers.Choices, new[] { sizes.Length }, sizes);

        /// <summary>Spaces by position.</summary>
        public static Space Tuple(params Space[] parts) => Join(Kind.Tuple, parts.ToArray());

        /// <summary>Spaces by name.</summary>
        public static Space Dict(params (string Name, Space Space)[] parts) =>
            Join(Kind.Dict, parts.Select(part => part.Space.Copy(part.Name, part.Name)).ToArray());

        /// <summary>
        /// The same leaf, with a name for the log. If each part of a Tuple has one, `--init-from` matches them by it.
        /// </summary>
        public Space Labelled(string label) => Copy(name, label);

        static Space Join(Kind kind, Space[] parts) => parts.Length == 0
            ? throw new ArgumentException($"A {kind} needs at least one part.")
            : new Space(kind, Numbers.Floats, Array.Empty<int>()) { parts = parts };

        Space Copy(string newName, string label)
        {
            var copy = (Space)MemberwiseClone();
            (copy.name, copy.Label) = (newName, label);
            return copy;
        }

        internal void Write(Writer writer, int field)
        {
            int start = writer.Begin(field);
            writer.Number(1, (int)kind);
            writer.Text(2, name);
            Array.ForEach(Shape, side => writer.Number(3, side));
            Array.ForEach(parts, part => part.Write(writer, 4));
            Array.ForEach(Sizes, size => writer.Number(5, size));
            writer.Flag(7, Type == Numbers.Bytes);
            writer.Number(8, (int)layout);
            if (bounds is var (low, high, spread))
            {
                writer.Real(9, low);
                writer.Real(10, high);
                writer.Real(11, spread);
            }
            writer.End(start);
        }
    }
}
