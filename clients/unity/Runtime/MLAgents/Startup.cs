#nullable enable
using System;
using System.Linq;
using System.Reflection;
using Unity.MLAgents;
using UnityEngine;

// No scene mentions this assembly, so a build would leave it out.
[assembly: UnityEngine.Scripting.AlwaysLinkAssembly]

namespace Sideline.MLAgents
{
    /// <summary>Gives the Academy our communicator. In a build, it makes none itself without a command line.</summary>
    internal static class Startup
    {
        const BindingFlags Private = BindingFlags.Instance | BindingFlags.NonPublic;

        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.BeforeSceneLoad)]
        static void Attach()
        {
            var settings = Resources.Load<SidelineSettings>(SidelineSettings.AssetName);
            // With that flag, the bridge or mlagents-learn has launched the game, and waits for it.
            if (settings == null || !settings.active || Environment.GetCommandLineArgs().Contains("--mlagents-port"))
                return;
            bool wasEnabled = CommunicatorFactory.Enabled;
            CommunicatorFactory.Enabled = false;
            Academy academy = Academy.Instance;
            CommunicatorFactory.Enabled = wasEnabled;
            if (academy.IsCommunicatorOn)
            {
                Log(LogLevel.Warning, "ML-Agents already has a trainer, so the package is not used.");
                return;
            }
            if (settings.seed != 0)
                UnityEngine.Random.InitState(settings.seed);
            typeof(Academy).GetField("m_NumAreas", Private)?.SetValue(academy, Math.Max(settings.areas, 1));

            var communicator = new Communicator(OptionsFrom(settings), behavior => FileOf(behavior, settings));
            communicator.ResetCommandReceived += () => Reset(academy);
            communicator.QuitCommandReceived += Quit;
            academy.Communicator = communicator;
            academy.AgentPreStep += _ => communicator.BeginStep();
#if UNITY_EDITOR
            UnityEditor.AssemblyReloadEvents.beforeAssemblyReload += communicator.Dispose;
            Application.quitting += Forget;

            void Forget()  // where Play reloads no domain, these events would keep each Play's weights and backlog
            {
                UnityEditor.AssemblyReloadEvents.beforeAssemblyReload -= communicator.Dispose;
                Application.quitting -= Forget;
            }
#endif
        }

        static Options OptionsFrom(SidelineSettings settings) => new Options
        {
            Address = Environment.GetEnvironmentVariable("SIDELINE_ADDRESS") ?? settings.address,
            Token = Environment.GetEnvironmentVariable("SIDELINE_TOKEN") ?? settings.token,
            Name = Application.productName,
            Inference = settings.inference,
            Realtime = settings.realtime,
            PatienceSeconds = settings.patienceSeconds,
            FilesExplore = settings.filesExplore,
            Seed = settings.seed == 0 ? null : (int?)settings.seed,
            Log = Log,
        };

        static byte[]? FileOf(string behavior, SidelineSettings settings)
        {
            TextAsset[] files = settings.exportedFiles.Where(file => file != null).ToArray();
            byte[]? found = Array.Find(files, file => file.name == behavior)?.bytes;
            if (found == null && files.Length > 0)
            {
                Log(LogLevel.Warning, $"Behavior '{behavior}' has no exported file, since none is named " +
                    $"{behavior}.bytes. There are only {string.Join(", ", files.Select(file => $"'{file.name}'"))}.");
            }
            return found;
        }

        static void Reset(Academy academy)
        {
            if (typeof(Academy).GetMethod("ForcedFullReset", Private) is MethodInfo reset)
                reset.Invoke(academy, null);
            else
                Log(LogLevel.Warning, "A lesson asks for a reset, which this version of ML-Agents does not offer.");
        }

        static void Quit()
        {
#if UNITY_EDITOR
            UnityEditor.EditorApplication.isPlaying = false;
#endif
            Application.Quit();
        }

        static void Log(LogLevel level, string line)
        {
            Action<object> write = level == LogLevel.Error ? Debug.LogError
                : level == LogLevel.Warning ? Debug.LogWarning : (Action<object>)Debug.Log;
            write("Sideline: " + line);
        }
    }
}
