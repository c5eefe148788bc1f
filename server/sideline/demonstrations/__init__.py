"""Recorded play: reading Unity's files and our own, and writing ours. NumPy only."""
