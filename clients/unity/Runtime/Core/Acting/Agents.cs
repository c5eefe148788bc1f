#nullable enable
using System;
using System.Collections.Generic;

namespace Sideline
{
    /// <summary>What is kept for an agent while its episode is open.</summary>
    internal sealed class Agent
    {
        public readonly float[] Action;
        public float[] State = Array.Empty<float>();
        public bool HasAction, IsLogged;

        /// <summary>The opponent that plays this episode, or null for the newest weights.</summary>
        public PlainActor? Snapshot;

        /// <summary>Changes with each episode, so that a late answer can tell whether it is still wanted.</summary>
        public int Episode;

        public long Steps, LastTick;
        public Agent? NextSpare;

        public Agent(int width) => Action = new float[width];

        public void Forget()
        {
            Array.Clear(Action, 0, Action.Length);
            Array.Clear(State, 0, State.Length);
            (HasAction, Snapshot, Steps) = (false, null, 0);
            Episode++;
        }
    }

    /// <summary>A squad's agents with open episodes. Those that have left are used again.</summary>
    internal sealed class Agents
    {
        const int SweepTicks = 1024;

        readonly Dictionary<long, Agent> open = new Dictionary<long, Agent>();
        readonly List<long> orphans = new List<long>();
        readonly int width;
        Agent? spare;
        long ticks;

        public Agents(int width) => this.width = width;

        public Agent? Find(long id) => open.TryGetValue(id, out Agent agent) ? agent : null;

        /// <summary>The agent of a row that takes an action.</summary>
        public Agent Meet(long id, bool isFirst, PlainActor? snapshot)
        {
            Agent? agent = Find(id);
            if (agent == null || isFirst)
            {
                agent = open[id] = agent ?? Recruit();
                agent.Forget();
                agent.Snapshot = snapshot;
            }
            agent.LastTick = ticks;
            return agent;
        }

        public void Remove(long id)
        {
            if (open.Remove(id, out Agent agent))
            {
                agent.Forget();
                (agent.NextSpare, spare) = (spare, agent);
            }
        }

        /// <summary>Now and then, it lets go of the agents that left without an ending.</summary>
        public void CountTick(long orphanTicks)
        {
            if (ticks++ % SweepTicks != 0)  // and so at the first tick, since Mono allocates in its first sweep
                return;
            foreach (KeyValuePair<long, Agent> entry in open)
            {
                if (ticks - entry.Value.LastTick > orphanTicks)
                    orphans.Add(entry.Key);
            }
            foreach (long id in orphans)
                Remove(id);
            orphans.Clear();
        }

        Agent Recruit()
        {
            Agent agent = spare ?? new Agent(width);
            spare = agent.NextSpare;
            return agent;
        }
    }
}
