#nullable disable
using System;
using System.Diagnostics;
using System.Linq;

namespace Sideline
{
    /// <summary>
    /// Takes the place of Emscripten: calls a function of Sideline.jslib, which page.js runs under node.
    /// </summary>
    internal static class Browser
    {
        static readonly Process Page = Process.Start(
            new ProcessStartInfo(Environment.GetEnvironmentVariable("NODE"), "page.js")
            {
                WorkingDirectory = AppContext.BaseDirectory,
                UseShellExecute = false,
                RedirectStandardInput = true,
                RedirectStandardOutput = true,
            });

        /// <summary>
        /// A string or an array goes to the heap as bytes, and an array gets back what is left there.
        /// </summary>
        public static int Call(string function, params object[] arguments)
        {
            if (arguments.Length == 4 && arguments[1] is byte[] ring)  // of which a pipe need only carry the start
                arguments[1] = ring.AsSpan(0, (int)arguments[2] + (int)arguments[3]).ToArray();
            Page.StandardInput.WriteLine(string.Join(" ", arguments.Select(Encode).Prepend(function)));
            string[] answer = Page.StandardOutput.ReadLine().Split(' ');
            for (int i = 0; i < arguments.Length; i++)
            {
                if (arguments[i] is byte[] array)
                    Convert.FromBase64String(answer[1 + i]).CopyTo(array, 0);
            }
            return int.Parse(answer[0]);
        }

        static string Encode(object argument) => argument switch
        {
            string text => Encode(System.Text.Encoding.UTF8.GetBytes(text + "\0")),
            byte[] bytes => "*" + Convert.ToBase64String(bytes),
            _ => argument.ToString(),
        };
    }
}
