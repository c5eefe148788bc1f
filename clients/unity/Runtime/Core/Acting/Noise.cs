#nullable enable
using System;

namespace Sideline
{
    /// <summary>The random numbers that an actor explores with. All are finite.</summary>
    internal static class Noise
    {
        public static double Normal(this Random random) =>
            Math.Sqrt(2 * Exponential(random)) * Math.Cos(2 * Math.PI * random.NextDouble());

        public static double Gumbel(this Random random) => -Math.Log(Exponential(random));

        static double Exponential(Random random) => -Math.Log(random.NextDouble() + 1e-12);
    }
}
