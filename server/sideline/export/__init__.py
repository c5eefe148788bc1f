"""From a network to the files that other programs run."""
