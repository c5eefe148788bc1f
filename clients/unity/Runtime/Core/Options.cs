#nullable enable
using System;

namespace Sideline
{
    /// <summary>Where the actions are chosen.</summary>
    public enum Inference
    {
        /// <summary>In the game, with the weights that the server sends.</summary>
        Local,
        /// <summary>In the server, with a round trip for each tick.</summary>
        Remote,
    }

    /// <summary>How much a line in the log matters.</summary>
    public enum LogLevel
    {
        /// <summary>All is well.</summary>
        Info,
        /// <summary>It may mend itself.</summary>
        Warning,
        /// <summary>Someone has to mend it.</summary>
        Error,
    }

    /// <summary>How a <see cref="Client"/> plays. The client keeps a copy.</summary>
    public sealed class Options
    {
        const int LongestLine = 2000;

        /// <summary>HOST:HTTP_PORT, or a URL with ws:// or wss://. If it is empty, only exported files play.</summary>
        public string Address { get; set; } = "127.0.0.1:9901";

        /// <summary>For a server that requires one.</summary>
        public string Token { get; set; } = "";

        /// <summary>Shown by `sideline status`.</summary>
        public string Name { get; set; } = "";

        /// <summary>Where the actions are chosen.</summary>
        public Inference Inference { get; set; }

        /// <summary>Never wait for the learner, which then drops what it cannot use. In a web build, always.</summary>
        public bool Realtime { get; set; }

        /// <summary>How long a game that is not realtime stands still for an absent server that it needs.</summary>
        public double PatienceSeconds { get; set; } = 5;

        /// <summary>How long a realtime game waits for remote actions. Later ones are played when they come.</summary>
        public double AnswerSeconds { get; set; } = 0.01;

        /// <summary>Play exported files with the randomness of training, rather than greedily.</summary>
        public bool FilesExplore { get; set; }

        /// <summary>For exploring, and for drawing parameters. A repeatable run needs one.</summary>
        public int? Seed { get; set; }

        /// <summary>Called on the game's thread, with one line at a time.</summary>
        public Action<LogLevel, string> Log { get; set; } = (_, line) => Console.Error.WriteLine(line);

        internal Options Copy()
        {
            var copy = (Options)MemberwiseClone();
            (copy.Address, copy.Token, copy.Realtime) = (Address.Trim(), Token.Trim(), Realtime || !Socket.CanWait);
            return copy;
        }

        internal Uri? Url()
        {
            string text = Address.Contains("://") ? Address : "ws://" + Address;
            if (!Uri.TryCreate(text, UriKind.Absolute, out Uri url) || url.Scheme is not ("ws" or "wss"))
                return null;
            return url.AbsolutePath == "/" ? new Uri(url, "/v1/play") : url;
        }

        /// <summary>The text may be a server's, and so of any length and shape.</summary>
        internal void Say(LogLevel level, string text) =>
            Log(level, text.Substring(0, Math.Min(text.Length, LongestLine)).Replace('\r', ' ').Replace('\n', ' '));
    }
}
