#nullable enable
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Sideline
{
    /// <summary>
    /// Each tick goes to the server. A realtime game goes on if the answer is late, so several may be owed.
    /// </summary>
    internal sealed class RemoteInference : IInference
    {
        const int MostUnanswered = 64;

        readonly Writer message = new Writer();
        readonly Connection connection;
        readonly List<Squad> squads;
        readonly Player player;
        readonly Options options;

        // Answers come in order. These are the blocks that await theirs, and the agents that decide in them.
        readonly Queue<(Squad Squad, int Steps, bool EndsTick)> blocks = new();
        readonly Queue<(Agent Agent, int Episode)> askers = new();
        bool areInDoubt;

        public RemoteInference(Connection connection, List<Squad> squads, Player player, Options options) =>
            (this.connection, this.squads, this.player, this.options) = (connection, squads, player, options);

        public void Act()
        {
            while (!options.Realtime && !connection.IsUp && connection.Await()) { }
            if (!connection.IsUp)
                ForgetQuestions();
            if (connection.IsUp && !connection.IsFull && connection.Backlog.Count < MostUnanswered)
                Ask();
            else
                PlayAlone();
        }

        public void Flush() { }

        public void Receive(ServerMessage news)
        {
            if (news is Actions actions)
                Answer(actions.Blocks);
            else if (news is Ending)
                areInDoubt |= blocks.Count > 0;
        }

        void Ask()
        {
            // The action on record may be one whose answer was lost. A gap makes the learner drop that step.
            if (areInDoubt)
                squads.ForEach(squad => squad.Rows.LeaveGap());
            areInDoubt = false;
            int tick = message.Begin(3), last = squads.FindLastIndex(squad => squad.Rows.HasTick);
            for (int number = 0; number <= last; number++)
            {
                Squad squad = squads[number];
                if (!squad.Rows.HasTick)
                    continue;
                blocks.Enqueue((squad, Enlist(squad), number == last));
                squad.Rows.MarkDecided();
                squad.Rows.MoveTo(message);
            }
            message.End(tick);
            connection.SendTick(message);
            double deadline = connection.Now + (options.Realtime ? options.AnswerSeconds : double.PositiveInfinity);
            while (blocks.Count > 0 && connection.Await(deadline)) { }
        }

        /// <summary>Notes who will get the answer to a squad's rows, and returns how many they are.</summary>
        int Enlist(Squad squad)
        {
            (Rows rows, int before) = (squad.Rows, askers.Count);
            for (int row = 0; row < rows.Count; row++)
            {
                long id = rows.Agent.At<long>(row);
                if (rows.IsStep(row))
                {
                    Agent agent = squad.Agents.Meet(id, rows.Status.At<Status>(row) == Status.First, null);
                    askers.Enqueue((agent, agent.Episode));
                }
                else
                    squad.Agents.Remove(id);
            }
            return askers.Count - before;
        }

        void Answer(List<byte[]> answer)
        {
            bool isWhole = false;
            foreach (byte[] data in answer)
            {
                if (isWhole || blocks.Count == 0 || !connection.IsUp)
                {
                    connection.FailOnBadBytes("it has actions that were not asked for");
                    return;
                }
                var (squad, steps, endsTick) = blocks.Dequeue();
                HandOut(squad, steps, data);
                isWhole = endsTick;
            }
            if (isWhole)
                connection.Backlog.ReleaseOldest();
            else
                connection.FailOnBadBytes("it lacks the actions of a block");
        }

        void HandOut(Squad squad, int steps, byte[] data)
        {
            int width = squad.Spaces.Width, expected = steps * width * sizeof(float);
            if (data.Length != expected)
            {
                connection.FailOnBadBytes($"it has {data.Length} bytes of actions, but expected {expected}");
                return;
            }
            for (int step = 0; step < steps; step++)
            {
                Span<float> action = MemoryMarshal.Cast<byte, float>(data).Slice(step * width, width);
                var (agent, episode) = askers.Dequeue();
                if (!squad.Spaces.IsPlayable(action))
                    connection.FailOnBadBytes("an action is not finite, or not one of the choices");
                else if (agent.Episode == episode)
                {
                    action.CopyTo(agent.Action);
                    agent.HasAction = true;
                }
            }
        }

        /// <summary>The game has moved on, so their answers would be stale.</summary>
        void ForgetQuestions()
        {
            while (connection.Backlog.Count > 0)
                connection.Backlog.ReleaseOldest();
            blocks.Clear();
            askers.Clear();
        }

        void PlayAlone()
        {
            foreach (Squad squad in squads)
            {
                player.Play(squad);
                squad.Rows.Drop(isLoss: false);
            }
        }
    }
}
