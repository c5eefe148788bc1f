#nullable enable
using System;
using System.Collections.Generic;
using System.IO;

namespace Sideline
{
    /// <summary>How things stand between a game and its server. The game can play in every state.</summary>
    public enum ClientState
    {
        /// <summary>The server is away, and the client keeps trying.</summary>
        Connecting,
        /// <summary>The server is there.</summary>
        Connected,
        /// <summary>The run has met its stop condition.</summary>
        Finished,
        /// <summary>The server refused the game or sent nonsense, and the log says which.</summary>
        Failed,
        /// <summary>There is no address, or the client was disposed.</summary>
        Offline,
    }

    /// <summary>How the values of a stat within one iteration are combined.</summary>
    public enum Summary
    {
        /// <summary>Their mean.</summary>
        Mean,
        /// <summary>The last one.</summary>
        Latest,
        /// <summary>Their sum.</summary>
        Sum,
    }

    /// <summary>
    /// One game's link to a server, for one thread. At each tick, add rows to the squads, call Step, and read
    /// the actions. Nothing that a server or a file holds makes it throw: it writes a line to the log.
    /// </summary>
    public sealed class Client : IDisposable
    {
        const double FlushSeconds = 0.1;
        const int MostStatBytes = 1 << 16;
        const long DefaultOrphanTicks = 10_000;

        readonly Options options;
        readonly Connection connection;
        readonly IInference inference;
        readonly List<Squad> squads = new List<Squad>();
        readonly Writer stats = new Writer();
        readonly Random draws;
        long ticks;
        double flushedAt;

        /// <summary>Starts to connect, and does not wait.</summary>
        public Client(Options options)
        {
            this.options = options = options.Copy();
            var noise = new Random(options.Seed ?? Guid.NewGuid().GetHashCode());
            draws = new Random(noise.Next());
            connection = new Connection(options, Hello(options));
            var player = new Player(noise, options.FilesExplore);
            inference = options.Inference == Inference.Local
                ? new LocalInference(connection, squads, player, options)
                : new RemoteInference(connection, squads, player, options);
            connection.Listener = inference.Receive;
            connection.Poll();
        }

        /// <summary>As of the last Poll or Step.</summary>
        public ClientState State => connection.State;

        /// <summary>The server's latest. Null until it has first answered.</summary>
        public Settings? Settings => connection.Settings;

        /// <summary>Whether the game never waits for the learner.</summary>
        public bool IsRealtime => options.Realtime;

        /// <summary>
        /// Introduces a behavior and team, at any time. `file` is what `sideline export --format plain` wrote, and
        /// plays whenever the server's policy cannot. With the `engine` "unity", the run keeps a model for ML-Agents.
        /// </summary>
        public Squad Declare(
            string behavior, Space observation, Space action, int team = 0, byte[]? file = null, string engine = "")
        {
            if (squads.Exists(known => known.Behavior == behavior && known.Team == team))
                throw new ArgumentException($"Behavior '{behavior}' has already been declared for team {team}.");
            var squad = new Squad(squads.Count, behavior, team, new Spaces(observation, action), options);
            if (file != null)
                Load(squad, file);
            else if (options.Address == "")
                squad.Complain("file", "there is no server's address and no exported file, so it gets no actions.");

            var message = new Writer();
            int declare = message.Begin(2);
            message.Number(1, squads.Count);
            message.Text(2, behavior);
            message.Number(3, team);
            int spaces = message.Begin(4);
            observation.Write(message, 1);
            action.Write(message, 2);
            message.End(spaces);
            message.Text(5, engine);
            Array.ForEach(observation.SensorNames, name => message.Text(6, name));
            message.End(declare);
            squads.Add(squad);
            connection.Declare(message);
            return squad;
        }

        /// <summary>Chooses the actions for the rows that were added since the last step. It also polls.</summary>
        public void Step()
        {
            Poll();
            if (!squads.Exists(squad => squad.Rows.HasTick))
                return;
            ticks++;
            long orphanTicks = connection.Welcome.OrphanTicks > 0 ? connection.Welcome.OrphanTicks : DefaultOrphanTicks;
            foreach (Squad squad in squads)
            {
                if (!squad.Rows.HasTick)
                    continue;
                squad.Prepare(ticks);
                squad.Agents.CountTick(orphanTicks);
            }
            inference.Act();
        }

        /// <summary>Takes in new weights, settings and late actions, and sends what is due. It never waits.</summary>
        public void Poll()
        {
            connection.Poll();
            if (connection.Now - flushedAt > FlushSeconds)
                Flush();
        }

        /// <summary>
        /// Waits for the server's settings, within the game's patience. A realtime game does not wait.
        /// </summary>
        public void AwaitSettings()
        {
            while (Settings == null && !options.Realtime && connection.Await()) { }
        }

        /// <summary>One of the config's parameters. Each read of one that has a sampler is a new draw.</summary>
        public double Parameter(string name, double otherwise)
        {
            if (Settings == null)
                return otherwise;
            if (Settings.Samplers.TryGetValue(name, out Sampler sampler))
                return sampler.Draw(draws);
            return Settings.Parameters.TryGetValue(name, out double value) ? value : otherwise;
        }

        /// <summary>Adds a number to the run's metrics, if it is finite and the server is there.</summary>
        public void Report(string name, double value, Summary summary = Summary.Mean)
        {
            if (!double.IsFinite(value) || !connection.IsUp)
                return;
            int stat = stats.Begin(2);
            stats.Text(1, name);
            stats.Real(2, value);
            stats.Number(3, (int)summary);
            stats.End(stat);
            if (stats.Length > MostStatBytes)
                Flush();
        }

        /// <summary>Sends what is left and says goodbye, which cuts the open episodes. It waits 5 s at most.</summary>
        public void Dispose()
        {
            Flush();
            connection.Dispose();
        }

        void Flush()
        {
            flushedAt = connection.Now;
            if (stats.Length > 0 && connection.IsUp && !connection.IsFull)
            {
                var report = new Writer();
                report.Data(4, stats.Segment);
                connection.Send(report);
            }
            stats.Clear();
            inference.Flush();
        }

        static Writer Hello(Options options)
        {
            bool isLocal = options.Inference == Inference.Local;
            var message = new Writer();
            int hello = message.Begin(1);
            message.Text(1, Guid.NewGuid().ToString("N"));
            message.Text(2, options.Name);
            message.Flag(3, isLocal);
            message.Flag(4, options.Realtime);
            message.Flag(5, isLocal && options.Seed != null);
            message.Flag(6, isLocal);
            message.End(hello);
            return message;
        }

        static void Load(Squad squad, byte[] file)
        {
            try
            {
                var actor = PlainActor.FromFile(file);
                if (squad.Spaces.Misfit(actor.Graph) is string misfit)
                    squad.Complain("file", $"the exported file {misfit}. Export one that was trained on this game.");
                else
                    squad.File = actor;
            }
            catch (InvalidDataException fault)
            {
                squad.Complain("file", $"the exported file cannot be used: {fault.Message}. " +
                    "Write it with `sideline export --format plain`.");
            }
        }
    }
}
