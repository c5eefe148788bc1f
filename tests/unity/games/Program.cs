using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

/// <summary>
/// With an address and a token, the echo game. Otherwise a puppet: each line of its input is a verb and its
/// KEY=VALUE words, with tabs between, and is answered by a line of JSON with all that was noted meanwhile.
/// </summary>
static class Program
{
    static readonly Dictionary<string, List<object>> Notes = new();
    static IGame game;

    public static void Note(string key, object value)
    {
        Notes.TryAdd(key, new List<object>());
        Notes[key].Add(value);
    }

    static int Main(string[] arguments)
    {
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.InvariantCulture;
        if (arguments.Length == 2)
            return Echo.Play(arguments[0], arguments[1]);
        UnityEngine.StandIn.Note = Note;
        while (Console.ReadLine()?.Split('\t') is string[] words)
        {
            Obey(words[0], new Words(words.Skip(1)));
            Console.WriteLine(Json(Notes));
            Notes.Clear();
        }
        return 0;
    }

    static void Obey(string verb, Words words)
    {
        switch (verb)
        {
            case "open": game = new Counters(words); break;
            case "play": game = new Editor(words); break;
            case "close": game?.Dispose(); game = null; break;
            case "step":
                for (int step = words.Get("count", 1); step > 0; step--)
                    game.Step();
                break;
            case "time": Timing.Run(game, words); break;
            case "vectors": Vectors.Run(words); break;
            case "ring": Vectors.Ring(); break;
            case "load": Vectors.Load(words); break;
            case "damage": Vectors.Damage(words); break;
            default: game.Obey(verb, words); break;
        }
    }

    static string Json(object value) => value switch
    {
        null => "null",
        bool flag => flag ? "true" : "false",
        string text => $"\"{string.Concat(text.Select(letter => $"\\u{(int)letter:x4}"))}\"",
        float real => ((double)real).ToString("R"),
        IDictionary map =>
            $"{{{string.Join(",", map.Keys.Cast<object>().Select(key => $"{Json(key)}:{Json(map[key])}"))}}}",
        IEnumerable list => $"[{string.Join(",", list.Cast<object>().Select(Json))}]",
        _ => value.ToString(),
    };
}

interface IGame : IDisposable
{
    /// <summary>Whether it notes its actions, which allocates.</summary>
    bool IsQuiet { set; }

    void Step();

    void Obey(string verb, Words words);
}

sealed class Words
{
    readonly Dictionary<string, string> given;

    public Words(IEnumerable<string> words) =>
        given = words.Select(word => word.Split('=', 2)).ToDictionary(w => w[0], w => w[1]);

    public T Get<T>(string key, T otherwise) => !given.TryGetValue(key, out string text) ? otherwise
        : (T)(typeof(T).IsEnum ? Enum.Parse(typeof(T), text, true) : Convert.ChangeType(text, typeof(T)));
}
