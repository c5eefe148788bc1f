#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Sideline
{
    /// <summary>
    /// Chooses a tick's actions in the game: with the server's weights, or else with an exported file.
    /// </summary>
    internal sealed class Player
    {
        const byte ChosenBySnapshot = 1;

        readonly Random random;
        readonly bool filesExplore;

        public Player(Random random, bool filesExplore) => (this.random, this.filesExplore) = (random, filesExplore);

        /// <summary>
        /// Leaves the rows decided, with all that the learner needs. False if they are of no use to it.
        /// </summary>
        public bool Play(Squad squad)
        {
            Rows rows = squad.Rows;
            bool isLogged = squad.Newest != null || squad.Snapshot != null, isSound = true;
            for (int row = rows.Decided; row < rows.Count; row++)
            {
                long id = rows.Agent.At<long>(row);
                Agent agent = squad.Agents.Meet(id, rows.Status.At<Status>(row) == Status.First, squad.Snapshot);
                if (squad.Newest == null)
                    agent.Snapshot ??= squad.Snapshot;
                PlainActor? actor = agent.Snapshot ?? squad.Newest ?? squad.File;
                rows.Version.At<long>(row) = actor?.Version ?? 0;
                rows.Chooser.At<byte>(row) = agent.Snapshot == null ? default : ChosenBySnapshot;
                agent.HasAction = false;
                if (!rows.IsStep(row))
                    squad.Agents.Remove(id);
                else if (actor != null)
                    isSound &= Decide(squad, row, agent, actor, isLogged);
            }
            rows.MarkDecided();
            return isLogged && isSound;
        }

        bool Decide(Squad squad, int row, Agent agent, PlainActor actor, bool isLogged)
        {
            (Rows rows, Graph graph) = (squad.Rows, actor.Graph);
            if (agent.State.Length != graph.State.Count)
                (agent.State, agent.Steps) = (new float[graph.State.Count], 0);
            if (agent.IsLogged != isLogged)  // a file's memories mean nothing to the server's weights
            {
                Array.Clear(agent.State, 0, agent.State.Length);
                (agent.IsLogged, agent.Steps) = (isLogged, 0);
            }
            Feed(actor, rows, row, agent);
            Purpose purpose = rows.Purpose.At<Purpose>(row);
            bool explores = purpose == Purpose.Explore || (purpose == Purpose.Train && (isLogged || filesExplore));
            DrawNoise(actor[graph.Noise], graph.Continuous, explores);
            actor.Run(isLogged);
            if (isLogged)
                Log(actor, rows, row, agent);
            agent.Steps++;
            agent.HasAction = squad.Spaces.IsPlayable(actor[graph.Action]);
            if (!agent.HasAction)
            {
                squad.Complain("action", "the policy gave an action that is not finite, or not one of the choices. " +
                    "Such actions are not played. Its weights may be damaged.");
                return false;
            }
            actor[graph.Action].CopyTo(agent.Action);
            actor[graph.NextState].CopyTo(agent.State);
            return true;
        }

        static void Feed(PlainActor actor, Rows rows, int row, Agent agent)
        {
            Graph graph = actor.Graph;
            for (int leaf = 0; leaf < graph.Observations.Length; leaf++)
            {
                Span<float> input = actor[graph.Observations[leaf].Input];
                Column column = rows.Observations[leaf];
                switch (graph.Observations[leaf].Type)
                {
                    case Space.Numbers.Floats: column.Of<float>(row).CopyTo(input); break;
                    case Space.Numbers.Bytes: Widen(column.Of<byte>(row), input); break;
                    default: Widen(column.Of<int>(row), input); break;
                }
            }
            Widen(rows.Mask.Of<byte>(row), actor[graph.Mask]);
            if (graph.State.Count == 0)
                return;
            agent.State.AsSpan().CopyTo(actor[graph.State]);
            agent.Action.AsSpan().CopyTo(actor[graph.PrevAction]);
            actor[graph.PrevReward][0] = rows.Reward.At<float>(row) + rows.GroupReward.At<float>(row);
        }

        void DrawNoise(Span<float> noise, int continuous, bool explores)
        {
            for (int i = 0; i < noise.Length; i++)
                noise[i] = !explores ? 0 : (float)(i < continuous ? random.Normal() : random.Gumbel());
        }

        static void Log(PlainActor actor, Rows rows, int row, Agent agent)
        {
            actor[actor.Graph.Sample].CopyTo(rows.Action.Of<float>(row));
            rows.Logp.At<float>(row) = actor[actor.Graph.Logp][0];
            if (agent.Snapshot != null)  // nothing learns from its steps, and its memory may be of another size
                return;
            if (rows.IsTrainingStep(row))
                rows.StepsPlayed++;
            if (actor.LoggedStateSize > 0 && agent.Steps % actor.Graph.StateInterval == 0)
            {
                rows.HasState.At<byte>(row) = 1;
                rows.State.Append(MemoryMarshal.AsBytes(agent.State.AsSpan()));
            }
        }

        static void Widen(Span<byte> numbers, Span<float> input)
        {
            for (int i = 0; i < numbers.Length; i++)
                input[i] = numbers[i];
        }

        static void Widen(Span<int> numbers, Span<float> input)
        {
            for (int i = 0; i < numbers.Length; i++)
                input[i] = numbers[i];
        }
    }
}
