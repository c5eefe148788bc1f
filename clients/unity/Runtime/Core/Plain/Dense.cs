#nullable enable
using System.Diagnostics;
using System.Numerics;

namespace Sideline
{
    /// <summary>
    /// A dense layer, which is nearly all of an actor's time. Each output has its weights, then its bias.
    /// </summary>
    internal static unsafe class Dense
    {
        /// <summary>
        /// Vector4 is three times as fast as plain numbers where the runtime has instructions for it, and ten times
        /// as slow where it has not. Mono's IsHardwareAccelerated is false either way, so the two are raced, once.
        /// </summary>
        public static bool UsesVectors = Race(true) < Race(false);

        public static void Run(float* x, float* weights, float* output, int outputs, int depth) =>
            Run(UsesVectors, x, weights, output, outputs, depth);

        static void Run(bool vectors, float* x, float* weights, float* output, int outputs, int depth)
        {
            // Four outputs by four inputs at a time, and then what is left of each.
            int row = depth + 1, wholeOutputs = outputs & ~3, wholeDepth = depth & ~3;
            if (vectors)
                WithVectors(x, weights, row, output, wholeOutputs, wholeDepth);
            else
                WithScalars(x, weights, row, output, wholeOutputs, wholeDepth);
            for (int c = 0; c < outputs; c++, weights += row)
            {
                float sum = c < wholeOutputs ? output[c] : 0;
                for (int k = c < wholeOutputs ? wholeDepth : 0; k < depth; k++)
                    sum += x[k] * weights[k];
                output[c] = sum + weights[depth];
            }
        }

        static void WithVectors(float* input, float* weights, long row, float* output, int outputs, int depth)
        {
            for (float* last = output + outputs; output < last; output += 4, weights += 4 * row)
            {
                Vector4 s0 = default, s1 = default, s2 = default, s3 = default;
                for (float* at = input, end = input + depth, w = weights; at < end; at += 4, w += 4)
                {
                    Vector4 x = *(Vector4*)at;
                    s0 += x * *(Vector4*)w;
                    s1 += x * *(Vector4*)(w + row);
                    s2 += x * *(Vector4*)(w + 2 * row);
                    s3 += x * *(Vector4*)(w + 3 * row);
                }
                output[0] = s0.X + s0.Y + s0.Z + s0.W;
                output[1] = s1.X + s1.Y + s1.Z + s1.W;
                output[2] = s2.X + s2.Y + s2.Z + s2.W;
                output[3] = s3.X + s3.Y + s3.Z + s3.W;
            }
        }

        /// <summary>In doubles, since a Mono that computes in those would convert a float at each use.</summary>
        static void WithScalars(float* input, float* weights, long row, float* output, int outputs, int depth)
        {
            for (float* last = output + outputs; output < last; output += 4, weights += 4 * row)
            {
                double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
                for (float* at = input, end = input + depth, first = weights; at < end; at += 4, first += 4)
                {
                    double x0 = at[0], x1 = at[1], x2 = at[2], x3 = at[3];
                    float* w = first;
                    s0 += x0 * w[0] + x1 * w[1] + (x2 * w[2] + x3 * w[3]);
                    w += row;
                    s1 += x0 * w[0] + x1 * w[1] + (x2 * w[2] + x3 * w[3]);
                    w += row;
                    s2 += x0 * w[0] + x1 * w[1] + (x2 * w[2] + x3 * w[3]);
                    w += row;
                    s3 += x0 * w[0] + x1 * w[1] + (x2 * w[2] + x3 * w[3]);
                }
                (output[0], output[1], output[2], output[3]) = ((float)s0, (float)s1, (float)s2, (float)s3);
            }
        }

        /// <summary>
        /// The best of several times, since the first includes compiling, and any may be interrupted.
        /// </summary>
        static long Race(bool vectors)
        {
            const int Size = 128;
            long best = long.MaxValue;
            fixed (float* x = new float[Size], weights = new float[Size * (Size + 1)], output = new float[Size])
            {
                for (int trial = 0; trial < 8; trial++)
                {
                    long start = Stopwatch.GetTimestamp();
                    Run(vectors, x, weights, output, Size, Size);
                    best = System.Math.Min(best, Stopwatch.GetTimestamp() - start);
                }
            }
            return best;
        }
    }
}
