#nullable enable
using System;
using System.Collections.Generic;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Sideline
{
    /// <summary>
    /// A socket that reads, decodes and writes on other threads, and so stays alive while a game is paused.
    /// </summary>
    internal sealed class ThreadedSocket : Socket
    {
        const int LargestMessage = 1 << 29;  // an actor has at most 2^28 bytes of weights

        readonly Queue<ArraySegment<byte>> outbox = new(Backlog.UsualCount);
        readonly Queue<ServerMessage> inbox = new Queue<ServerMessage>();
        volatile bool isDisposed;
        volatile int activity;

        public ThreadedSocket(Uri address, string[] protocols) =>
            new Thread(() => Write(address, protocols)) { IsBackground = true, Name = "Sideline" }.Start();

        public override int Activity => activity;

        public override void Send(ArraySegment<byte> message)
        {
            lock (outbox)
            {
                outbox.Enqueue(message);
                Monitor.Pulse(outbox);
            }
        }

        public override ServerMessage? Receive(int waitMilliseconds)
        {
            lock (inbox)
            {
                if (inbox.Count == 0 && waitMilliseconds > 0)
                    Monitor.Wait(inbox, waitMilliseconds);
                return inbox.Count > 0 ? inbox.Dequeue() : null;
            }
        }

        public override void Dispose()
        {
            isDisposed = true;
            Send(default);  // which wakes the writer
        }

        void Write(Uri address, string[] protocols)
        {
            Task? reading = null;
            try
            {
                using var socket = new ClientWebSocket();
                socket.Options.Proxy = null;  // one that is meant for the web would swallow a local address
                Array.ForEach(protocols, socket.Options.AddSubProtocol);
                Finish(socket.ConnectAsync(address, CancellationToken.None));
                reading = Read(socket);
                while (TakeOutgoing() is var message && !isDisposed)
                    Finish(socket.SendAsync(message, WebSocketMessageType.Binary, true, CancellationToken.None));
            }
            catch (Exception fault)  // each runtime has its own, and one that escaped would end the game
            {
                // Once there is a reader, the end is for it to tell: it may yet find the server's last words.
                if (reading == null)
                    Deliver(Lost(fault));
            }
        }

        ArraySegment<byte> TakeOutgoing()
        {
            lock (outbox)
            {
                while (outbox.Count == 0 && !isDisposed)
                    Monitor.Wait(outbox);
                return isDisposed ? default : outbox.Dequeue();
            }
        }

        /// <summary>Mono does not always heed a cancellation, so this looks for the end itself.</summary>
        void Finish(Task task)
        {
            while (!task.Wait(100) && !isDisposed) { }
        }

        async Task Read(ClientWebSocket socket)
        {
            var (decoder, buffer, length) = (new Decoder(), new byte[1 << 16], 0);
            try
            {
                while (length < LargestMessage)
                {
                    if (length == buffer.Length)
                        Array.Resize(ref buffer, 2 * length);
                    var room = new ArraySegment<byte>(buffer, length, buffer.Length - length);
                    var part = await socket.ReceiveAsync(room, CancellationToken.None).ConfigureAwait(false);
                    (length, activity) = (length + part.Count, activity + 1);
                    if (part.MessageType != WebSocketMessageType.Binary)
                    {
                        Deliver(part.MessageType == WebSocketMessageType.Close
                            ? new Ending(Ending.Cause.Lost, "It closed the connection.")
                            : new Ending(Ending.Cause.Malformed, "it is text"));
                        return;
                    }
                    if (part.EndOfMessage)
                    {
                        Deliver(decoder.Decode(buffer.AsSpan(0, length)));
                        length = 0;
                    }
                }
                Deliver(new Ending(Ending.Cause.Malformed, $"it has over {LargestMessage} bytes"));
            }
            catch (Exception fault)
            {
                Deliver(Lost(fault));
            }
            finally
            {
                Dispose();
            }
        }

        void Deliver(ServerMessage message)
        {
            lock (inbox)
            {
                // Other games train on while this one is paused, and their versions would fill its memory.
                if (message is Assignment later)
                {
                    foreach (ServerMessage held in inbox)
                    {
                        if (held is Assignment old && old.Squad == later.Squad && old.IsSnapshot == later.IsSnapshot)
                            old.Actor = null;
                    }
                }
                inbox.Enqueue(message);
                Monitor.Pulse(inbox);
            }
        }

        /// <summary>Only the innermost cause tells a closed port from an untrusted certificate.</summary>
        static Ending Lost(Exception fault) =>
            fault.InnerException is Exception cause ? Lost(cause) : new Ending(Ending.Cause.Lost, fault.Message);
    }
}
