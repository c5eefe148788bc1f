#nullable enable
using System;
using System.Collections.Generic;
using System.IO;

namespace Sideline
{
    /// <summary>
    /// Turns one stream's bytes into messages. It builds their actors too, to spare the game's thread.
    /// </summary>
    internal sealed class Decoder
    {
        readonly Dictionary<long, Graph> graphs = new Dictionary<long, Graph>();  // each squad's latest

        public ServerMessage Decode(ReadOnlySpan<byte> bytes)
        {
            try
            {
                return Read(new Reader(bytes));
            }
            catch (InvalidDataException fault)
            {
                return new Ending(Ending.Cause.Malformed, fault.Message);
            }
        }

        ServerMessage Read(Reader field)
        {
            ServerMessage? message = null;
            long receipt = 0;
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: message = ReadWelcome(field.Message); break;
                    case 2: message = ReadAssignment(field.Message); break;
                    case 3: message = ReadActions(field.Message); break;
                    case 4: message = ReadCredit(field.Message); break;
                    case 5: message = new NewSettings { Settings = Settings.Read(field.Message) }; break;
                    case 6: message = new Ending(Ending.Cause.Finished, TextAt(field.Message, 1)); break;
                    case 7: message = new Warning { Text = field.Text }; break;
                    case 8: receipt = field.Number; break;
                    case 9: message = ReadEnding(field.Message); break;
                    case 10: message = new Heartbeat { Seconds = field.Real }; break;
                }
            }
            message ??= new ServerMessage();
            message.Receipt = receipt;
            return message;
        }

        static Welcome ReadWelcome(Reader field)
        {
            var welcome = new Welcome();
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: welcome.Settings = Settings.Read(field.Message); break;
                    case 2: welcome.MaxMessageBytes = field.Number; break;
                    case 3: welcome.OrphanTicks = field.Number; break;
                    case 4: welcome.BacklogBytes = field.Number; break;
                }
            }
            return welcome;
        }

        Assignment ReadAssignment(Reader field)
        {
            var assignment = new Assignment();
            ReadOnlySpan<byte> graph = default, block = default;
            long version = 0;
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: assignment.Squad = field.Number; break;
                    case 3: version = field.Number; break;
                    case 4: assignment.IsSnapshot = field.Number != 0; break;
                    case 5: graph = field.Data; break;
                    case 6: block = field.Data; break;
                }
            }
            if (!graph.IsEmpty)
                graphs[assignment.Squad] = new Graph(graph);
            if (graphs.TryGetValue(assignment.Squad, out Graph known))
                assignment.Actor = new PlainActor(known, block, version);
            return assignment;
        }

        static Actions ReadActions(Reader field)
        {
            var actions = new Actions();
            while (field.Next())
            {
                if (field.Field == 1)
                    actions.Blocks.Add(field.Data.ToArray());
            }
            return actions;
        }

        static Credit ReadCredit(Reader field)
        {
            var credit = new Credit();
            while (field.Next())
            {
                switch (field.Field)
                {
                    case 1: credit.Squad = field.Number; break;
                    case 2: credit.Until = (ulong)field.Number; break;
                }
            }
            return credit;
        }

        static Ending ReadEnding(Reader message)
        {
            bool isPassing = TextAt(message, 1) is "UNAVAILABLE" or "CANCELLED" or "UNKNOWN";
            return new Ending(isPassing ? Ending.Cause.Lost : Ending.Cause.Refused, TextAt(message, 2));
        }

        static string TextAt(Reader field, int number)
        {
            while (field.Next())
            {
                if (field.Field == number)
                    return field.Text;
            }
            return "";
        }
    }
}
