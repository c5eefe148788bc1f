using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Sideline;

/// <summary>The plain actor, the decoder and the backlog by themselves.</summary>
static class Vectors
{
    /// <summary>Notes the worst error over an actor's cases, with each kind of arithmetic.</summary>
    public static void Run(Words words)
    {
        string path = words.Get("file", "");
        var actor = PlainActor.FromFile(File.ReadAllBytes(path));
        var cases = MemoryMarshal.Cast<byte, float>(File.ReadAllBytes(Path.ChangeExtension(path, "cases")));
        bool chosen = Dense.UsesVectors;
        foreach (bool vectors in new[] { false, true })
        {
            Dense.UsesVectors = vectors;
            Program.Note("errors", WorstError(actor, cases, forLog: true));
        }
        Dense.UsesVectors = chosen;
        Program.Note("errors", WorstError(PlainActor.FromFile(File.ReadAllBytes(path)), cases, forLog: false));
    }

    public static void Load(Words words) => Program.Note("refusal", Refusal(File.ReadAllBytes(words.Get("file", ""))));

    /// <summary>
    /// Changes a few words of an actor, or bytes of a message, many times over. Counts what is refused.
    /// </summary>
    public static void Damage(Words words)
    {
        var (whole, random, refused) = (File.ReadAllBytes(words.Get("file", "")), new Random(0), 0);
        bool isActor = words.Get("actor", true);
        int span = isActor ? new Graph(whole).Length : whole.Length;
        for (int trial = words.Get("count", 0); trial > 0; trial--)
        {
            byte[] bytes = whole.Take(random.Next(10) == 0 ? random.Next(whole.Length) : whole.Length).ToArray();
            for (int change = random.Next(1, 4); change > 0; change--)
            {
                int at = isActor ? (random.Next(span) & ~3) + random.Next(2) : random.Next(span);
                if (at < bytes.Length)
                    bytes[at] = (byte)(random.Next(2) == 0 ? random.Next(256) : bytes[at] + random.Next(-2, 3));
            }
            bool isRefused = isActor ? Refusal(bytes) != null
                : new Decoder().Decode(bytes) is Ending { Why: Ending.Cause.Malformed };
            refused += isRefused ? 1 : 0;
        }
        Program.Note("refused", refused);
    }

    /// <summary>Ticks of all sizes come and go. Notes how many were spoilt while they were held.</summary>
    public static void Ring()
    {
        var (backlog, random, held) = (new Backlog(), new Random(0), new Queue<(ArraySegment<byte> Copy, byte Mark)>());
        var (tick, rings, spoilt) = (new byte[1 << 20], new HashSet<byte[]>(), 0);
        for (int i = 0; i < 1000; i++)
        {
            tick.AsSpan().Fill((byte)i);
            var copy = backlog.Add(new ArraySegment<byte>(tick, 0, random.Next(1, tick.Length >> random.Next(4))));
            held.Enqueue((copy, (byte)i));
            rings.Add(copy.Array);
            for (int keep = random.Next(1 + i / 40, 2 + i / 20); held.Count > keep; backlog.ReleaseOldest())
            {
                var (oldest, mark) = held.Dequeue();
                spoilt += oldest[0] == mark && oldest[oldest.Count - 1] == mark ? 0 : 1;
            }
        }
        Program.Note("spoilt", spoilt);
        Program.Note("rings", rings.Count);
    }

    /// <summary>A file that loads is run too, and must then have kept to its own memory.</summary>
    static string Refusal(byte[] file)
    {
        PlainActor actor;
        try
        {
            actor = PlainActor.FromFile(file);
        }
        catch (InvalidDataException fault)
        {
            return fault.Message;
        }
        RunBetweenGuards(actor);
        return null;
    }

    static unsafe void RunBetweenGuards(PlainActor actor)
    {
        const int Guard = 4096;
        const float Untouched = 12345;
        Graph graph = actor.Graph;
        var memory = new float[graph.MemorySize + 2 * Guard];
        Array.Fill(memory, Untouched);
        actor[new Region(0, graph.MemorySize)].CopyTo(memory.AsSpan(Guard));
        fixed (float* m = &memory[Guard])
        {
            foreach (Operation operation in graph.Operations)
                Interpreter.Run(operation, m);
        }
        for (int i = 0; i < Guard; i++)
        {
            if (memory[i] != Untouched || memory[memory.Length - 1 - i] != Untouched)
                throw new AccessViolationException("An actor wrote outside its memory.");
        }
    }

    static float WorstError(PlainActor actor, ReadOnlySpan<float> cases, bool forLog)
    {
        Graph graph = actor.Graph;
        var inputs = graph.Observations.Select(observation => observation.Input)
            .Concat(new[] { graph.Mask, graph.Noise, graph.State, graph.PrevAction, graph.PrevReward }).ToArray();
        (Region, bool)[] outputs =
        {
            (graph.Action, true), (graph.Sample, forLog), (graph.Logp, forLog), (graph.NextState, true),
        };
        float worst = cases.IsEmpty ? float.NaN : 0;
        while (!cases.IsEmpty)
        {
            foreach (Region input in inputs)
            {
                cases.Slice(0, input.Count).CopyTo(actor[input]);
                cases = cases.Slice(input.Count);
            }
            actor.Run(forLog);
            foreach (var (output, isComputed) in outputs)
            {
                for (int i = 0; i < output.Count && isComputed; i++)
                    worst = Math.Max(worst, Math.Abs(actor[output][i] - cases[i]) / Math.Max(1, Math.Abs(cases[i])));
                cases = cases.Slice(output.Count);
            }
        }
        return worst;
    }
}
