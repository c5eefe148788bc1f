"""From blocks as they arrive to segments that an algorithm can learn from. NumPy only."""
