#nullable disable
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using UnityEngine;

namespace Unity.MLAgents.SideChannels
{
    /// <summary>With ML-Agents' own three channels. What the game is sent, it notes.</summary>
    public static class SideChannelManager
    {
        const string EngineId = "e951342c-4f7e-11ea-b238-784f4387d1f7";
        const string ParametersId = "534c891e-810f-11ea-a9d0-822485860400";

        static readonly MemoryStream Outgoing = new MemoryStream();
        static readonly Dictionary<string, float> Constants = new Dictionary<string, float>();

        public static float Parameter(string name, float otherwise) => Constants.GetValueOrDefault(name, otherwise);

        public static void AddStat(string name, float value, int method) => Queue(
            "a1d8f7b7-cec8-50f9-b78b-d3e165a78520",
            BitConverter.GetBytes(name.Length).Concat(Encoding.ASCII.GetBytes(name))
                .Concat(BitConverter.GetBytes(value)).Concat(BitConverter.GetBytes(method)).ToArray());

        public static void Queue(string channel, byte[] payload)
        {
            Outgoing.Write(new Guid(channel).ToByteArray());
            Outgoing.Write(BitConverter.GetBytes(payload.Length));
            Outgoing.Write(payload);
        }

        internal static void Clear()
        {
            Outgoing.SetLength(0);
            Constants.Clear();
        }

        internal static byte[] GetSideChannelMessage()
        {
            byte[] frames = Outgoing.Length == 0 ? Array.Empty<byte>() : Outgoing.ToArray();
            Outgoing.SetLength(0);
            return frames;
        }

        internal static void ProcessSideChannelData(byte[] dataReceived)
        {
            var frames = new BinaryReader(new MemoryStream(dataReceived));
            while (frames.BaseStream.Position < dataReceived.Length)
            {
                string channel = new Guid(frames.ReadBytes(16)).ToString();
                var payload = new BinaryReader(new MemoryStream(frames.ReadBytes(frames.ReadInt32())));
                switch (channel)
                {
                    case EngineId: StandIn.Note("engine", ReadEngine(payload)); break;
                    case ParametersId: StandIn.Note("parameters", ReadParameter(payload)); break;
                    default: throw new InvalidDataException($"No channel is {channel}.");
                }
                if (payload.BaseStream.Position != payload.BaseStream.Length)
                    throw new InvalidDataException("A message has bytes left over.");
            }
        }

        static object[] ReadEngine(BinaryReader payload) => payload.ReadInt32() switch
        {
            0 => new object[] { "size", payload.ReadInt32(), payload.ReadInt32() },
            1 => new object[] { "quality_level", payload.ReadInt32() },
            2 => new object[] { "time_scale", payload.ReadSingle() },
            3 => new object[] { "target_frame_rate", payload.ReadInt32() },
            4 => new object[] { "capture_frame_rate", payload.ReadInt32() },
            _ => throw new InvalidDataException("An engine setting is unknown."),
        };

        static object[] ReadParameter(BinaryReader payload)
        {
            string name = Encoding.ASCII.GetString(payload.ReadBytes(payload.ReadInt32()));
            if (payload.ReadInt32() == 0)
                return new object[] { name, Constants[name] = payload.ReadSingle() };
            payload.ReadInt32();  // the seed
            string kind = new[] { "uniform", "gaussian", "ranges" }[payload.ReadInt32()];
            var numbers = new int[kind == "ranges" ? payload.ReadInt32() : 2].Select(_ => payload.ReadSingle());
            return new object[] { name, kind, numbers.ToArray() };
        }
    }
}
