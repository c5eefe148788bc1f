// The types of ML-Agents that the package meets. Each is as hidden as it is in 2.0, which hides the most.
#nullable disable
using System;
using System.Collections.Generic;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace Unity.MLAgents
{
    internal struct CommunicatorInitParameters { }

    internal struct UnityRLInitParameters { }

    internal delegate void QuitCommandHandler();

    internal delegate void ResetCommandHandler();

    internal interface ICommunicator : IDisposable
    {
        event QuitCommandHandler QuitCommandReceived;
        event ResetCommandHandler ResetCommandReceived;

        bool Initialize(CommunicatorInitParameters initParameters, out UnityRLInitParameters initParametersOut);

        void SubscribeBrain(string name, ActionSpec actionSpec);

        void PutObservations(string brainKey, AgentInfo info, List<ISensor> sensors);

        void DecideBatch();

        ActionBuffers GetActions(string key, int agentId);
    }

    public static class CommunicatorFactory
    {
        public static bool Enabled { get; set; } = true;
    }

    internal struct AgentInfo
    {
        public bool[] discreteActionMasks;
        public float reward, groupReward;
        public bool done, maxStepReached;
        public int episodeId, groupId;
    }

    public struct InplaceArray<T> where T : struct
    {
        readonly T[] values;

        public InplaceArray(params T[] values) => this.values = values;

        public int Length => values.Length;

        public T this[int index] => values[index];
    }
}

namespace Unity.MLAgents.Actuators
{
    public struct ActionSpec
    {
        public int[] BranchSizes;

        public ActionSpec(int numContinuousActions = 0, int[] discreteBranchSizes = null) =>
            (NumContinuousActions, BranchSizes) = (numContinuousActions, discreteBranchSizes);

        public int NumContinuousActions { get; set; }
    }

    public readonly struct ActionBuffers
    {
        public static ActionBuffers Empty = new ActionBuffers(Array.Empty<float>(), Array.Empty<int>());

        public ActionBuffers(float[] continuousActions, int[] discreteActions) =>
            (Continuous, Discrete) = (continuousActions, discreteActions);

        public float[] Continuous { get; }
        public int[] Discrete { get; }
    }
}

namespace Unity.MLAgents.Sensors
{
    [Flags]
    public enum DimensionProperty { Unspecified = 0, None = 1, TranslationalEquivariance = 2, VariableSize = 4 }

    public enum SensorCompressionType { None, PNG }

    public struct CompressionSpec
    {
        public CompressionSpec(SensorCompressionType type) => SensorCompressionType = type;

        public SensorCompressionType SensorCompressionType { get; }
    }

    public struct ObservationSpec
    {
        const DimensionProperty Plain = DimensionProperty.None, Spatial = DimensionProperty.TranslationalEquivariance;

        ObservationSpec(int[] shape, params DimensionProperty[] sides) =>
            (Shape, DimensionProperties) = (new InplaceArray<int>(shape), new InplaceArray<DimensionProperty>(sides));

        public InplaceArray<int> Shape { get; }
        public InplaceArray<DimensionProperty> DimensionProperties { get; }

        public static ObservationSpec Vector(int length) => new ObservationSpec(new[] { length }, Plain);

        public static ObservationSpec VariableLength(int rows, int features) =>
            new ObservationSpec(new[] { rows, features }, DimensionProperty.VariableSize, Plain);

        /// <summary>Height, width and channels before 3.0, and then channels, height and width.</summary>
        public static ObservationSpec Visual(int first, int second, int third) => StandIn.Package.Major < 3
            ? new ObservationSpec(new[] { first, second, third }, Spatial, Spatial, Plain)
            : new ObservationSpec(new[] { first, second, third }, Plain, Spatial, Spatial);
    }

    public interface ISensor
    {
        ObservationSpec GetObservationSpec();

        int Write(ObservationWriter writer);

        CompressionSpec GetCompressionSpec();

        string GetName();
    }

    public class ObservationWriter
    {
        // These versions declare an image's channels first, and yet store them last.
        static readonly bool Reorders = StandIn.Package.Major >= 3 && StandIn.Package <= new Version(4, 0, 0);

        IList<float> data;
        InplaceArray<int> shape;

        internal ObservationWriter() { }

        public float this[int index]
        {
            set => data[index] = value;
        }

        public float this[int i, int j, int k]
        {
            set => data[Reorders ? (j * shape[2] + k) * shape[0] + i : (i * shape[1] + j) * shape[2] + k] = value;
        }

        internal void SetTarget(IList<float> data, ObservationSpec observationSpec, int offset) =>
            (this.data, shape) = offset == 0 ? (data, observationSpec.Shape) : throw new NotSupportedException();
    }
}
