#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading;

namespace Sideline
{
    /// <summary>
    /// A game's stream to the server, opened again whenever it breaks.
    /// All of it runs on the game's thread, within Poll and Await, so nothing changes in the middle of a frame.
    /// </summary>
    internal sealed class Connection : IDisposable
    {
        const double FirstRetry = 0.1, LastRetry = 2, FirstSilence = 30, GoodbyeSeconds = 5;
        const long DefaultBacklogBytes = 32 << 20;

        readonly Options options;
        readonly Uri? address;
        readonly List<Writer> opening = new List<Writer>();  // the Hello and every Declare
        readonly Stopwatch clock = Stopwatch.StartNew();
        Socket? socket;
        long sent;  // messages, on this stream
        int activity;
        double openedAt, heardAt, awaySince, retryAt, waited, retry = FirstRetry / 2, longestSilence = FirstSilence;
        bool hasToldOfAbsence, isLeaving;

        public Connection(Options options, Writer hello)
        {
            this.options = options;
            opening.Add(hello);
            if (options.Address == "")
                State = ClientState.Offline;
            else if ((address = options.Url()) == null)
                Fail($"'{options.Address}' is not a server's address. Give HOST:PORT, or a URL with ws:// or wss://.");
        }

        /// <summary>Gets every message, once the connection has done its own part.</summary>
        public Action<ServerMessage> Listener { get; set; } = _ => { };

        public ClientState State { get; private set; } = ClientState.Connecting;
        public Welcome Welcome { get; private set; } = new Welcome();
        public Settings? Settings { get; private set; }
        public Backlog Backlog { get; } = new Backlog();
        public double Now => clock.Elapsed.TotalSeconds;
        public bool IsUp => State == ClientState.Connected;
        public bool IsOver => State != ClientState.Connecting && !IsUp;
        public bool IsFull => Backlog.Bytes > (Welcome.BacklogBytes > 0 ? Welcome.BacklogBytes : DefaultBacklogBytes);

        /// <summary>Sends a declaration, now and at the start of every later stream.</summary>
        public void Declare(Writer declare)
        {
            opening.Add(declare);
            Send(declare);
        }

        /// <summary>Sends a message that may be lost.</summary>
        public void Send(Writer message)
        {
            socket?.Send(message.Segment);
            sent++;
        }

        /// <summary>Empties a tick into the backlog, whence it goes on every stream until it is released.</summary>
        public void SendTick(Writer tick)
        {
            tick.Number(15, (long)(waited * 1e6));
            ArraySegment<byte> held = Backlog.Add(tick.Segment);
            if (Welcome.MaxMessageBytes > 0 && tick.Length > Welcome.MaxMessageBytes)
            {
                Fail($"A message of {tick.Length} bytes is over the server's limit of {Welcome.MaxMessageBytes}. " +
                    "Raise its limits.message_bytes, or send fewer agents in a tick.");
            }
            else if (IsUp)
                Carry(held);
            tick.Clear();
        }

        /// <summary>Takes in what has arrived, and connects if it is time to.</summary>
        public void Poll(int waitMilliseconds = 0)
        {
            if (socket == null && !IsOver && Now >= retryAt)
                Open();
            if (socket == null && waitMilliseconds > 0)
                Thread.Sleep(waitMilliseconds);
            for (; socket?.Receive(waitMilliseconds) is ServerMessage message; waitMilliseconds = 0)
                Receive(message);
            if (socket == null)
                return;
            if (socket.Activity != activity)
                (activity, heardAt) = (socket.Activity, Now);
            else if (Now - heardAt > longestSilence)
                Receive(new Ending(Ending.Cause.Lost, $"It was silent for {longestSilence} s."));
        }

        /// <summary>Waits a moment for news. False, at once, if the game should play on without it.</summary>
        public bool Await(double deadline = double.PositiveInfinity)
        {
            double began = Now;
            if (!IsUp)
                deadline = Math.Min(deadline, awaySince + options.PatienceSeconds);
            if (!Socket.CanWait || IsOver || !(began < deadline))
                return false;
            Poll((int)Math.Ceiling(1000 * Math.Min(deadline - began, FirstRetry)));
            waited += Now - began;
            return true;
        }

        /// <summary>Gives up the server for good, with one line in the log.</summary>
        public void Fail(string line) =>
            Stop(ClientState.Failed, LogLevel.Error, line + " The game plays on without it.");

        public void FailOnBadBytes(string fault) =>
            Fail($"The server at {options.Address} sent a message that cannot be used: {fault}.");

        public void Dispose()
        {
            if (IsUp)
            {
                var goodbye = new Writer();
                goodbye.End(goodbye.Begin(5));
                Send(goodbye);
                isLeaving = true;
                for (double deadline = Now + GoodbyeSeconds; Await(deadline);) { }
            }
            Close(IsOver ? State : ClientState.Offline);
        }

        void Open()
        {
            socket = Socket.Open(address!, options.Token);
            (sent, activity, openedAt, heardAt, longestSilence) = (0, 0, Now, Now, FirstSilence);
            opening.ForEach(Send);
        }

        void Carry(ArraySegment<byte> tick)
        {
            socket!.Send(tick);
            Backlog.MarkSent(++sent);
        }

        void Receive(ServerMessage message)
        {
            if (options.Inference == Inference.Local)
                Backlog.ReleaseUpTo(message.Receipt);
            switch (message)
            {
                case Welcome welcome when !IsUp:
                    (State, Welcome, Settings) = (ClientState.Connected, welcome, welcome.Settings);
                    hasToldOfAbsence = false;
                    options.Say(LogLevel.Info, $"Connected to the server at {options.Address}.");
                    foreach (ArraySegment<byte> tick in Backlog)
                        Carry(tick);
                    break;
                case NewSettings news:
                    Settings = news.Settings;
                    break;
                case Warning warning:
                    options.Say(LogLevel.Warning, warning.Text);
                    break;
                case Heartbeat { Seconds: > 0 } heartbeat:
                    longestSilence = 3 * heartbeat.Seconds;
                    break;
                case Ending ending:
                    End(ending);
                    break;
            }
            Listener(message);
        }

        void End(Ending ending)
        {
            if (ending.Why == Ending.Cause.Finished)
                Stop(ClientState.Finished, LogLevel.Info, ending.Text);
            else if (ending.Why == Ending.Cause.Refused)
                Fail($"The server at {options.Address} refused this game. {ending.Text}");
            else if (ending.Why == Ending.Cause.Malformed)
                FailOnBadBytes(ending.Text);
            else if (isLeaving)
                Close(ClientState.Offline);
            else
                RetryLater(ending.Text);
        }

        void RetryLater(string reason)
        {
            bool wasUp = IsUp;
            Close(ClientState.Connecting);
            awaySince = wasUp ? Now : awaySince;
            retry = wasUp && Now - openedAt > LastRetry ? FirstRetry : Math.Min(2 * retry, LastRetry);
            retryAt = Now + retry;
            if (!hasToldOfAbsence)
            {
                string what = wasUp ? "Lost the server" : "No server answers";
                string advice = wasUp ? "" : "The address needs the server's --http-port, and wss:// under TLS. ";
                options.Say(
                    LogLevel.Warning, $"{what} at {options.Address}, so the game will keep trying. {advice}{reason}");
            }
            hasToldOfAbsence = true;
        }

        void Stop(ClientState state, LogLevel level, string line)
        {
            if (IsOver)
                return;
            Close(state);
            options.Say(level, line);
        }

        void Close(ClientState state)
        {
            socket?.Dispose();
            (socket, State) = (null, state);
            Backlog.ForgetStream();
        }
    }
}
