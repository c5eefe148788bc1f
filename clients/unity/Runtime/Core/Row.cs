#nullable enable
using System;

namespace Sideline
{
    /// <summary>Where in its episode an agent is. The last three are endings, which get no action.</summary>
    public enum Status : byte
    {
        /// <summary>It plays on.</summary>
        Running,
        /// <summary>It starts an episode. One that it had open is cut.</summary>
        First,
        /// <summary>Nothing more can be earned: a win, a death.</summary>
        Terminated,
        /// <summary>Stopped from outside, as by a time limit. The row has the final observation.</summary>
        Truncated,
        /// <summary>The same, in a game that cannot give the final observation.</summary>
        TruncatedUnseen,
    }

    /// <summary>What an episode is for. It is the same in all of the episode's rows.</summary>
    public enum Purpose : byte
    {
        /// <summary>For training.</summary>
        Train,
        /// <summary>Not for training, and played greedily.</summary>
        Evaluate,
        /// <summary>Not for training, and played with the policy's randomness.</summary>
        Explore,
    }

    /// <summary>One agent at one decision or ending. Fill it in before adding another. It starts as zeros.</summary>
    public readonly ref struct Row
    {
        readonly Rows rows;

        internal Row(Rows rows) => this.rows = rows;

        /// <summary>The choices of all branches, end to end. They start as 1, and a 0 forbids one.</summary>
        public Span<byte> Mask => rows.Mask.Of<byte>(rows.Count - 1);

        /// <summary>
        /// The numbers of a Box, of Entities or of an Image of floats, by its place among the leaves.
        /// </summary>
        public Span<float> Floats(int leaf = 0) => Observation<float>(leaf, Space.Numbers.Floats);

        /// <summary>Those of an Image of bytes.</summary>
        public Span<byte> Bytes(int leaf = 0) => Observation<byte>(leaf, Space.Numbers.Bytes);

        /// <summary>Those of a Discrete or a MultiDiscrete.</summary>
        public Span<int> Choices(int leaf = 0) => Observation<int>(leaf, Space.Numbers.Choices);

        Span<T> Observation<T>(int leaf, Space.Numbers type) where T : struct
        {
            Space.Numbers declared = rows.Spaces.Observations[leaf].Type;
            return declared == type
                ? rows.Observations[leaf].Of<T>(rows.Count - 1)
                : throw new ArgumentException($"Use {declared}, not {type}, for {rows.Spaces.Name(leaf)}.");
        }
    }
}
