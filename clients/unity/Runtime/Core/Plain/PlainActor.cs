#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Sideline
{
    /// <summary>One version of a policy. Write an agent's inputs, run it, and read the outputs.</summary>
    internal sealed class PlainActor
    {
        readonly float[] memory;

        /// <summary>A block of another length throws InvalidDataException.</summary>
        public PlainActor(Graph graph, ReadOnlySpan<byte> block, long version)
        {
            long expected = (long)graph.BlockSize * sizeof(float);
            Graph.Require(block.Length == expected, $"has {block.Length} bytes of weights, but needs {expected}");
            (Graph, Version, memory) = (graph, version, new float[graph.MemorySize]);
            block.CopyTo(MemoryMarshal.AsBytes(memory.AsSpan()));
        }

        public Graph Graph { get; }
        public long Version { get; }

        /// <summary>How many numbers of an agent's state the learner wants to see.</summary>
        public int LoggedStateSize => Graph.StateInterval > 0 ? Graph.State.Count : 0;

        public Span<float> this[Region region] => new Span<float>(memory, region.Address, region.Count);

        /// <summary>From what `sideline export --format plain` writes.</summary>
        public static PlainActor FromFile(ReadOnlySpan<byte> file)
        {
            var graph = new Graph(file);
            return new PlainActor(graph, file.Slice(graph.Length), 0);
        }

        /// <summary>Unless it is for the log, only the action and the next state are computed.</summary>
        public unsafe void Run(bool forLog)
        {
            Operation[] operations = Graph.Operations;
            fixed (float* m = memory)
            {
                for (int i = 0, count = forLog ? operations.Length : Graph.Playing; i < count; i++)
                    Interpreter.Run(operations[i], m);
            }
        }
    }
}
