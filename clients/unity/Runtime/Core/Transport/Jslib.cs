#if UNITY_WEBGL && !UNITY_EDITOR
using System.Runtime.InteropServices;

namespace Sideline
{
    /// <summary>The functions of Sideline.jslib.</summary>
    internal static class Jslib
    {
        [DllImport("__Internal")] public static extern int SidelineOpen(string address, string protocols);
        [DllImport("__Internal")] public static extern void SidelineSend(int id, byte[] bytes, int offset, int length);
        [DllImport("__Internal")] public static extern int SidelinePeek(int id);
        [DllImport("__Internal")] public static extern void SidelineTake(int id, byte[] buffer);
        [DllImport("__Internal")] public static extern void SidelineClose(int id);
    }
}
#endif
