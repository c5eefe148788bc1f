#nullable enable
using System;
using System.Linq;

namespace Sideline
{
    /// <summary>A squad's rows that have not been sent: first those that are decided, and then this tick's.</summary>
    internal sealed class Rows
    {
        /// <summary>A local game sends its rows once it holds so many bytes of them.</summary>
        public const int FlushBytes = 1 << 18;

        public readonly Spaces Spaces;
        public readonly Column[] Observations;
        public readonly Column Agent = new(3, 8, isRequired: true), Status = new(4, 1), Reward = new(5, 4), Mask;
        public readonly Column Purpose = new(8, 1), Tick = new(9, 8), Group = new(10, 4), GroupReward = new(11, 4);

        // What a local game adds as it decides. State has only the rows that HasState marks.
        public readonly Column Chooser = new(12, 1), Action, Logp = new(14, 4);
        public readonly Column Version = new(15, 8), HasState = new(16, 1);
        public readonly Bytes State = new Bytes();

        readonly Column[] columns;
        readonly int squad;
        long sequence, dropped;
        bool hasGap;

        public Rows(int squad, Spaces spaces)
        {
            (this.squad, Spaces) = (squad, spaces);
            Observations = spaces.Observations
                .Select(leaf => new Column(6, leaf.Bytes, isRequired: true))
                .ToArray();
            (Mask, Action) = (new Column(7, spaces.Branches.Sum(), blank: 1), new Column(13, 4 * spaces.Width));
            columns = new[] { Agent, Status, Reward, Mask, Purpose, Tick, Group, GroupReward }
                .Concat(new[] { Chooser, Action, Logp, Version, HasState }).Concat(Observations).ToArray();
            RowBytes = columns.Sum(column => column.Width);
            Array.ForEach(columns, column => column.Reserve(2 * FlushBytes / RowBytes * column.Width));
        }

        public int Count { get; private set; }
        public int Decided { get; private set; }
        public int RowBytes { get; }

        /// <summary>A local game's steps for training, in all.</summary>
        public ulong StepsPlayed { get; set; }

        public bool HasNews => Decided > 0 || dropped > 0;
        public bool HasTick => Count > Decided;

        public bool IsStep(int row) => Status.At<Status>(row) <= Sideline.Status.First;

        public bool IsTrainingStep(int row) => IsStep(row) && Purpose.At<Purpose>(row) == Sideline.Purpose.Train;

        public void AddBlank()
        {
            foreach (Column column in columns)
                column.AddBlank();
            Count++;
        }

        public void MarkDecided() => Decided = Count;

        /// <summary>Moves the decided rows into a tick, as the squad's next block.</summary>
        public void MoveTo(Writer tick)
        {
            sequence += hasGap ? 2 : 1;
            int block = tick.Begin(1);
            tick.Number(1, squad);
            tick.Number(2, sequence);
            foreach (Column column in columns)
                column.Write(tick, Decided);
            tick.Data(17, State.Slice(0, State.Length));
            tick.Number(18, (long)StepsPlayed);
            tick.Number(19, Math.Min(dropped, uint.MaxValue));
            tick.End(block);
            (hasGap, dropped) = (false, 0);
            RemoveDecided();
        }

        /// <summary>The next block skips a number, so that the learner joins no steps across this moment.</summary>
        public void LeaveGap() => hasGap = sequence > 0;

        /// <summary>Forgets the decided rows. If they are a loss, the server is told how many steps they had.</summary>
        public void Drop(bool isLoss)
        {
            for (int row = 0; row < Decided && isLoss; row++)
                dropped += IsStep(row) ? 1 : 0;
            if (Decided > 0)
                LeaveGap();
            RemoveDecided();
        }

        void RemoveDecided()
        {
            foreach (Column column in columns)
                column.RemoveFirst(Decided * column.Width);
            State.Clear();
            (Count, Decided) = (Count - Decided, 0);
        }
    }
}
