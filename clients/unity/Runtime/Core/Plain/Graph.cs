#nullable enable
using System;
using System.Buffers.Binary;
using System.IO;
using System.Linq;

namespace Sideline
{
    /// <summary>
    /// All of a plain actor but its weights. docs/plain-actor.md has the format and its checks.
    /// Operations run on raw pointers, so a graph exists only if it has passed every one of them.
    /// </summary>
    internal sealed class Graph
    {
        const int Magic = 0x41504C53, Format = 1, HeaderWords = 21, EntryWords = 12, Largest = 1 << 26;
        const long MostWork = 1L << 32;

        public readonly (Region Input, Space.Numbers Type, int[] Shape)[] Observations;
        public readonly int[] Branches;
        public readonly Operation[] Operations;
        public readonly int Length, BlockSize, MemorySize, Continuous, StateInterval, Playing;
        public readonly Region Mask, Noise, State, PrevAction, PrevReward, Action, Sample, Logp, NextState;

        /// <summary>Reads the graph that these bytes begin with, or throws InvalidDataException.</summary>
        public Graph(ReadOnlySpan<byte> bytes)
        {
            Require(bytes.Length >= 8 && Word(bytes) == Magic, "does not begin as one");
            bytes = bytes.Slice(4);
            Require(Word(bytes) == Format, $"has format {Word(bytes)}, which needs a newer package");
            int[] header = Take(ref bytes, HeaderWords - 1).Prepend(Magic).ToArray();
            int[] observations = Take(ref bytes, EntryWords * header[2]);
            Branches = Take(ref bytes, header[3]);
            int[] operations = Take(ref bytes, EntryWords * header[4]);
            Require(header[5] <= bytes.Length, "is cut off");
            Length = 4 * (HeaderWords + observations.Length + Branches.Length + operations.Length) + header[5];

            (BlockSize, MemorySize, Continuous) = (header[6], header[7], header[8]);
            (StateInterval, Playing) = (header[10], header[20]);
            Require(BlockSize <= MemorySize && Playing <= header[4], "has a header that contradicts itself");
            Require(!Branches.Contains(0), "has a branch with no choices");
            long choices = Branches.Sum(size => (long)size), width = Continuous + Branches.Length;
            (Mask, Noise) = (Written(header[11], choices), Written(header[12], Continuous + choices));
            (State, PrevAction) = (Written(header[13], header[9]), Written(header[14], width));
            (PrevReward, Logp) = (Written(header[15], 1), Read(header[18], 1));
            (Action, Sample) = (Read(header[16], width), Read(header[17], width));
            NextState = Read(header[19], header[9]);

            Observations = Entries(observations, ReadObservation);
            Operations = Entries(operations, words => new Operation(words, this));
            Require(Operations.Sum(operation => (double)operation.Work) <= MostWork, "would run for too long");
        }

        public Region Read(int address, long count)
        {
            Require(address + count <= MemorySize, "reaches outside its memory");
            return new Region(address, (int)count);
        }

        public Region Written(int address, long count)
        {
            Require(address >= BlockSize, "writes over its weights");
            return Read(address, count);
        }

        public static void Require(bool isSound, string otherwise)
        {
            if (!isSound)
                throw new InvalidDataException($"the plain actor {otherwise}");
        }

        (Region, Space.Numbers, int[]) ReadObservation(int[] words)
        {
            int[] shape = words.Skip(4).Where(side => side != 0).ToArray();
            long count = shape.Aggregate(1L, (product, side) => Math.Min(product * side, Largest + 1));
            Require(words[2] <= (int)Space.Numbers.Choices && words[1] == count, "has a malformed observation");
            return (Written(words[0], count), (Space.Numbers)words[2], shape);
        }

        static int Word(ReadOnlySpan<byte> bytes) => BinaryPrimitives.ReadInt32LittleEndian(bytes);

        static int[] Take(ref ReadOnlySpan<byte> bytes, int count)
        {
            Require(count <= bytes.Length / 4, "is cut off");
            var words = new int[count];
            for (int i = 0; i < count; i++, bytes = bytes.Slice(4))
                words[i] = Word(bytes);
            Require(words.All(word => word >= 0 && word <= Largest), "has a size or an address that is out of range");
            return words;
        }

        static T[] Entries<T>(int[] words, Func<int[], T> read) => Enumerable.Range(0, words.Length / EntryWords)
            .Select(entry => read(words.AsSpan(entry * EntryWords, EntryWords).ToArray())).ToArray();
    }

    /// <summary>Some of an actor's memory.</summary>
    internal readonly struct Region
    {
        public readonly int Address, Count;

        public Region(int address, int count) => (Address, Count) = (address, count);
    }
}
