#nullable enable
using System;
using System.Buffers.Binary;
using System.IO;
using System.Text;

namespace Sideline
{
    /// <summary>Steps through a protobuf message's fields. Bad bytes throw InvalidDataException.</summary>
    internal ref struct Reader
    {
        const int VarintType = 0, Fixed64Type = 1, BytesType = 2, Fixed32Type = 5;

        ReadOnlySpan<byte> rest, data;
        long number;
        int type;

        public Reader(ReadOnlySpan<byte> message) : this() => rest = message;

        public long Field { get; private set; }

        public long Number => type == VarintType ? number : throw WrongType();

        public double Real => type == Fixed64Type ? ToReal(data) : throw WrongType();

        public ReadOnlySpan<byte> Data => type == BytesType ? data : throw WrongType();

        public string Text => Encoding.UTF8.GetString(Data);

        public Reader Message => new Reader(Data);

        /// <summary>Some of a repeated field's doubles, whether they are packed or not.</summary>
        public double[] Reals()
        {
            ReadOnlySpan<byte> bytes = type == Fixed64Type ? data : Data;
            var reals = new double[bytes.Length / sizeof(double)];
            for (int i = 0; i < reals.Length; i++)
                reals[i] = ToReal(bytes.Slice(i * sizeof(double)));
            return reals;
        }

        public bool Next()
        {
            if (rest.IsEmpty)
                return false;
            long key = Varint();
            (Field, type) = (key >> 3, (int)(key & 7));
            if (Field < 1)
                throw new InvalidDataException("a field has no number");
            if (type == VarintType)
                number = Varint();
            else if (type == BytesType)
                data = Take(Varint());
            else
                data = Take(type switch { Fixed64Type => 8, Fixed32Type => 4, _ => throw WrongType() });
            return true;
        }

        long Varint()
        {
            long value = 0;
            for (int shift = 0; shift < 64; shift += 7)
            {
                byte next = Take(1)[0];
                value |= (long)(next & 0x7F) << shift;
                if (next < 0x80)
                    return value;
            }
            throw new InvalidDataException("a number has more than 64 bits");
        }

        ReadOnlySpan<byte> Take(long count)
        {
            if (count < 0 || count > rest.Length)
                throw new InvalidDataException("it is cut off");
            ReadOnlySpan<byte> taken = rest.Slice(0, (int)count);
            rest = rest.Slice((int)count);
            return taken;
        }

        static double ToReal(ReadOnlySpan<byte> bytes) =>
            BitConverter.Int64BitsToDouble(BinaryPrimitives.ReadInt64LittleEndian(bytes));

        InvalidDataException WrongType() => new($"field {Field} has the wrong type, {type}");
    }
}
