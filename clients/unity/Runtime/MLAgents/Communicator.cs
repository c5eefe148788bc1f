#nullable enable
using System;
using System.Collections.Generic;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;

namespace Sideline.MLAgents
{
    /// <summary>What ML-Agents takes for its trainer.</summary>
    internal sealed class Communicator : ICommunicator
    {
        readonly Dictionary<string, Behavior> behaviors = new Dictionary<string, Behavior>();
        readonly Options options;
        readonly Func<string, byte[]?> fileOf;
        readonly Client client;
        readonly SideChannels channels;
        bool hasRows, hasDecided, hasQuit;

        public Communicator(Options options, Func<string, byte[]?> fileOf)
        {
            (this.options, this.fileOf, client) = (options, fileOf, new Client(options));
            channels = new SideChannels(client, options);
            client.AwaitSettings();  // a scene may read its parameters as it wakes
            channels.Exchange();
        }

        public event QuitCommandHandler? QuitCommandReceived;
        public event ResetCommandHandler? ResetCommandReceived;

        /// <summary>Only for a communicator that the Academy has made itself.</summary>
        public bool Initialize(CommunicatorInitParameters given, out UnityRLInitParameters answer) =>
            throw new NotSupportedException($"{nameof(Startup)} attaches this communicator.");

        /// <summary>Before each of the Academy's steps, whether or not any agent decides in it.</summary>
        public void BeginStep()
        {
            if (!hasDecided)  // no DecideBatch follows the ending of the last agent
                DecideBatch();
            hasDecided = false;
            client.Poll();
            if (channels.Exchange())
            {
                foreach (Behavior behavior in behaviors.Values)
                    behavior.ForgetEpisodes();
                ResetCommandReceived?.Invoke();
            }
            if (client.State == ClientState.Finished && !client.IsRealtime && !hasQuit)
            {
                hasQuit = true;
                QuitCommandReceived?.Invoke();
            }
        }

        public void SubscribeBrain(string name, ActionSpec actionSpec)
        {
            if (behaviors.TryGetValue(name, out Behavior known))
                known.Expect(actionSpec);
            else
                behaviors[name] = new Behavior(name, actionSpec, client, fileOf, options.Log);
        }

        public void PutObservations(string brainKey, AgentInfo info, List<ISensor> sensors)
        {
            behaviors[brainKey].Put(info, sensors);
            hasRows = true;
        }

        /// <summary>Every agent calls this at every step.</summary>
        public void DecideBatch()
        {
            if (hasRows)
                client.Step();
            (hasRows, hasDecided) = (false, true);
        }

        public ActionBuffers GetActions(string key, int agentId) => behaviors[key].ActionsOf(agentId);

        public void Dispose() => client.Dispose();
    }
}
