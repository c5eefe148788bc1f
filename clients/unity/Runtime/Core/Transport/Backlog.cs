#nullable enable
using System;
using System.Collections.Generic;

namespace Sideline
{
    /// <summary>
    /// The ticks that the server may not have yet, oldest first. They lie in one ring of bytes, so that holding more
    /// of them or larger ones allocates nothing until it is full.
    /// </summary>
    internal sealed class Backlog
    {
        /// <summary>How many messages a queue has room for from the start.</summary>
        public const int UsualCount = 256;

        const int SmallestRing = 4 << 20;

        readonly Queue<ArraySegment<byte>> held = new(UsualCount);
        readonly Queue<long> numbers = new(UsualCount);  // of those that this stream carried, among its messages
        byte[] ring = Array.Empty<byte>();
        int tail;

        public int Count => held.Count;
        public long Bytes { get; private set; }

        public Queue<ArraySegment<byte>>.Enumerator GetEnumerator() => held.GetEnumerator();

        /// <summary>Returns the copy that it holds, which stays as it is until it is released.</summary>
        public ArraySegment<byte> Add(ArraySegment<byte> tick)
        {
            // Ticks in an outgrown ring stay there. Until they have gone, this one fills from its start.
            int head = held.Count > 0 && held.Peek().Array == ring ? held.Peek().Offset : 0;
            tail = held.Count > 0 ? tail : 0;
            if (tail >= head && tick.Count > ring.Length - tail && tick.Count < head)
                tail = 0;
            else if (tick.Count >= (tail < head ? head : ring.Length) - tail)
                (ring, tail) = (new byte[Math.Max(SmallestRing, 2 * (Bytes + tick.Count))], 0);
            var copy = new ArraySegment<byte>(ring, tail, tick.Count);
            tick.CopyTo(copy);
            held.Enqueue(copy);
            (tail, Bytes) = (tail + tick.Count, Bytes + tick.Count);
            return copy;
        }

        /// <summary>The oldest tick that had not been sent on this stream was its message of this number.</summary>
        public void MarkSent(long number) => numbers.Enqueue(number);

        public void ForgetStream() => numbers.Clear();

        public void ReleaseUpTo(long receipt)
        {
            while (numbers.Count > 0 && numbers.Peek() <= receipt)
                ReleaseOldest();
        }

        public void ReleaseOldest()
        {
            numbers.TryDequeue(out _);
            Bytes -= held.Dequeue().Count;
        }
    }
}
