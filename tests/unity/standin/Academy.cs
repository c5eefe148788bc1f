// The Academy and its agents call a communicator in the order that ML-Agents' source does, from 2.0 to 4.
#nullable disable
using System;
using System.Collections.Generic;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.SideChannels;
using UnityEngine;

namespace Unity.MLAgents
{
    public class Academy
    {
        static Academy instance;

        internal ICommunicator Communicator;
        internal Action AgentSendState, DecideAction, AgentAct, AgentForceReset;
#pragma warning disable CS0649  // the package sets it, by reflection
        int m_NumAreas;
#pragma warning restore CS0649
        int stepCount;
        bool hadFirstReset;

        Academy()
        {
            if (CommunicatorFactory.Enabled)
                StandIn.Note("dialled", true);  // an editor would look for a trainer on port 5004
            Application.quitting += Dispose;
        }

        public event Action<int> AgentPreStep;

        public static Academy Instance => instance ??= new Academy();

        public bool IsCommunicatorOn => Communicator != null;
        public int NumAreas => m_NumAreas;

        public void EnvironmentStep()
        {
            if (!hadFirstReset)
                ForcedFullReset();
            AgentPreStep?.Invoke(stepCount++);
            AgentSendState?.Invoke();
            DecideAction?.Invoke();
            AgentAct?.Invoke();
        }

        void ForcedFullReset()
        {
            (stepCount, hadFirstReset) = (0, true);
            AgentForceReset?.Invoke();
        }

        void Dispose()
        {
            Application.quitting -= Dispose;
            Communicator?.Dispose();
            SideChannelManager.Clear();
            (Communicator, instance) = (null, null);
        }
    }

    /// <summary>With its Behavior Parameters, and a Decision Requester that takes actions between decisions.</summary>
    public abstract class Agent
    {
        static int nextId;

        public readonly List<ISensor> Sensors = new List<ISensor>();
        public string Behavior;
        public ActionSpec Spec;
        public int MaxStep, DecisionPeriod = 1, Group;
        public float Reward, GroupReward;

        ICommunicator communicator;
        AgentInfo info;
        ActionBuffers stored;
        int idOfLastRow, stepCount;
        bool wantsDecision, wantsAction;

        /// <summary>What the rows of this episode have paid, as a trainer counts it. Null before the first.</summary>
        protected float? Paid { get; private set; }

        public static void RestartIds() => nextId = 0;

        public void Enable()
        {
            Academy academy = Academy.Instance;
            info = new AgentInfo { episodeId = nextId++ };
            stored = new ActionBuffers(new float[Spec.NumContinuousActions], new int[Spec.BranchSizes?.Length ?? 0]);
            (communicator = academy.Communicator)?.SubscribeBrain(Behavior, Spec);
            academy.AgentPreStep += Request;
            academy.AgentSendState += SendState;
            academy.DecideAction += DecideAction;
            academy.AgentAct += Act;
            academy.AgentForceReset += Restart;
        }

        public void Disable()
        {
            Academy academy = Academy.Instance;
            academy.AgentPreStep -= Request;
            academy.AgentSendState -= SendState;
            academy.DecideAction -= DecideAction;
            academy.AgentAct -= Act;
            academy.AgentForceReset -= Restart;
            SendEnding(interrupted: false);
        }

        public void EndEpisode(bool interrupted = false)
        {
            SendEnding(interrupted);
            Restart();
        }

        protected virtual void OnEpisodeBegin() { }

        protected virtual void CollectObservations(bool isEnding) { }

        /// <summary>True forbids a choice. The array is the same one each time, or null.</summary>
        protected virtual bool[] Forbidden() => null;

        protected abstract void OnActionReceived(ActionBuffers actions);

        void Request(int step) => (wantsDecision, wantsAction) = (step % DecisionPeriod == 0, true);

        void Restart()
        {
            stepCount = 0;
            OnEpisodeBegin();
            Paid = null;
        }

        void SendState()
        {
            stepCount++;
            if (!wantsDecision)
                return;
            (info.done, info.maxStepReached, wantsDecision) = (false, false, false);
            CollectObservations(isEnding: false);
            info.discreteActionMasks = Forbidden();
            Send();
        }

        void SendEnding(bool interrupted)
        {
            if (info.done)
                return;
            (info.done, info.maxStepReached, wantsAction) = (true, interrupted, false);
            CollectObservations(isEnding: true);
            Send();
        }

        void Send()
        {
            (info.reward, info.groupReward, info.groupId, idOfLastRow) = (Reward, GroupReward, Group, info.episodeId);
            Paid = Paid == null ? 0 : Paid + Reward;
            communicator?.PutObservations(Behavior, info, Sensors);
            Reward = GroupReward = 0;
        }

        void DecideAction()
        {
            communicator?.DecideBatch();
            ActionBuffers actions = communicator?.GetActions(Behavior, idOfLastRow) ?? ActionBuffers.Empty;
            Copy(actions.Continuous, stored.Continuous);
            Copy(actions.Discrete, stored.Discrete);
        }

        void Act()
        {
            if (wantsAction)
                OnActionReceived(stored);
            if (MaxStep > 0 && stepCount >= MaxStep)
                EndEpisode(interrupted: true);
        }

        static void Copy(Array given, Array kept)
        {
            if (given.Length == 0)
                Array.Clear(kept, 0, kept.Length);
            else if (given.Length == kept.Length)
                Array.Copy(given, kept, kept.Length);
            else
                throw new InvalidOperationException($"Got {given.Length} actions, but the spec has {kept.Length}.");
        }
    }
}
