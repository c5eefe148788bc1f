#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;

namespace Sideline.MLAgents
{
    /// <summary>
    /// One behavior and team, as a squad. Its spaces and rows are the bridge's, so a run can pass between them.
    /// </summary>
    internal sealed class Behavior
    {
        const string TeamMark = "?team=";
        const double Spread = 3;  // Unity's trainer plays clip(x, -3, 3) / 3, and games are tuned for that much noise

        readonly HashSet<int> playing = new HashSet<int>();
        readonly Client client;
        readonly Func<string, byte[]?> fileOf;
        readonly Action<LogLevel, string> log;
        readonly string name;
        readonly int team;
        readonly int[] branches, discrete;
        readonly float[] continuous;
        SensorReader[] readers = Array.Empty<SensorReader>();
        Squad? squad;  // its sensors are first seen with its first row
        bool isIdle;

        public Behavior(
            string fullName, ActionSpec spec, Client client, Func<string, byte[]?> fileOf, Action<LogLevel, string> log)
        {
            int mark = fullName.LastIndexOf(TeamMark, StringComparison.Ordinal);
            bool hasTeam = mark >= 0 && int.TryParse(fullName.AsSpan(mark + TeamMark.Length), out team);
            name = hasTeam ? fullName.Substring(0, mark) : fullName;
            (this.client, this.fileOf, this.log) = (client, fileOf, log);
            branches = spec.BranchSizes?.ToArray() ?? Array.Empty<int>();
            (continuous, discrete) = (new float[Math.Max(spec.NumContinuousActions, 0)], new int[branches.Length]);
        }

        public void Expect(ActionSpec spec)
        {
            if (spec.NumContinuousActions != continuous.Length || !branches.AsSpan().SequenceEqual(spec.BranchSizes))
                GiveUp("its agents differ in their actions. Give them the same Behavior Parameters, or other names.");
        }

        /// <summary>
        /// After a reset, which sends no endings. Each agent's next row is a first one, and cuts the last.
        /// </summary>
        public void ForgetEpisodes() => playing.Clear();

        public void Put(in AgentInfo info, List<ISensor> sensors)
        {
            if (squad == null && !isIdle)
                Declare(sensors);
            if (squad == null || isIdle || !AreAsDeclared(sensors))
                return;
            // Even for an ending that makes no row, since a stacking sensor records its frame as it is read.
            for (int i = 0; i < readers.Length; i++)
                readers[i].Read(sensors[i]);
            // Unity marks no first rows, and also ends agents that never decided, as when they are disabled.
            if (info.done && !playing.Remove(info.episodeId))
                return;
            Status status = info.done
                ? (info.maxStepReached ? Status.Truncated : Status.Terminated)
                : (playing.Add(info.episodeId) ? Status.First : Status.Running);
            Row row = squad.Add(info.episodeId, status, info.reward, info.groupId, info.groupReward);
            for (int i = 0, leaf = 0; i < readers.Length; i++)
            {
                if (!readers[i].IsEmpty)
                    readers[i].CopyTo(row, leaf++);
            }
            if (info.done || info.discreteActionMasks is not bool[] forbidden)  // an ending's mask is stale
                return;
            Span<byte> mask = row.Mask;
            for (int i = 0; i < Math.Min(mask.Length, forbidden.Length); i++)
                mask[i] = (byte)(forbidden[i] ? 0 : 1);
        }

        /// <summary>The agent copies the answer at once, so all can share the arrays.</summary>
        public ActionBuffers ActionsOf(int agent)
        {
            ReadOnlySpan<float> action = isIdle || !playing.Contains(agent) ? default : squad!.Action(agent);
            if (action.IsEmpty)
                return ActionBuffers.Empty;
            action.Slice(0, continuous.Length).CopyTo(continuous);
            for (int i = 0; i < discrete.Length; i++)
                discrete[i] = (int)action[continuous.Length + i];
            return new ActionBuffers(continuous, discrete);
        }

        void Declare(List<ISensor> sensors)
        {
            readers = sensors.Select(sensor => new SensorReader(sensor)).ToArray();
            Space[] observations = readers.Where(reader => !reader.IsEmpty).Select(reader => reader.Space).ToArray();
            if (observations.Length == 0 || continuous.Length + branches.Length == 0 || branches.Any(size => size < 1))
            {
                GiveUp("it has no sensors, no actions or an empty branch. Mend that, or make it Heuristic Only.");
                return;
            }
            var actions = new List<Space>();
            if (continuous.Length > 0)
                actions.Add(Space.Bounded(continuous.Length, -1, 1, Spread));
            if (branches.Length > 0)
                actions.Add(Space.MultiDiscrete(branches));
            string engine = readers.Any(reader => reader.IsTransposedByBarracuda) ? "unity-barracuda" : "unity";
            squad = client.Declare(name, AsOne(observations), AsOne(actions.ToArray()), team, fileOf(name), engine);
        }

        bool AreAsDeclared(List<ISensor> sensors)
        {
            bool areAlike = sensors.Count == readers.Length;
            for (int i = 0; i < readers.Length && areAlike; i++)
                areAlike = readers[i].Fits(sensors[i]);
            if (!areAlike)
                GiveUpOn(sensors);
            return areAlike;
        }

        void GiveUpOn(List<ISensor> sensors) => GiveUp(
            $"one agent has the sensors {string.Join(", ", sensors.Select(sensor => new SensorReader(sensor)))}, " +
            $"but another had {string.Join(", ", readers.AsEnumerable())}. Give them like sensors, or other names.");

        void GiveUp(string reason)
        {
            if (!isIdle)
                log(LogLevel.Error, $"Behavior '{name}' gets no actions: {reason}");
            isIdle = true;
        }

        static Space AsOne(Space[] parts) => parts.Length == 1 ? parts[0] : Space.Tuple(parts);
    }
}
