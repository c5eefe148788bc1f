"""From a game's values to its actions: rows, the actor, its memory and its weights."""
