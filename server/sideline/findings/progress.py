"""How a policy's score has moved, from its lines of metrics. It is all the evidence that an old run has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sideline_client.protocol.spaces import Spaces

APART, RECENT = 2000, 4  # the steps between the points that are kept, and how many are


@dataclass
class Point:
    steps: int
    mean: float
    length: float
    count: int
    spread: float
    highest: float

    def above(self, other: "Point") -> float:
        """In standard errors."""
        error = math.sqrt(self.spread**2 / self.count + other.spread**2 / other.count)
        return (self.mean - other.mean) / (error + 1e-6 * abs(self.mean) + 1e-30)


@dataclass
class Progress:
    window: int
    from_scratch: bool
    """Whether `start` is the play of an untrained policy."""
    began: int = 0
    """The step from which it has watched."""
    steps: int = 0
    start: Point | None = None
    best: Point | None = None
    worst: Point | None = None
    before_best: Point | None = None
    """The worst until then."""
    recent: list[Point] = field(default_factory=list)
    lowest: float = math.inf
    highest: float = -math.inf
    """Of any episode's return."""
    episodes: int = 0
    ended_at: int = 0
    """The step by which an episode last ended."""
    explored_at: int = 0
    """The step at which its play was last random."""
    game: dict[str, str] = field(default_factory=dict)
    fair_from: int = 0
    """The episode from which the score is of the game as it is."""
    counted: int = 0
    """The metrics' `episodes`, which starts again at each resume."""

    @property
    def has_lessons(self) -> bool:
        return any(key.startswith("lesson/") for key in self.game)

    @property
    def is_flat(self) -> bool:
        """Whether every episode has returned the same."""
        return 0 <= self.highest - self.lowest <= 1e-5 * abs(self.highest)

    @property
    def score(self) -> float | None:
        return max((point.mean for point in self.recent[-2:]), default=None)

    def add(
        self, line: Mapping[str, Any], returns: Sequence[float], is_settled: bool, spread: float = 0
    ) -> None:
        """With no `returns`, their `spread` stands in."""
        self.steps, ended = line["env_steps"], line["episodes"] - self.counted
        self.episodes += ended if ended >= 0 else line["episodes"]
        self.counted = line["episodes"]
        self.ended_at = self.steps if ended and self.counted else self.ended_at
        self.explored_at = self.explored_at if is_settled else self.steps
        self.play({key: str(value) for key, value in line.items() if key.startswith("lesson/")})
        mean, length = line["episode_return_mean"], line["episode_length_mean"]
        if mean is None or length is None or self.episodes < max(self.fair_from, 1):
            return
        if self.start and self.start.count >= 8 and self.steps - self.recent[-1].steps < APART:
            return
        values = np.array(returns or [mean])
        count = len(returns) or min(self.episodes, self.window)
        self._keep(Point(self.steps, mean, length, count, spread or float(values.std()), float(values.max())))
        self.lowest, self.highest = (
            min(self.lowest, float(values.min())),
            max(self.highest, float(values.max())),
        )

    def play(self, game: dict[str, str]) -> None:
        """Takes lessons or parameters. Returns from before a change in them say nothing of those after it."""
        is_same, self.game = self.game.items() >= game.items(), self.game | game
        if is_same or not self.start:
            return
        self.start = self.best = self.worst = self.before_best = None
        self.recent, self.lowest, self.highest = [], math.inf, -math.inf
        self.from_scratch, self.fair_from = False, self.episodes + 3 * self.window

    def _keep(self, point: Point) -> None:
        if not (self.start and self.best and self.worst) or self.start.count < 8:
            self.start = self.best = self.worst = self.before_best = point
        elif point.mean > self.best.mean:
            self.best, self.before_best = point, self.worst
        elif point.mean < self.worst.mean:
            self.worst = point
        self.recent = [*self.recent, point][-RECENT:]


def is_settled(entropy: float, spaces: Spaces) -> bool:
    """Whether each branch has a choice of 98%, and each number a deviation of a twentieth of its range."""
    return entropy < 0.1 * len(spaces.branches) - 1.5 * spaces.continuous
