#nullable enable
using System;
using System.Linq;

namespace Sideline
{
    /// <summary>A behavior's two spaces, flattened, and what fits them.</summary>
    internal sealed class Spaces
    {
        readonly int[] sizes;  // for each number of an action: how many choices it has, or 0 if it is continuous

        public Spaces(Space observation, Space action)
        {
            Observations = observation.Leaves;
            sizes = action.Leaves
                .SelectMany(leaf => leaf.Sizes.Length > 0 ? leaf.Sizes : new int[leaf.Count])
                .ToArray();
            Branches = sizes.Where(size => size > 0).ToArray();
        }

        public Space[] Observations { get; }
        public int[] Branches { get; }
        public int Width => sizes.Length;

        public string Name(int observation) => Observations[observation].Label == ""
            ? $"observation {observation}"
            : $"observation {observation} ('{Observations[observation].Label}')";

        /// <summary>Whether a game can take this action. It may well use a choice as an index.</summary>
        public bool IsPlayable(ReadOnlySpan<float> action)
        {
            for (int i = 0; i < sizes.Length; i++)
            {
                float number = action[i];
                if (sizes[i] == 0 ? !float.IsFinite(number) : !(number >= 0 && number < sizes[i] && number % 1 == 0))
                    return false;
            }
            return true;
        }

        /// <summary>Where an actor first differs from these spaces, as the end of a sentence, or else null.</summary>
        public string? Misfit(Graph graph)
        {
            if (graph.Observations.Length != Observations.Length)
                return $"takes {graph.Observations.Length} observations, but the game has {Observations.Length}";
            for (int i = 0; i < Observations.Length; i++)
            {
                string taken = Describe(graph.Observations[i].Type, graph.Observations[i].Shape);
                string given = Describe(Observations[i].Type, Observations[i].Shape);
                if (taken != given)
                    return $"takes {taken} as {Name(i)}, but the game has {given}";
            }
            string made = Describe(graph.Continuous, graph.Branches);
            string wanted = Describe(Width - Branches.Length, Branches);
            return made == wanted ? null : $"has {made}, but the game has {wanted}";
        }

        static string Describe(Space.Numbers type, int[] shape) =>
            $"{type.ToString().ToLowerInvariant()} of shape [{string.Join(", ", shape)}]";

        static string Describe(int continuous, int[] branches) =>
            $"{continuous} continuous actions and the branches [{string.Join(", ", branches)}]";
    }
}
