#nullable enable
using System;
using System.Collections.Generic;

namespace Sideline
{
    /// <summary>The game runs the actor itself, and sends the server what happened.</summary>
    internal sealed class LocalInference : IInference
    {
        readonly Writer message = new Writer();
        readonly Connection connection;
        readonly List<Squad> squads;
        readonly Player player;
        readonly Options options;
        long heldBytes;
        bool hasToldOfDrops;

        public LocalInference(Connection connection, List<Squad> squads, Player player, Options options) =>
            (this.connection, this.squads, this.player, this.options) = (connection, squads, player, options);

        public void Act()
        {
            for (int number = 0; number < squads.Count; number++)
            {
                (Squad squad, Rows rows) = (squads[number], squads[number].Rows);
                if (!rows.HasTick)
                    continue;
                if (!options.Realtime)
                    Pace(squad, number);
                long stateBytes = sizeof(float) * (squad.Newest?.LoggedStateSize ?? 0);
                long size = (rows.Count - rows.Decided) * (rows.RowBytes + stateBytes);
                if (heldBytes + size > Math.Min(Rows.FlushBytes, connection.Welcome.MaxMessageBytes / 2))
                    Flush();
                if (player.Play(squad) && !connection.IsOver)
                    heldBytes += size;
                else
                    rows.Drop(isLoss: squad.Version != 0);
            }
        }

        public void Flush() => Flush(null);

        public void Receive(ServerMessage news)
        {
            switch (news)
            {
                case Welcome:
                    squads.ForEach(squad => squad.Credit = squad.Rows.StepsPlayed + 1);
                    hasToldOfDrops = false;
                    break;
                case Credit credit when Find(credit.Squad) is Squad squad:
                    squad.Credit = Math.Max(squad.Credit, credit.Until);
                    break;
                case Assignment { Actor: PlainActor actor } assignment when Find(assignment.Squad) is Squad squad:
                    Assign(squad, actor, assignment.IsSnapshot);
                    break;
            }
        }

        /// <summary>
        /// Waits for the first weights, for a slow network and for the learner, but not for a lost server.
        /// </summary>
        void Pace(Squad squad, int number)
        {
            while (squad.Newest == null && squad.Snapshot == null && connection.Await()) { }
            while (connection.IsFull && connection.IsUp && connection.Await()) { }
            bool trains = false;
            for (int row = squad.Rows.Decided; row < squad.Rows.Count && !trains; row++)
                trains = squad.Rows.IsTrainingStep(row);
            if (!trains || !LacksCredit(squad))
                return;
            Flush(options.Seed == null ? null : (int?)number);
            while (LacksCredit(squad) && connection.Await()) { }
        }

        bool LacksCredit(Squad squad) => connection.IsUp && squad.Rows.StepsPlayed >= Math.Max(squad.Credit, 1);

        void Flush(int? waitingSquad)
        {
            heldBytes = 0;
            bool hasNews = waitingSquad != null;
            foreach (Squad squad in squads)
                hasNews |= squad.Rows.HasNews;
            if (!hasNews)
                return;
            if (connection.IsOver || (connection.IsFull && (options.Realtime || !connection.IsUp)))
            {
                Drop();
                return;
            }
            message.Reserve(2 * Rows.FlushBytes);
            int tick = message.Begin(3);
            foreach (Squad squad in squads)
            {
                if (squad.Rows.HasNews)
                    squad.Rows.MoveTo(message);
            }
            if (waitingSquad is int number)
                message.Number(2, number);
            message.End(tick);
            connection.SendTick(message);
        }

        void Drop()
        {
            foreach (Squad squad in squads)
                squad.Rows.Drop(isLoss: true);
            if (hasToldOfDrops || connection.IsOver)
                return;
            hasToldOfDrops = true;
            options.Say(LogLevel.Warning, "Dropping steps, since the server is away or the way to it is slow, " +
                "and this game holds no more than limits.backlog_bytes.");
        }

        void Assign(Squad squad, PlainActor actor, bool isSnapshot)
        {
            bool isKnown = actor.Graph == squad.Newest?.Graph || actor.Graph == squad.Snapshot?.Graph;
            if (!isKnown && squad.Spaces.Misfit(actor.Graph) is string misfit)
            {
                connection.Fail($"Behavior '{squad.Behavior}': the server's policy {misfit}.");
                return;
            }
            squad.Snapshot = isSnapshot ? actor : null;
            if (isSnapshot)
                return;
            if (squad.Newest != null && squad.Newest.LoggedStateSize != actor.LoggedStateSize)
                squad.Rows.Drop(isLoss: true);  // a restarted server has another model
            squad.Newest = actor;
        }

        Squad? Find(long number)
        {
            if (number >= 0 && number < squads.Count)
                return squads[(int)number];
            connection.FailOnBadBytes($"it is for squad {number}, which was never declared");
            return null;
        }
    }
}
