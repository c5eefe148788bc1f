#nullable enable
using System;
using System.Runtime.InteropServices;

namespace Sideline
{
    /// <summary>One field of a block, for each of its rows, in the very bytes that are sent.</summary>
    internal sealed class Column : Bytes
    {
        readonly int field;
        readonly byte blank;
        readonly bool isRequired;

        /// <summary>Unless it is required, a column of only `blank` bytes is left out of a block.</summary>
        public Column(int field, int width, byte blank = 0, bool isRequired = false) =>
            (this.field, Width, this.blank, this.isRequired) = (field, width, blank, isRequired);

        public int Width { get; }

        public void AddBlank() => Grow(Width).Fill(blank);

        public Span<T> Of<T>(int row) where T : struct => MemoryMarshal.Cast<byte, T>(Slice(row * Width, Width));

        public ref T At<T>(int row) where T : struct => ref Of<T>(row)[0];

        public void Write(Writer writer, int rows)
        {
            Span<byte> bytes = Slice(0, rows * Width);
            bool isTelling = isRequired;
            for (int i = 0; i < bytes.Length && !isTelling; i++)
                isTelling = bytes[i] != blank;
            if (isTelling)
                writer.Data(field, bytes);
        }
    }
}
