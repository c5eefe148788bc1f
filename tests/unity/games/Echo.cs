using System;
using Sideline;

/// <summary>The game of the conformance check, as docs/protocol.md describes it.</summary>
static class Echo
{
    const int Ticks = 12;

    public static int Play(string address, string token)
    {
        var sees = Space.Dict(("played", Space.Box(3)), ("age", Space.Discrete(4)));
        var does = Space.Dict(("move", Space.Bounded(2, -1, 1)), ("jump", Space.Discrete(3)));
        using var client = new Client(new Options
        {
            Address = address,
            Token = token,
            Inference = Inference.Remote,
            PatienceSeconds = double.PositiveInfinity,
        });
        Squad[] teams = { client.Declare("Echo", sees, does, 0), client.Declare("Echo", sees, does, 1) };
        Agent[] agents =
        {
            new Agent { Squad = teams[0], Id = 7, Length = 2, Ending = Status.Terminated },
            new Agent { Squad = teams[0], Id = 1L << 40, Length = 3, Ending = Status.Truncated },
            new Agent { Squad = teams[1], Id = 7, Length = 3, Ending = Status.Terminated },
        };
        for (int tick = 0; tick < Ticks; tick++)
        {
            Array.ForEach(agents, agent => agent.AddRows());
            client.Step();
            if (client.State is ClientState.Finished or ClientState.Failed)
                break;
            Array.ForEach(agents, agent => agent.Play());
        }
        return client.State == ClientState.Failed ? 1 : 0;
    }

    sealed class Agent
    {
        public Squad Squad;
        public long Id;
        public int Length;
        public Status Ending;
        float[] played = new float[3];
        int age;

        public void AddRows()
        {
            if (age == Length)
            {
                Add(Ending);
                age = 0;
            }
            Add(age == 0 ? Status.First : Status.Running);
        }

        public void Play() => (played, age) = (Squad.Action(Id).ToArray(), age + 1);

        void Add(Status status)
        {
            Row row = Squad.Add(Id, status, played[0]);
            played.CopyTo(row.Floats(0));
            row.Choices(1)[0] = age;
        }
    }
}
