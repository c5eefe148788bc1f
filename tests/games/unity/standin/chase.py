"""Two strikers against a goalie, on a ring. After a few moves they score, unless it is beside either."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Act = Callable[[Array], Array]

PLACES, MOVES, REACH = 12, 3, 1
STRIKER, GOALIE = "Striker?team=0", "Goalie?team=1"


class Rings:
    """Many matches at once. In each, the players are two strikers and then the goalie."""

    def __init__(self, matches: int, rng: np.random.Generator) -> None:
        self._places = rng.integers(PLACES, size=(matches, 3))

    def observe(self) -> tuple[Array, Array]:
        """Each striker sees where it is from the goalie, who sees both: [matches, 2, PLACES] and flat."""
        seen = np.eye(PLACES, dtype=np.float32)[self._offsets()]
        return seen, seen.reshape(len(seen), -1)

    def move(self, choices: Array) -> None:
        """[matches, 3]: one place back, stay, or one place on."""
        self._places += choices - 1

    def goals(self) -> Array:
        offsets = self._offsets()
        return np.asarray((np.minimum(offsets, PLACES - offsets) > REACH).all(axis=1))

    def _offsets(self) -> Array:
        return (self._places[:, :2] - self._places[:, 2:]) % PLACES


def goal_rate(striker: Act, goalie: Act, matches: int) -> float:
    """Play without a trainer. Each function turns a batch of observations into choices."""
    rings = Rings(matches, np.random.default_rng(0))
    for _ in range(MOVES):
        strikers, goalies = rings.observe()
        rings.move(np.hstack([striker(strikers.reshape(-1, PLACES)).reshape(matches, 2), goalie(goalies)]))
    return float(rings.goals().mean())
