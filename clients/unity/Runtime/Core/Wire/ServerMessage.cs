#nullable enable
using System.Collections.Generic;

namespace Sideline
{
    /// <summary>What a server says. sideline.proto explains each kind. A bare one is only a receipt.</summary>
    internal class ServerMessage
    {
        public long Receipt;
    }

    internal sealed class Welcome : ServerMessage
    {
        public Settings Settings = new Settings();
        public long MaxMessageBytes, OrphanTicks, BacklogBytes;
    }

    internal sealed class Assignment : ServerMessage
    {
        public long Squad;
        public bool IsSnapshot;

        /// <summary>Ready to run. Null for a remote game, and once a later assignment has made it useless.</summary>
        public PlainActor? Actor;
    }

    internal sealed class Actions : ServerMessage
    {
        public readonly List<byte[]> Blocks = new List<byte[]>();
    }

    internal sealed class Credit : ServerMessage
    {
        public long Squad;
        public ulong Until;
    }

    internal sealed class NewSettings : ServerMessage
    {
        public Settings Settings = new Settings();
    }

    internal sealed class Warning : ServerMessage
    {
        public string Text = "";
    }

    internal sealed class Heartbeat : ServerMessage
    {
        public double Seconds;
    }

    /// <summary>A stream's last message. A socket makes one up when it closes, or meets bad bytes.</summary>
    internal sealed class Ending : ServerMessage
    {
        public enum Cause { Lost, Finished, Refused, Malformed }

        public readonly Cause Why;
        public readonly string Text;

        public Ending(Cause why, string text) => (Why, Text) = (why, text);
    }
}
