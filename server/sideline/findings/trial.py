"""Whether each action has any effect. A policy's randomness makes its play a randomised trial.

What the observation predicts is taken out of the action and out of what follows, and the two remainders are
correlated: the generalised covariance measure of Shah and Peters (2020). An effect may be late, or go one way
in some states and the other way in others, so there is a test for each delay and each direction of the state.
"""

from dataclasses import dataclass, field

import numpy as np

from sideline.findings.steps import Saved, Steps, standardized, unexplained
from sideline_client.protocol.spaces import Array, Spaces

DIRECTIONS, BENDS = 24, 64  # to which an observation is projected; and the features that are made of those
DELAYS = np.array([0, 1, 2, 4, 8, 16, 64])  # what follows is summed between each two
MOST_COLUMNS = 128  # an action with more numbers and choices is not tried
# In standard errors: how high the highest of thousands of tests gets by chance, and what leaves no doubt.
CHANCE, SHOWN = 4.5, 7.0
LEAP = 5  # standard deviations


@dataclass
class Tally:
    """For one number of the action. The arrays are [its columns and their probes, delays and targets]."""

    sums: Saved = field(default_factory=lambda: np.zeros((1, 1)))
    squares: Saved = field(default_factory=lambda: np.zeros((1, 1)))
    variety: float = 0.0
    """How much of it was left to chance: a coin that is tossed adds a half."""

    @property
    def effect(self) -> float:
        return float(np.max(np.abs(self.sums) / np.sqrt(self.squares + 1e-30)))


@dataclass
class Trial:
    tallies: list[Tally]
    steps: int = 0
    reward_variance: float = 0.0
    reward_unexplained: float = 0.0
    """By what the agent does, and all that it sees before the step and after it."""
    leaps: int = 0
    """Steps whose reward was far from what all that accounts for."""

    @staticmethod
    def of(spaces: Spaces) -> "Trial":
        fits = 2 * spaces.continuous + sum(spaces.branches) <= MOST_COLUMNS
        return Trial([Tally() for _ in range(spaces.action.width * fits)])

    @property
    def in_doubt(self) -> list[int]:
        return [number for number, tally in enumerate(self.tallies) if tally.effect < SHOWN]

    def add(self, steps: Steps, spaces: Spaces) -> None:
        order = np.lexsort((steps.age, steps.episode))
        steps = Steps(*(column.take(order, axis=0) for column in steps))
        random = np.random.default_rng(0)  # the same directions each time, so that the sums add up
        state, change = _directions(steps, spaces, random)
        bends = state @ random.normal(0, state.shape[1] ** -0.5, (state.shape[1], BENDS)).astype(np.float32)
        bends = np.tanh(bends + random.normal(0, 0.7, BENDS).astype(np.float32))
        probes = np.column_stack([np.ones(len(state), np.float32), state])
        features = np.column_stack([probes, bends, standardized(steps.mask)])

        stir = np.log1p(np.abs(change).sum(1))  # whether anything moved at all
        targets = standardized(np.column_stack([steps.reward, steps.ended, stir, change]))
        surprises = unexplained(features, targets)
        columns = _action_columns(steps.action, spaces)
        left = unexplained(np.hstack([surprises[:, 1:], standardized(np.hstack(columns))]), surprises[:, :1])
        self.reward_variance += float(steps.reward.var(dtype=np.float64))
        self.reward_unexplained += float(steps.reward.var(dtype=np.float64) * left.var())
        self.leaps += int(np.count_nonzero(np.abs(left) > LEAP * left.std() + 0.5))
        following = _following(surprises, steps)
        for number in self.in_doubt:
            tally, chance = self.tallies[number], unexplained(features, columns[number])
            probed = (chance[:, :, None] * probes[:, None]).reshape(len(chance), -1)
            tally.sums = tally.sums + probed.T @ following
            tally.squares = tally.squares + np.square(probed).T @ np.square(following)
            tally.variety += float(np.square(chance).sum())
            if tally.effect >= SHOWN:  # which is all that must be kept of it
                tally.sums, tally.squares = np.full((1, 1), tally.effect), np.ones((1, 1))
        self.steps += len(state)


def _directions(steps: Steps, spaces: Spaces, random: np.random.Generator) -> tuple[Array, Array]:
    """Each step's state, and its change, as [N, at most DIRECTIONS]. Every sensor has the same weight."""
    parts = steps.by_sensor(spaces)
    for index, leaf in enumerate(spaces.observation.leaves):
        if leaf.sizes:  # the order of choices means nothing
            parts[index] = np.cos(parts[index] @ random.normal(size=(parts[index].shape[2], 12)) + 1)
    before, after = np.concatenate(parts, axis=2)
    state = standardized(before).clip(-5, 5)
    change = np.where(steps.ended[:, None], 0, after - before)  # a game may have reset by then
    usual = np.median(np.abs(change[:500]), axis=0)
    most = np.where(usual > 0, 10 * usual, np.inf)  # or a rare leap would drown the steps
    change = standardized(change.clip(-most, most))
    if state.shape[1] <= DIRECTIONS:
        return state, change
    widths = [part.shape[2] for part in parts]
    projection = random.normal(size=(DIRECTIONS, sum(widths))) / np.sqrt(np.repeat(widths, widths))
    projection = projection.T.astype(np.float32)
    return standardized(state @ projection), standardized(change @ projection)


def _following(surprises: Array, steps: Steps) -> Array:
    """For each step, the sum of its episode's surprises between each two DELAYS."""
    count = len(surprises)
    ends = np.append(np.flatnonzero((np.diff(steps.episode) != 0) | (np.diff(steps.age) != 1)) + 1, count)
    reach = np.minimum(np.arange(count)[:, None] + DELAYS, np.repeat(ends, np.diff(ends, prepend=0))[:, None])
    totals = np.concatenate([np.zeros_like(surprises[:1]), surprises.cumsum(0)])
    return np.diff(totals[reach], axis=1).reshape(count, -1)


def _action_columns(action: Array, spaces: Spaces) -> list[Array]:
    """For each of the action's numbers: whether each choice was made, or its value and its size."""
    values, columns = iter(action.T), []
    for leaf in spaces.action.leaves:
        for place in range(leaf.width):
            value = next(values)[:, None]
            if leaf.kind == "box":
                value = value.clip(-leaf.spread, leaf.spread)
                columns.append(np.hstack([value, np.abs(value)]))
            else:
                start, size = (each[place] for each in leaf.choices)
                columns.append((value == start + np.arange(size)).astype(np.float32))
    return columns
