"""Rewards that the learner adds to the game's own. Reported returns never include them."""
