#nullable enable
using System;
using System.Buffers.Binary;
using System.Text;

namespace Sideline
{
    /// <summary>
    /// Writes one protobuf message. A library for this would clash with the copies that ML-Agents ships.
    /// The numbers of the fields are those of sideline.proto.
    /// </summary>
    internal sealed class Writer : Bytes
    {
        // A varint may be padded, so a nested message can be written before its length is known.
        const int LengthBytes = 5;

        public void Number(int field, long value)
        {
            Varint((ulong)field << 3);
            Varint((ulong)value);
        }

        public void Flag(int field, bool value) => Number(field, value ? 1 : 0);

        public void Real(int field, double value)
        {
            Varint((ulong)field << 3 | 1);
            BinaryPrimitives.WriteInt64LittleEndian(Grow(sizeof(double)), BitConverter.DoubleToInt64Bits(value));
        }

        public void Data(int field, ReadOnlySpan<byte> bytes)
        {
            Varint((ulong)field << 3 | 2);
            Varint((ulong)bytes.Length);
            Append(bytes);
        }

        public void Text(int field, string text) => Data(field, Encoding.UTF8.GetBytes(text));

        /// <summary>Starts a nested message. Give the result to <see cref="End"/>.</summary>
        public int Begin(int field)
        {
            Varint((ulong)field << 3 | 2);
            Grow(LengthBytes);
            return Length;
        }

        public void End(int start)
        {
            Span<byte> bytes = Slice(start - LengthBytes, LengthBytes);
            for (int i = 0; i < LengthBytes; i++)
                bytes[i] = (byte)((Length - start) >> (7 * i) & 0x7F | (i < LengthBytes - 1 ? 0x80 : 0));
        }

        void Varint(ulong value)
        {
            for (; value > 0x7F; value >>= 7)
                Grow(1)[0] = (byte)(value | 0x80);
            Grow(1)[0] = (byte)value;
        }
    }
}
