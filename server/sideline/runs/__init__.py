"""The run folder: its lock, its checkpoints and its metrics."""
