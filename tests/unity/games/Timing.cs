using System;
using System.Diagnostics;
using System.Runtime.InteropServices;
using System.Threading;

/// <summary>What each frame costs the game's own thread.</summary>
static unsafe class Timing
{
    const int ThreadClock = 3;

    /// <summary>With `pause`, the game sleeps for so many milliseconds between frames, as a real one is busy.</summary>
    public static void Run(IGame game, Words words)
    {
        var (count, pause) = (words.Get("count", 1), words.Get("pause", 0));
        var (cpu, clock, bytes) = (new double[count], new double[count], new long[count]);
        var swaps = new double[count];
        var (watch, counters) = (new Stopwatch(), game as Counters);
        game.IsQuiet = words.Get("quiet", true);
        CpuMilliseconds();  // the first call allocates
        for (int frame = 0; frame < count; frame++)
        {
            var (allocated, version) = (GC.GetAllocatedBytesForCurrentThread(), counters?.Version);
            double began = CpuMilliseconds();
            watch.Restart();
            counters?.Poll();
            swaps[frame] = counters?.Version == version ? 0 : CpuMilliseconds() - began;
            game.Step();
            (cpu[frame], clock[frame]) = (CpuMilliseconds() - began, watch.Elapsed.TotalMilliseconds);
            bytes[frame] = GC.GetAllocatedBytesForCurrentThread() - allocated;
            if (pause > 0)
                Thread.Sleep(pause);
        }
        game.IsQuiet = false;
        Program.Note("cpu", cpu);
        Program.Note("clock", clock);
        Program.Note("bytes", bytes);
        Program.Note("swaps", Array.FindAll(swaps, milliseconds => milliseconds > 0));
    }

    static double CpuMilliseconds()
    {
        long* time = stackalloc long[2];
        clock_gettime(ThreadClock, time);
        return time[0] * 1e3 + time[1] / 1e6;
    }

    [DllImport("libc")]
    static extern int clock_gettime(int clock, long* time);
}
