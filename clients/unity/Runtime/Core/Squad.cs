#nullable enable
using System;
using System.Collections.Generic;

namespace Sideline
{
    /// <summary>The agents of one behavior and team. <see cref="Client.Declare"/> makes one.</summary>
    public sealed class Squad
    {
        const float Largest = 1e12f;  // the contract's, for any real number

        readonly HashSet<string> complaints = new HashSet<string>();
        readonly Options options;

        internal Squad(int number, string behavior, int team, Spaces spaces, Options options)
        {
            (Behavior, Team, Spaces, this.options) = (behavior, team, spaces, options);
            (Rows, Agents) = (new Rows(number, spaces), new Agents(spaces.Width));
        }

        /// <summary>As it was declared.</summary>
        public string Behavior { get; }

        /// <summary>As it was declared.</summary>
        public int Team { get; }

        /// <summary>With local inference, the version of the weights that new episodes get, or 0 before any.</summary>
        public long Version => (Snapshot ?? Newest)?.Version ?? 0;

        internal Spaces Spaces { get; }
        internal Rows Rows { get; }
        internal Agents Agents { get; }
        internal PlainActor? Newest { get; set; }
        internal PlainActor? Snapshot { get; set; }
        internal PlainActor? File { get; set; }
        internal ulong Credit { get; set; }

        /// <summary>
        /// Adds a row to this tick, for an agent that decides now or whose episode ends. One that ends and starts
        /// again has two, in that order. Rewards are what was earned since the agent's last row. Agents that
        /// succeed or fail together share a group other than 0.
        /// </summary>
        public Row Add(
            long agent, Status status, float reward = 0,
            int group = 0, float groupReward = 0, Purpose purpose = Purpose.Train)
        {
            int row = Rows.Count;
            Rows.AddBlank();
            Rows.Agent.At<long>(row) = agent;
            Rows.Status.At<Status>(row) = status;
            Rows.Reward.At<float>(row) = reward;
            Rows.Group.At<int>(row) = group;
            Rows.GroupReward.At<float>(row) = groupReward;
            Rows.Purpose.At<Purpose>(row) = purpose;
            return new Row(Rows);
        }

        /// <summary>
        /// The agent's latest action: the action space's leaves end to end, with choices as whole numbers.
        /// It is empty after an ending, and while there is no policy to ask.
        /// </summary>
        public ReadOnlySpan<float> Action(long agent) =>
            Agents.Find(agent) is { HasAction: true } found ? found.Action : default;

        /// <summary>Dates this tick's rows, and mends what the server would refuse the whole game for.</summary>
        internal void Prepare(long tick)
        {
            for (int row = Rows.Decided; row < Rows.Count; row++)
            {
                Rows.Tick.At<long>(row) = tick;
                for (int leaf = 0; leaf < Spaces.Observations.Length; leaf++)
                {
                    if (Spaces.Observations[leaf].Type == Space.Numbers.Floats)
                        MendReals(Rows.Observations[leaf], row, leaf);
                }
                MendReals(Rows.Reward, row);
                MendReals(Rows.GroupReward, row);
                OpenClosedBranches(Rows.Mask.Of<byte>(row));
            }
        }

        /// <summary>A fault that lasts would otherwise fill the log at each tick.</summary>
        internal void Complain(string kind, string text)
        {
            if (complaints.Add(kind))
                options.Say(LogLevel.Error, $"Behavior '{Behavior}': {text}");
        }

        void MendReals(Column column, int row, int leaf = -1)
        {
            Span<float> numbers = column.Of<float>(row);
            for (int i = 0; i < numbers.Length; i++)
            {
                if (numbers[i] >= -Largest && numbers[i] <= Largest)
                    continue;
                string place = leaf < 0 ? "a reward" : Spaces.Name(leaf), at = leaf < 0 ? "" : $" at {i}";
                Complain(place, $"agent {Rows.Agent.At<long>(row)} has {numbers[i]} in {place}{at}, " +
                    "but expected a finite number within 1e12. Such numbers count as 0.");
                numbers[i] = 0;
            }
        }

        /// <summary>A branch that is wholly forbidden counts as open, as in ML-Agents' trainer.</summary>
        void OpenClosedBranches(Span<byte> mask)
        {
            foreach (int size in Spaces.Branches)
            {
                bool isOpen = false;
                for (int i = 0; i < size; i++)
                    isOpen |= (mask[i] = Math.Min(mask[i], (byte)1)) == 1;
                if (!isOpen)
                    mask.Slice(0, size).Fill(1);
                mask = mask.Slice(size);
            }
        }
    }
}
