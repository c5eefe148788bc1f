// Compiled into the tests' copy of the core, whose actor and decoder they run by themselves.
[assembly: System.Runtime.CompilerServices.InternalsVisibleTo("Games")]
