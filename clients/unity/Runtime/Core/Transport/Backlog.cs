#nullable enable
using System.Collections.Generic;

namespace Sideline
{
    /// <summary>
    /// The ticks that the server may not have yet, oldest first. Their buffers are used again once it has.
    /// </summary>
    internal sealed class Backlog
    {
        readonly Queue<Writer> held = new Queue<Writer>();
        readonly Queue<long> numbers = new Queue<long>();  // of those that this stream carried, among its messages
        readonly Stack<Writer> spare = new Stack<Writer>();

        public int Count => held.Count;
        public long Bytes { get; private set; }

        public Writer Blank() => spare.Count > 0 ? spare.Pop() : new Writer();

        public Queue<Writer>.Enumerator GetEnumerator() => held.GetEnumerator();

        public void Add(Writer tick)
        {
            held.Enqueue(tick);
            Bytes += tick.Length;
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
            Writer tick = held.Dequeue();
            Bytes -= tick.Length;
            tick.Clear();
            spare.Push(tick);
        }
    }
}
