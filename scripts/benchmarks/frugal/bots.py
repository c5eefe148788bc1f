"""Middling scripted bots: each has a sound rule, and a hand that shakes enough to lose the game early."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.frugal.games import Act
from sideline_client.protocol.spaces import Array

STEPS = 2000  # that are recorded


class Bot(NamedTuple):
    rule: Callable[[Array], Array]
    shake: float  # the deviation of the noise on its actions

    def player(self, seed: int) -> Act:
        random = np.random.default_rng(seed)
        return lambda seen: random.normal(self.rule(seen), self.shake).clip(-1, 1)


def tilt_against_the_ball(seen: Array) -> Array:
    tilt, position, velocity = seen[..., :2], seen[..., [2, 4]], seen[..., [5, 7]]
    return (0.2 * position + 0.3 * velocity) * [1, -1] - 5 * tilt


def drive_under_the_poles(seen: Array) -> Array:
    """A linear-quadratic regulator's gains, on the cart's place, the two angles, and their speeds."""
    return -seen[..., [0, 1, 2, 5, 6, 7]] @ [[0.12], [1.0], [4.12], [0.19], [0.59], [0.61]]


BOTS = {
    "OneBall-v0": Bot(tilt_against_the_ball, 0.9),
    "InvertedDoublePendulum-v5": Bot(drive_under_the_poles, 0.17),
}
