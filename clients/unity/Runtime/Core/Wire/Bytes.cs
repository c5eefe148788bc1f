#nullable enable
using System;

namespace Sideline
{
    /// <summary>Bytes that grow at their end. Their memory is kept, so a steady game allocates nothing.</summary>
    internal class Bytes
    {
        byte[] array = Array.Empty<byte>();

        public int Length { get; private set; }

        public ArraySegment<byte> Segment => new ArraySegment<byte>(array, 0, Length);

        public Span<byte> Slice(int start, int count) => new Span<byte>(array, start, count);

        /// <summary>Makes room at the end, and returns it. It may hold old bytes.</summary>
        public Span<byte> Grow(int count)
        {
            if (count > array.Length - Length)
                Reserve((int)Math.Min(2L * checked(Length + count), int.MaxValue));
            Length += count;
            return Slice(Length - count, count);
        }

        public void Reserve(int capacity) => Array.Resize(ref array, Math.Max(capacity, array.Length));

        public void Append(ReadOnlySpan<byte> bytes) => bytes.CopyTo(Grow(bytes.Length));

        public void RemoveFirst(int count)
        {
            Length -= count;
            Buffer.BlockCopy(array, count, array, 0, Length);
        }

        public void Clear() => Length = 0;
    }
}
