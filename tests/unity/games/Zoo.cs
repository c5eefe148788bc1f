using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using Unity.MLAgents.SideChannels;
using UnityEngine;

/// <summary>An agent with every kind of sensor and action. zoo.py works out what it sees and may do.</summary>
sealed class Zoo : Agent
{
    readonly bool[] forbidden = new bool[5];
    readonly int seat;
    readonly string fault;
    int rows, age;

    public Zoo(int seat, Words words)
    {
        (this.seat, fault) = (seat, seat == 1 ? words.Get("fault", "") : "");
        Behavior = $"{words.Get("behavior", "Zoo")}?team={words.Get("team", 0)}";
        Spec = new ActionSpec(2, new[] { 3, fault == "actions" ? 4 : 2 });
        (DecisionPeriod, MaxStep, Group) = (words.Get("period", 1), seat == 1 ? 4 : 0, 9);
        Sensors.Add(new Sensor(this, "Buffer", ObservationSpec.VariableLength(3, 2)));
        Sensors.Add(new Sensor(this, "Camera", Image(20, 24, 3), SensorCompressionType.PNG));
        Sensors.Add(new Sensor(this, "Empty", ObservationSpec.Vector(0)));
        Sensors.Add(new Sensor(this, "Grid", Image(5, 6, 2)));
        ObservationSpec stack = ObservationSpec.Vector(fault == "sensors" ? 4 : 3);
        Sensors.Add(new Sensor(this, "StackingSensor_size3_VectorSensor_size1", stack));
    }

    protected override void OnEpisodeBegin()
    {
        age = 0;
        Program.Note("masses", SideChannelManager.Parameter("mass", -1));
    }

    protected override void CollectObservations(bool isEnding) => rows++;

    protected override bool[] Forbidden()
    {
        for (int choice = 0; choice < forbidden.Length; choice++)
            forbidden[choice] = choice < 3 ? choice == rows % 3 : rows % 2 == 0;
        return seat == 0 ? forbidden : null;
    }

    protected override void OnActionReceived(ActionBuffers actions)
    {
        Program.Note($"actions{seat}", actions.Continuous.Concat(actions.Discrete.Select(n => (float)n)).ToArray());
        (Reward, GroupReward) = (Reward + 0.25f, GroupReward + 0.5f);
        if (seat == 0 && ++age == 3 * DecisionPeriod)
            EndEpisode();
    }

    static ObservationSpec Image(int height, int width, int channels) => StandIn.Package.Major < 3
        ? ObservationSpec.Visual(height, width, channels)
        : ObservationSpec.Visual(channels, height, width);

    float Number(int index) =>
        fault == "nan" && index == 2 ? float.NaN : (7 * index + 13 * rows + 29 * seat) % 256 / 255f;

    sealed class Sensor : ISensor
    {
        readonly Zoo agent;
        readonly string name;
        readonly ObservationSpec spec;
        readonly SensorCompressionType compression;

        public Sensor(Zoo agent, string name, ObservationSpec spec, SensorCompressionType compression = default) =>
            (this.agent, this.name, this.spec, this.compression) = (agent, name, spec, compression);

        public ObservationSpec GetObservationSpec() => spec;

        public CompressionSpec GetCompressionSpec() => new CompressionSpec(compression);

        public string GetName() => name;

        public int Write(ObservationWriter writer)
        {
            var shape = spec.Shape;
            int count = Enumerable.Range(0, shape.Length).Aggregate(1, (product, side) => product * shape[side]);
            for (int i = 0; i < count; i++)
            {
                if (shape.Length < 3)
                    writer[i] = agent.Number(i);
                else if (StandIn.Package.Major < 3)
                    writer[i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]] = agent.Number(i);
                else
                    writer[i % shape[0], i / shape[0] / shape[2], i / shape[0] % shape[2]] = agent.Number(i);
            }
            return count;
        }
    }
}
