"""Choosing the actions for one side of a game, beside the game."""

from collections.abc import Callable

import numpy as np

from sideline_client.acting.actor import Actor, Ask, decide
from sideline_client.acting.checkpoints import ACTOR, Checkpoint
from sideline_client.acting.memories import Memories
from sideline_client.acting.squad import Squad, Tick, to_rows
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Array, Spaces

Player = Callable[[Squad], Checkpoint]


class Hand:
    """A checkpoint that plays one squad of one game."""

    def __init__(self, checkpoint: Checkpoint, random: np.random.Generator, orphan_ticks: int) -> None:
        self._actor = Actor(checkpoint.read(ACTOR), seed=random)
        self._codec = Codec(self._actor.spaces, self._actor.logged_state_size)
        self._memories = Memories(orphan_ticks)

    def act(self, tick: Tick, clock: int) -> Array:
        """For each row that is not an ending."""
        return decide(self._actor, [Ask(to_rows(tick, self._codec, clock), self._memories)])[0].actions


def random_actions(spaces: Spaces, masks: Array, random: np.random.Generator) -> Array:
    """Every legal action is as likely as any other. A number without bounds is normal."""
    draws = iter(np.split(random.random(masks.shape) + masks, np.cumsum(spaces.branches, dtype=int), axis=1))
    columns = []
    for leaf in spaces.action.leaves:
        if leaf.kind == "box":
            (low, high), shape = leaf.bounds, (len(masks), leaf.width)
            is_bounded = np.isfinite(high - low)
            within = random.uniform(np.where(is_bounded, low, 0), np.where(is_bounded, high, 0), shape)
            columns.append(np.where(is_bounded, within, random.standard_normal(shape).clip(low, high)))
        else:
            columns += [first + next(draws).argmax(1, keepdims=True) for first in leaf.choices[0]]
    return np.hstack(columns, dtype=np.float32)
