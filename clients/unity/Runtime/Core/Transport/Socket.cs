#nullable enable
using System;
using System.Text;

namespace Sideline
{
    /// <summary>
    /// One WebSocket to the server. No call waits for the network unless it is told to, and none throws.
    /// </summary>
    internal abstract class Socket : IDisposable
    {
#if UNITY_WEBGL && !UNITY_EDITOR
        /// <summary>A page gets its messages only between frames.</summary>
        public static bool CanWait => false;

        public static Socket Open(Uri address, string token) => new BrowserSocket(address, Protocols(token));
#else
        public static bool CanWait => true;

        public static Socket Open(Uri address, string token) => new ThreadedSocket(address, Protocols(token));
#endif

        /// <summary>Changes whenever bytes arrive, even in the middle of a long message.</summary>
        public abstract int Activity { get; }

        /// <summary>It may still be opening. The bytes must stay as they are until the server has them.</summary>
        public abstract void Send(ArraySegment<byte> message);

        /// <summary>The next message, or null. The last is an <see cref="Ending"/>.</summary>
        public abstract ServerMessage? Receive(int waitMilliseconds);

        public abstract void Dispose();

        // A browser can set no other header.
        static string[] Protocols(string token)
        {
            string hex = BitConverter.ToString(Encoding.UTF8.GetBytes(token)).Replace("-", "").ToLowerInvariant();
            return token == "" ? new[] { "sideline.v1" } : new[] { "sideline.v1", "sideline.token." + hex };
        }
    }
}
