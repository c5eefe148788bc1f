"""Programs that the suite runs, most of them in a peer's environment. None imports the suite."""
