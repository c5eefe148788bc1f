// The .asmref beside this file makes it part of ML-Agents' own assembly. With public members alone,
// no other assembly can read a sensor, or give a shipped build a communicator.
[assembly: System.Runtime.CompilerServices.InternalsVisibleTo("Sideline.MLAgents")]
