using System;
using Unity.MLAgents;
using Unity.MLAgents.Actuators;
using Unity.MLAgents.Sensors;
using Random = UnityEngine.Random;

/// <summary>
/// The game of tests/games/unity/standin/ball.py: tilt a platform to keep a ball on it. Perfect play earns 100.
/// </summary>
sealed class Ball : Agent, ISensor
{
    const float Seconds = 0.02f, Gravity = 9.81f, Degree = MathF.PI / 180;
    const float Roll = 5f / 7 * Gravity, Top = 3, Edge = 2.5f;
    static readonly float MaxTilt = 2 * MathF.Asin(0.25f);
    static readonly ObservationSpec Sees = ObservationSpec.Vector(8);

    public static bool IsQuiet;
    static long decisions;

    readonly bool isBlind;
    float tiltZ, tiltX, x, y, z, speedX, speedY, speedZ;

    public Ball(Words words)
    {
        (Behavior, Spec, MaxStep) = ("3DBall?team=0", new ActionSpec(2), 5000);
        (DecisionPeriod, isBlind, decisions) = (words.Get("period", 5), words.Get("blind", false), 0);
        Sensors.Add(this);
    }

    public ObservationSpec GetObservationSpec() => Sees;

    public CompressionSpec GetCompressionSpec() => default;

    public string GetName() => "VectorSensor_size8";

    public int Write(ObservationWriter writer)
    {
        if (isBlind)
            return 0;
        (writer[0], writer[1]) = (MathF.Sin(tiltZ / 2), MathF.Sin(tiltX / 2));
        (writer[2], writer[3], writer[4]) = (x, y, z);
        (writer[5], writer[6], writer[7]) = (speedX, speedY, speedZ);
        return 8;
    }

    protected override void CollectObservations(bool isEnding) => decisions += isEnding ? 0 : 1;

    protected override void OnEpisodeBegin()
    {
        if (Paid is float paid && !IsQuiet)
            Program.Note("episodes", new object[] { decisions, paid });
        (tiltZ, tiltX) = (Random.Range(-10, 10) * Degree, Random.Range(-10, 10) * Degree);
        (x, y, z) = (Random.Range(-1.5f, 1.5f), 4, Random.Range(-1.5f, 1.5f));
        speedX = speedY = speedZ = 0;
    }

    protected override void OnActionReceived(ActionBuffers actions)
    {
        tiltZ = Math.Clamp(tiltZ + 2 * Degree * actions.Continuous[0], -MaxTilt, MaxTilt);
        tiltX = Math.Clamp(tiltX + 2 * Degree * actions.Continuous[1], -MaxTilt, MaxTilt);
        if (y > Top)
            speedY -= Seconds * Gravity;
        else
        {
            speedX -= Seconds * Roll * MathF.Sin(tiltZ);
            speedZ += Seconds * Roll * MathF.Sin(tiltX);
            speedY = 0;
        }
        (x, y, z) = (x + Seconds * speedX, Math.Max(y + Seconds * speedY, Top), z + Seconds * speedZ);
        bool hasDropped = Math.Abs(x) > Edge || Math.Abs(z) > Edge;
        Reward = hasDropped ? -1 : 0.1f;
        if (hasDropped)
            EndEpisode();
    }
}
