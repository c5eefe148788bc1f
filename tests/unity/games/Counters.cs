using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Threading;
using Sideline;

/// <summary>
/// A game on the core alone. Each agent sees its age and its id, and earns 1 for the last of three choices.
/// </summary>
sealed class Counters : IGame
{
    const int PatienceSeconds = 120;

    readonly Client client;
    readonly Squad[] squads;
    readonly int agents, length;
    readonly Purpose purpose;
    int age = -1;

    public Counters(Words words)
    {
        client = new Client(new Options
        {
            Address = words.Get("address", ""),
            Token = words.Get("token", ""),
            Inference = words.Get("inference", Inference.Local),
            Realtime = words.Get("realtime", false),
            PatienceSeconds = words.Get<double>("patience", PatienceSeconds),
            FilesExplore = words.Get("explore", false),
            Seed = words.Get("seed", 0),
            Log = (level, line) => Program.Note("log", $"{level}: {line}"),
        });
        (agents, length) = (words.Get("agents", 1), words.Get("length", 1000));
        purpose = words.Get("purpose", Purpose.Train);
        byte[] file = words.Get("file", "") is { Length: > 0 } path ? File.ReadAllBytes(path) : null;
        (string behavior, Space sees) = (words.Get("behavior", "Counter"), Space.Box(words.Get("size", 2)));
        squads = Enumerable.Range(0, words.Get("teams", 1))
            .Select(team => client.Declare(behavior, sees, Space.Discrete(3), team, file)).ToArray();
    }

    public bool IsQuiet { private get; set; }

    public long Version => squads[0].Version;

    public void Poll() => client.Poll();

    public void Step()
    {
        bool ends = ++age == length;
        foreach (Squad squad in squads)
        {
            for (int agent = 0; agent < agents && ends; agent++)
                Add(squad, agent, Status.Terminated, length);
            for (int agent = 0; agent < agents; agent++)
                Add(squad, agent, age % length == 0 ? Status.First : Status.Running, age % length);
        }
        age %= length;
        client.Step();
        if (!IsQuiet)
            NoteActions();
    }

    public void Obey(string verb, Words words)
    {
        if (verb == "draw")
            Program.Note("draws", new int[1000].Select(_ => client.Parameter(words.Get("name", ""), -1)).ToArray());
        else if (verb == "until")
            Await(words);
        else
            throw new ArgumentException(verb);
    }

    public void Dispose() => client.Dispose();

    /// <summary>Polls, without playing, until all that is asked for holds.</summary>
    void Await(Words words)
    {
        bool Holds() => client.State == words.Get("state", client.State)
            && Version == words.Get("version", Version)
            && (!words.Get("weights", false) || Version > 0)
            && (!words.Get("action", false) || !squads[0].Action(0).IsEmpty)
            && (words.Get("parameter", "") is not { Length: > 0 } name || client.Parameter(name, -1) != -1);

        var clock = Stopwatch.StartNew();
        for (; !Holds() && clock.Elapsed.TotalSeconds < PatienceSeconds; Thread.Sleep(2))
            client.Poll();
        if (!Holds())
            throw new TimeoutException($"It is {client.State}, with version {Version}.");
        NoteActions();
        Program.Note("versions", Version);
    }

    void Add(Squad squad, int agent, Status status, int seen)
    {
        ReadOnlySpan<float> last = squad.Action(agent);
        Span<float> floats = squad.Add(agent, status, !last.IsEmpty && last[0] == 2 ? 1 : 0, purpose: purpose).Floats();
        (floats[0], floats[1]) = (seen, agent);
    }

    void NoteActions() => Program.Note("actions", Enumerable.Range(0, agents)
        .Select(agent => squads[0].Action(agent).ToArray().Cast<object>().FirstOrDefault()).ToArray());
}
