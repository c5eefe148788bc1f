using System;
using System.IO;
using System.Linq;
using System.Reflection;
using Sideline.MLAgents;
using Unity.MLAgents;
using Unity.MLAgents.SideChannels;
using UnityEngine;

/// <summary>Does what a person does: makes the settings from the menu, fills them in, and presses Play.</summary>
sealed class Editor : IGame
{
    readonly Agent[] agents;

    public Editor(Words words)
    {
        StandIn.Assets.Clear();
        if (words.Get("settings", true))
            FillIn(words);
        Call<RuntimeInitializeOnLoadMethodAttribute>(
            when => when.loadType == RuntimeInitializeLoadType.BeforeSceneLoad);
        Agent.RestartIds();
        agents = words.Get("scene", "Zoo") == "Ball"
            ? Enumerable.Range(0, words.Get("agents", 12)).Select(_ => (Agent)new Ball(words)).ToArray()
            : Enumerable.Range(0, 2).Select(seat => (Agent)new Zoo(seat, words)).ToArray();
        Array.ForEach(agents, agent => agent.Enable());
        Program.Note("attached", Academy.Instance.IsCommunicatorOn);
        Program.Note("areas", Academy.Instance.NumAreas);
    }

    public bool IsQuiet
    {
        set => Ball.IsQuiet = value;
    }

    public void Step() => Academy.Instance.EnvironmentStep();

    public void Obey(string verb, Words words)
    {
        switch (verb)
        {
            case "disable": Array.ForEach(agents, agent => agent.Disable()); break;
            case "enable": Array.ForEach(agents, agent => agent.Enable()); break;
            case "stat":
                SideChannelManager.AddStat(words.Get("name", ""), words.Get("value", 0f), words.Get("method", 0));
                break;
            case "message": SideChannelManager.Queue(words.Get("channel", ""), new byte[3]); break;
            default: throw new ArgumentException(verb);
        }
    }

    public void Dispose() => StandIn.Stop();

    static void FillIn(Words words)
    {
        Call<UnityEditor.MenuItem>(_ => true);
        var settings = (SidelineSettings)UnityEditor.Selection.activeObject;
        settings.active = words.Get("active", settings.active);
        settings.address = words.Get("address", "");
        settings.token = words.Get("token", settings.token);
        settings.inference = words.Get("inference", settings.inference);
        settings.realtime = words.Get("realtime", settings.realtime);
        settings.patienceSeconds = 120;
        settings.areas = words.Get("areas", settings.areas);
        settings.seed = words.Get("seed", 1);
        if (words.Get("file", "") is { Length: > 0 } path)
        {
            var file = new TextAsset(File.ReadAllBytes(path)) { name = Path.GetFileNameWithoutExtension(path) };
            settings.exportedFiles = new[] { null, file };  // the inspector adds empty slots
        }
    }

    static void Call<T>(Func<T, bool> isDue) where T : Attribute
    {
        typeof(SidelineSettings).Assembly.GetTypes()
            .SelectMany(type => type.GetMethods(BindingFlags.Static | BindingFlags.NonPublic))
            .Single(method => method.GetCustomAttribute<T>() is T mark && isDue(mark))
            .Invoke(null, null);
    }
}
