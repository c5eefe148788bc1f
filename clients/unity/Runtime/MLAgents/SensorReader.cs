#nullable enable
using System;
using System.Linq;
using System.Text.RegularExpressions;
using Unity.MLAgents.Sensors;

namespace Sideline.MLAgents
{
    /// <summary>Reads one of a behavior's sensors. Every image has its channels last from here on.</summary>
    internal sealed class SensorReader
    {
        // ML-Agents declares an image's channels first from 3.0, and writes them first after 4.0.0.
        // Asking it holds even for a copy from between two releases.
        static readonly bool DeclaresChannelsFirst =
            ObservationSpec.Visual(1, 1, 1).DimensionProperties[0] == DimensionProperty.None;
        static readonly bool WritesChannelsFirst = DeclaresChannelsFirst && WritesFirstIndexSlowest();

        readonly ObservationWriter writer = new ObservationWriter();
        readonly string name;
        readonly int[] shape;
        readonly float[] values;
        readonly bool isBuffer, hasChannelsFirst, isPng;

        public SensorReader(ISensor sensor)
        {
            ObservationSpec spec = sensor.GetObservationSpec();
            // Without the sizes that Unity adds, so that the name outlasts a change of them.
            name = Regex.Replace(sensor.GetName() ?? "", @"^StackingSensor_size\d+_|(?<=VectorSensor)_size\d+$", "");
            shape = Enumerable.Range(0, spec.Shape.Length).Select(side => spec.Shape[side]).ToArray();
            values = new float[shape.Aggregate(1, (count, side) => count * Math.Max(side, 0))];
            isBuffer = shape.Length == 2 && spec.DimensionProperties[0] == DimensionProperty.VariableSize;
            hasChannelsFirst = shape.Length == 3
                && (HasChannelsAt(0, spec) || (DeclaresChannelsFirst && !HasChannelsAt(2, spec)));
            isPng = IsPng(sensor);
        }

        public bool IsEmpty => values.Length == 0;

        /// <summary>
        /// Before 3.0, Barracuda runs an exported model, and feeds it such a sensor in an order of its own.
        /// </summary>
        public bool IsTransposedByBarracuda => shape.Length == 2 && !IsEmpty && !DeclaresChannelsFirst;

        public Space Space => (shape.Length switch
        {
            3 when hasChannelsFirst => Space.Image(shape[1], shape[2], shape[0], bytes: isPng),
            3 => Space.Image(shape[0], shape[1], shape[2], bytes: isPng),
            _ => isBuffer ? Space.Entities(shape[0], shape[1]) : Space.Box(shape),
        }).Labelled(name);

        public bool Fits(ISensor sensor)
        {
            var other = sensor.GetObservationSpec().Shape;
            bool fits = other.Length == shape.Length && IsPng(sensor) == isPng;
            for (int side = 0; side < shape.Length && fits; side++)
                fits = other[side] == shape[side];
            return fits;
        }

        /// <summary>A sensor that is set to PNG answers this too, as ML-Agents' own inference needs.</summary>
        public void Read(ISensor sensor)
        {
            Array.Clear(values, 0, values.Length);
            writer.SetTarget(values, sensor.GetObservationSpec(), 0);
            sensor.Write(writer);
        }

        public void CopyTo(Row row, int leaf)
        {
            Span<byte> bytes = isPng ? row.Bytes(leaf) : default;
            Span<float> floats = isPng ? default : row.Floats(leaf);
            int planes = hasChannelsFirst && WritesChannelsFirst ? shape[0] : 1;
            for (int plane = 0, from = 0; plane < planes; plane++)
            {
                for (int to = plane; to < values.Length; to += planes)
                {
                    float value = values[from++];
                    if (isPng)  // the bridge would have had these very bytes
                        bytes[to] = (byte)(value >= 1 ? 255 : value > 0 ? value * 255 + 0.5f : 0);
                    else
                        floats[to] = value;
                }
            }
        }

        public override string ToString() => $"'{name}' [{string.Join(", ", shape)}]{(isPng ? " as PNG" : "")}";

        bool IsPng(ISensor sensor) =>
            shape.Length == 3 && sensor.GetCompressionSpec().SensorCompressionType == SensorCompressionType.PNG;

        static bool HasChannelsAt(int place, ObservationSpec spec) => Enumerable.Range(0, 3).All(side =>
            spec.DimensionProperties[side]
                == (side == place ? DimensionProperty.None : DimensionProperty.TranslationalEquivariance));

        static bool WritesFirstIndexSlowest()
        {
            var (probe, cube) = (new ObservationWriter(), new float[8]);
            probe.SetTarget(cube, ObservationSpec.Visual(2, 2, 2), 0);
            probe[1, 0, 0] = 1;
            return cube[4] == 1;
        }
    }
}
