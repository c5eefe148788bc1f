"""Learning from what people and scripts have played."""
