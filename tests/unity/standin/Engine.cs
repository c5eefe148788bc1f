// As much of Unity as the package calls. It records what it is asked to do.
#nullable disable
using System;
using System.Collections.Generic;

namespace UnityEngine
{
    public class Object
    {
        public string name;
    }

    public class ScriptableObject : Object
    {
        public static T CreateInstance<T>() where T : ScriptableObject => Activator.CreateInstance<T>();
    }

    public class TextAsset : Object
    {
        public TextAsset(byte[] bytes) => this.bytes = bytes;

        public byte[] bytes { get; }
    }

    public static class Resources
    {
        public static T Load<T>(string path) where T : Object =>
            StandIn.Assets.GetValueOrDefault($"Assets/Resources/{path}.asset") as T;
    }

    public static class Application
    {
        public static event Action quitting;

        public static string productName => "Stand-in";

        public static bool runInBackground
        {
            set => StandIn.Note("background", value);
        }

        public static void Quit() => StandIn.Note("quit", true);

        /// <summary>As in an editor that reloads no domain, whatever listens to a static event stays.</summary>
        internal static void End()
        {
            quitting?.Invoke();
            StandIn.Note("listeners", quitting != null || UnityEditor.AssemblyReloadEvents.HasListeners);
        }
    }

    public static class Debug
    {
        public static void Log(object message) => StandIn.Note("log", $"Info: {message}");

        public static void LogWarning(object message) => StandIn.Note("log", $"Warning: {message}");

        public static void LogError(object message) => StandIn.Note("log", $"Error: {message}");
    }

    public static class Random
    {
        static System.Random random = new System.Random();

        public static void InitState(int seed) => random = new System.Random(seed);

        public static float Range(float low, float high) => low + (high - low) * (float)random.NextDouble();
    }

    public enum RuntimeInitializeLoadType { AfterSceneLoad, BeforeSceneLoad }

    public sealed class RuntimeInitializeOnLoadMethodAttribute : Attribute
    {
        public RuntimeInitializeOnLoadMethodAttribute(RuntimeInitializeLoadType loadType) => this.loadType = loadType;

        public RuntimeInitializeLoadType loadType { get; }
    }

    public sealed class TooltipAttribute : Attribute
    {
        public TooltipAttribute(string tooltip) { }
    }

    public sealed class MinAttribute : Attribute
    {
        public MinAttribute(float min) { }
    }

    /// <summary>The tests' side of the engine.</summary>
    public static class StandIn
    {
        public static readonly Dictionary<string, Object> Assets = new Dictionary<string, Object>();
        public static Action<string, object> Note;

        /// <summary>The version of ML-Agents to behave as.</summary>
        public static readonly Version Package = new(Environment.GetEnvironmentVariable("ML_AGENTS") ?? "3.0.0");

        public static void Stop() => Application.End();
    }
}

namespace UnityEngine.Scripting
{
    [AttributeUsage(AttributeTargets.Assembly)]
    public sealed class AlwaysLinkAssemblyAttribute : Attribute { }
}

namespace UnityEditor
{
    public sealed class MenuItem : Attribute
    {
        public MenuItem(string itemName) { }
    }

    public static class AssetDatabase
    {
        public static bool IsValidFolder(string path) => UnityEngine.StandIn.Assets.ContainsKey(path);

        public static string CreateFolder(string parentFolder, string newFolderName)
        {
            UnityEngine.StandIn.Assets.Add($"{parentFolder}/{newFolderName}", null);
            return "";
        }

        public static void CreateAsset(UnityEngine.Object asset, string path)
        {
            if (!IsValidFolder(path.Substring(0, path.LastIndexOf('/'))))
                throw new ArgumentException($"The folder of {path} must exist first.");
            UnityEngine.StandIn.Assets.Add(path, asset);
        }
    }

    public static class Selection
    {
        public static UnityEngine.Object activeObject { get; set; }
    }

    public static class EditorApplication
    {
        public static bool isPlaying { get; set; }
    }

    public static class AssemblyReloadEvents
    {
        public delegate void AssemblyReloadCallback();

        public static event AssemblyReloadCallback beforeAssemblyReload;

        internal static bool HasListeners => beforeAssemblyReload != null;
    }
}
