#nullable enable
using System;
using static Sideline.Operation;

namespace Sideline
{
    /// <summary>Runs an operation on an actor's memory, m. It checks nothing: see <see cref="Graph"/>.</summary>
    internal static unsafe class Interpreter
    {
        public static void Run(Operation op, float* m)
        {
            if (op.Kind == Kinds.Windows)
                Windows(op, m + op.A, m + op.Out);
            else
            {
                for (int r = 0; r < op.Rows; r++)
                    Row(op, m + op.A + r * op.ARow, m + op.B, r, m + op.Out + r * op.Columns);
            }
            if (op.Function != Functions.None)
                Apply(op.Function, m + op.Out, op.Rows * op.Columns);
        }

        static void Row(Operation op, float* a, float* b, int r, float* output)
        {
            switch (op.Kind)
            {
                case Kinds.Copy:
                    for (int c = 0; c < op.Columns; c++)
                        output[c] = a[c * op.AStep];
                    break;
                case Kinds.Scale:
                    for (int c = 0; c < op.Columns; c++, b += 5)
                        output[c] = Min(Max((a[c * op.AStep] - b[0]) * b[1] + b[2], b[3]), b[4]);
                    break;
                case Kinds.Dense:
                    Dense.Run(a, b, output, op.Columns, op.Depth);
                    break;
                case Kinds.Product:
                    for (int c = 0; c < op.Columns; c++)
                        output[c] = Product(a, op.AStep, b + c * op.BRow, op.BStep, op.Depth);
                    break;
                case Kinds.LogSoftmax:
                    LogSoftmax(a, op.AStep, output, op.Columns);
                    break;
                case Kinds.Argmax:
                    *output = Argmax(a, op.AStep, op.Depth);
                    break;
                case Kinds.Pick:
                    for (int c = 0; c < op.Columns; c++)
                    {
                        double index = b[r * op.BRow + c * op.BStep];
                        output[c] = a[index >= 0 && index < op.Depth ? (int)index * op.AStep : 0];
                    }
                    break;
                default:
                    for (int c = 0; c < op.Columns; c++)
                        output[c] = Combine(op.Kind, a[c * op.AStep], b[r * op.BRow + c * op.BStep]);
                    break;
            }
        }

        static float Combine(Kinds kind, float x, float y) => kind switch
        {
            Kinds.Add => x + y,
            Kinds.Subtract => x - y,
            Kinds.Multiply => x * y,
            Kinds.Divide => x / y,
            Kinds.Minimum => Min(x, y),
            Kinds.Maximum => Max(x, y),
            _ => x < y ? 1 : 0,
        };

        static float Product(float* a, int aStep, float* b, int bStep, int depth)
        {
            float sum = 0;
            for (int k = 0; k < depth; k++)
                sum += a[k * aStep] * b[k * bStep];
            return sum;
        }

        static int Argmax(float* a, int step, int count)
        {
            int best = 0;
            for (int k = 1; k < count; k++)
                best = a[k * step] > a[best * step] ? k : best;
            return best;
        }

        static void LogSoftmax(float* a, int step, float* output, int count)
        {
            float top = a[Argmax(a, step, count) * step], sum = 0;
            for (int c = 0; c < count; c++)
                sum += MathF.Exp(a[c * step] - top);
            float logSum = MathF.Log(sum);
            for (int c = 0; c < count; c++)
                output[c] = a[c * step] - top - logSum;
        }

        static void Windows(Operation op, float* image, float* output)
        {
            var (channels, height, width, kernel, stride, padding) = op.Image;
            for (int top = -padding; top + kernel <= height + padding; top += stride)
            {
                for (int left = -padding; left + kernel <= width + padding; left += stride)
                {
                    // Within one row of a window, the numbers that lie in the image are next to each other.
                    int first = left * channels, last = (left + kernel) * channels, end = width * channels;
                    for (int row = top; row < top + kernel; row++)
                    {
                        float* line = image + (long)row * end;
                        for (int at = first, stop = row >= 0 && row < height ? end : 0; at < last; at++)
                            *output++ = (uint)at < (uint)stop ? line[at] : 0;
                    }
                }
            }
        }

        static void Apply(Functions function, float* numbers, int count)
        {
            for (float* end = numbers + count; numbers < end; numbers++)
            {
                float x = *numbers;
                *numbers = function switch
                {
                    Functions.Relu => Max(x, 0),
                    Functions.LeakyRelu => Max(x, 0.01f * x),
                    Functions.Tanh => MathF.Tanh(x),
                    Functions.Sigmoid => 1 / (1 + MathF.Exp(-x)),
                    Functions.Swish => x / (1 + MathF.Exp(-x)),
                    Functions.Exp => MathF.Exp(x),
                    Functions.Log => MathF.Log(x),
                    Functions.Sqrt => MathF.Sqrt(x),
                    Functions.Abs => MathF.Abs(x),
                    Functions.Sign => x > 0 ? 1 : x < 0 ? -1 : 0,
                    Functions.Softplus => Max(x, 0) + (float)Math.Log(1 + Math.Exp(-Math.Abs(x))),
                    _ => MathF.Truncate(x),
                };
            }
        }

        // Math's own are calls under mono. Like those, these pass on a NaN in x, so that damage shows.
        static float Min(float x, float y) => y < x ? y : x;

        static float Max(float x, float y) => y > x ? y : x;
    }
}
