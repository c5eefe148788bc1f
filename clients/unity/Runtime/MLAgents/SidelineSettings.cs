#nullable enable
using System;
using UnityEngine;

namespace Sideline.MLAgents
{
    /// <summary>All of the setup. The package does nothing unless a Resources folder has one, named Sideline.</summary>
    public sealed class SidelineSettings : ScriptableObject
    {
        internal const string AssetName = "Sideline";

        [Tooltip("Untick this to leave ML-Agents as it is without the package.")]
        public bool active = true;

        [Tooltip("HOST:HTTP_PORT, or a ws:// or wss:// URL. Leave it empty to play only exported files.")]
        public string address = "127.0.0.1:9901";

        [Tooltip("Anyone who has a build can read this, so give strangers only a play token.")]
        public string token = "";

        [Tooltip("Local runs the policy in the game. Remote asks the server at each decision.")]
        public Inference inference = Inference.Local;

        [Tooltip("For a game that people play: it keeps its own speed and window, and never waits for the learner.")]
        public bool realtime;

        [Tooltip("How long a game that is not realtime stands still for an absent server that it needs."), Min(0)]
        public float patienceSeconds = 5;

        [Tooltip("Played while the server's policy cannot be. Name each after its behavior, as in Striker.bytes.")]
        public TextAsset[] exportedFiles = Array.Empty<TextAsset>();

        [Tooltip("Play exported files with the randomness of training, rather than greedily.")]
        public bool filesExplore;

        [Tooltip("How many areas a Training Area Replicator makes."), Min(1)]
        public int areas = 1;

        [Tooltip("For exploring, samplers and UnityEngine.Random. With 0, every launch differs.")]
        public int seed;

#if UNITY_EDITOR
        [UnityEditor.MenuItem("Tools/Sideline Settings")]
        static void Show()
        {
            var settings = Resources.Load<SidelineSettings>(AssetName);
            if (settings == null)
            {
                if (!UnityEditor.AssetDatabase.IsValidFolder("Assets/Resources"))
                    UnityEditor.AssetDatabase.CreateFolder("Assets", "Resources");
                settings = CreateInstance<SidelineSettings>();
                UnityEditor.AssetDatabase.CreateAsset(settings, $"Assets/Resources/{AssetName}.asset");
            }
            UnityEditor.Selection.activeObject = settings;
        }
#endif
    }
}
