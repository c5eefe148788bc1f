#nullable enable
using System;

namespace Sideline
{
    /// <summary>One of a plain actor's operations, which is known to stay within the actor's memory.</summary>
    internal sealed class Operation
    {
        public enum Kinds
        {
            Copy, Add, Subtract, Multiply, Divide, Minimum, Maximum, Less,
            Scale, Dense, Product, LogSoftmax, Argmax, Pick, Windows,
        }

        public enum Functions
        {
            None, Relu, LeakyRelu, Tanh, Sigmoid, Swish, Exp, Log, Sqrt, Abs, Sign, Softplus, Truncate,
        }

        const int LongestSide = 1 << 15;

        public readonly Kinds Kind;
        public readonly Functions Function;
        public readonly int Out, Rows, Columns, Depth, A, ARow, AStep, B, BRow, BStep;

        public Operation(int[] words, Graph graph)
        {
            (Kind, Function) = ((Kinds)words[0], (Functions)words[1]);
            (Out, Rows, Columns, Depth) = (words[2], words[3], words[4], words[5]);
            (A, ARow, AStep, B, BRow, BStep) = (words[6], words[7], words[8], words[9], words[10], words[11]);
            Graph.Require(Kind <= Kinds.Windows && Function <= Functions.Truncate, "has an unknown operation");
            Require(Rows > 0 && Columns > 0 && Depth > 0);
            graph.Written(Out, (long)Rows * Columns);
            if (Kind == Kinds.Windows)
                CheckWindows(graph);
            else
                CheckReads(graph);
        }

        /// <summary>What the last words mean in an operation that cuts windows.</summary>
        public (int Channels, int Height, int Width, int Kernel, int Stride, int Padding) Image =>
            (Depth, ARow, AStep, B, BRow, BStep);

        public long Work => (long)Rows * Columns * (Kind == Kinds.Windows ? 1 : Depth);

        void CheckReads(Graph graph)
        {
            bool readsDepth = Kind is Kinds.Dense or Kinds.Product or Kinds.Argmax or Kinds.Pick;
            graph.Read(A, Extent(Rows, ARow, readsDepth ? Depth : Columns, AStep));
            switch (Kind)
            {
                case Kinds.Copy or Kinds.LogSoftmax:
                    break;
                case Kinds.Argmax:
                    Require(Columns == 1);
                    break;
                case Kinds.Scale or Kinds.Dense:
                    Require(BStep == 1 && (Kind == Kinds.Scale ? BRow == 5 : BRow == Depth + 1 && AStep == 1));
                    Require(B + (long)Columns * BRow <= graph.BlockSize);
                    break;
                case Kinds.Product:
                    graph.Read(B, Extent(Columns, BRow, Depth, BStep));
                    break;
                default:
                    graph.Read(B, Extent(Rows, BRow, Columns, BStep));
                    break;
            }
        }

        void CheckWindows(Graph graph)
        {
            var (channels, height, width, kernel, stride, padding) = Image;
            int[] sides = { channels, height, width, kernel };
            Require(Array.TrueForAll(sides, side => side > 0 && side <= LongestSide));
            Require(stride > 0 && padding < kernel && kernel <= 2 * padding + Math.Min(height, width));
            long down = (height + 2 * padding - kernel) / stride + 1;
            long across = (width + 2 * padding - kernel) / stride + 1;
            Require(Rows == down * across && Columns == (long)kernel * kernel * channels);
            graph.Read(A, (long)height * width * channels);
        }

        static long Extent(long rows, long row, long columns, long step) => (rows - 1) * row + (columns - 1) * step + 1;

        void Require(bool isSound) => Graph.Require(isSound, $"has a malformed operation, of the kind {Kind}");
    }
}
