#if UNITY_WEBGL && !UNITY_EDITOR
#nullable enable
using System;

namespace Sideline
{
    /// <summary>The browser's own WebSocket, through Sideline.jslib. A web build has no threads.</summary>
    internal sealed class BrowserSocket : Socket
    {
        // What Jslib.Peek gives in place of a length.
        const int Nothing = -1, Closed = -2, Text = -3;

        readonly Decoder decoder = new Decoder();
        readonly int id;
        byte[] buffer = Array.Empty<byte>();
        int messages;

        public BrowserSocket(Uri address, string[] protocols) =>
            id = Jslib.SidelineOpen(address.AbsoluteUri, string.Join(",", protocols));

        public override int Activity => messages;

        public override void Send(ArraySegment<byte> message) =>
            Jslib.SidelineSend(id, message.Array, message.Offset, message.Count);

        public override ServerMessage? Receive(int waitMilliseconds)
        {
            int length = Jslib.SidelinePeek(id);
            switch (length)
            {
                case Nothing: return null;
                case Closed: return new Ending(Ending.Cause.Lost, "The browser's console may say why.");
                case Text: return new Ending(Ending.Cause.Malformed, "it is text");
            }
            if (length > buffer.Length)
                buffer = new byte[length];
            Jslib.SidelineTake(id, buffer);
            messages++;
            return decoder.Decode(buffer.AsSpan(0, length));
        }

        public override void Dispose() => Jslib.SidelineClose(id);
    }
}
#endif
