"""Playing a trained policy to score it."""
