"""All that is remembered of a policy's play. Its size does not depend on the length of the run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, with_config

from sideline.experience.segments import Segments
from sideline.findings.progress import Progress, is_settled
from sideline.findings.steps import Saved, Steps, own_steps
from sideline.findings.trial import Trial
from sideline_client.protocol.rows import FIRST, TERMINATED, Rows
from sideline_client.protocol.spaces import Array, Space, Spaces

STRETCH, STRETCHES = 4000, 8  # its steps, and how many are kept
SAMPLED, SAMPLES = 64, 32  # the steps of a batch, and of how many batches
TRIED = 40_000  # steps, after which an action that is still in doubt is tried in one stretch of sixteen
OCTAVES = 128
ENDING = np.dtype([("order", np.int64), ("length", np.int64), ("true", np.bool_), ("reward", np.float32)])


@dataclass
class Range:
    """Of one sensor. Each array's last axes are [low and high, numbers]."""

    ever: Saved
    stretch: Saved
    """The one that is under way."""
    stretches: Saved
    """The run's first, and its latest, `by_number`."""

    @staticmethod
    def of(leaf: Space) -> "Range":
        none = np.array([[np.inf], [-np.inf]], np.float32).repeat(leaf.width, axis=1)
        return Range(none, none, by_number(none, leaf)[None][:0])

    def add(self, column: Array) -> None:
        flat = column.reshape(len(column), -1)
        flat = np.asfortranarray(flat) if flat.shape[1] < 32 else flat  # NumPy is slow along a short axis
        low, high = flat.min(0), flat.max(0)
        self.ever, self.stretch = (
            np.stack([np.minimum(each[0], low), np.maximum(each[1], high)])
            for each in (self.ever, self.stretch)
        )

    def close_stretch(self, leaf: Space) -> None:
        latest = [self.stretches[1:][-STRETCHES + 1 :], by_number(self.stretch, leaf)[None]]
        self.stretches, self.stretch = np.concatenate([self.stretches[:1], *latest]), Range.of(leaf).stretch


def by_number(bounds: Array, leaf: Space) -> Array:
    """A camera's pixels count as one number, and a list's entities share theirs."""
    low, high = bounds.reshape(
        2, -1, 1 if leaf.is_image else leaf.shape[1] if leaf.layout == "entities" else leaf.width
    )
    return np.stack([low.min(0), high.max(0)])


@dataclass
class Rewards:
    """Those that were not 0, by the octave of their size."""

    count: Saved = field(default_factory=lambda: np.zeros(OCTAVES))
    size: Saved = field(default_factory=lambda: np.zeros(OCTAVES))
    """Their sum, without signs."""
    at_endings: Saved = field(default_factory=lambda: np.zeros(OCTAVES))
    last_paid: Saved = field(default_factory=lambda: np.zeros(OCTAVES))
    """The step."""
    lowest: float = math.inf
    highest: float = -math.inf

    def add(self, rewards: Array, ended: Array, step: int) -> None:
        self.lowest, self.highest = (
            min(self.lowest, float(rewards.min())),
            max(self.highest, float(rewards.max())),
        )
        sizes, ended = np.abs(rewards[rewards != 0]), ended[rewards != 0]
        octaves = np.maximum(np.frexp(sizes)[1] + OCTAVES // 2, 0)
        self.count += (count := np.bincount(octaves, minlength=OCTAVES))
        self.size += np.bincount(octaves, sizes, OCTAVES)
        self.at_endings += np.bincount(octaves[ended], minlength=OCTAVES)
        self.last_paid[count > 0] = step


@dataclass
class Endings:
    first: Saved = field(default_factory=lambda: np.empty(0, ENDING))
    """Of the first episodes to begin. The first to end would be the shortest."""
    latest: Saved = field(default_factory=lambda: np.empty(0, ENDING))
    longest: int = 0
    prizes: int = 0
    """True endings that paid."""

    def add(self, segments: Segments, orders_from: int) -> None:
        rows = segments.rows
        index = np.flatnonzero(rows.status > FIRST)
        new = np.empty(len(index), ENDING)
        new["order"], new["length"] = orders_from + segments.episode[index], segments.age[index]
        new["true"], new["reward"] = (
            rows.status[index] == TERMINATED,
            rows.reward[index] + rows.group_reward[index],
        )
        if len(self.first) < 32 or (new["order"] < self.first["order"][-1]).any():
            both = np.concatenate([self.first, new])
            self.first = both[both["order"].argsort()[:32]]
        self.latest = np.concatenate([self.latest, new])[-256:].copy()
        self.longest = max(self.longest, int(new["length"].max(initial=0)))
        self.prizes += int(np.count_nonzero(new["true"] & (new["reward"] > 0)))


@with_config(ConfigDict(ser_json_inf_nan="constants"))
@dataclass
class Evidence:
    progress: Progress
    ranges: list[Range]
    trial: Trial
    rewards: Rewards = field(default_factory=Rewards)
    endings: Endings = field(default_factory=Endings)
    steps: int = 0
    begun: int = 0
    """Episodes."""
    oldest: int = 0
    """The most steps that an episode in the latest batch had had."""
    has_groups: bool = False
    stretch_from: tuple[int, int] = (0, 0)
    """The `steps` and `begun` at its start."""
    resumed_at: int = 0
    tried_at: int = 0
    samples: Annotated[list[Any], Field(exclude=True)] = field(default_factory=list)
    untried: Annotated[list[Any], Field(exclude=True)] = field(default_factory=list)

    @staticmethod
    def of(spaces: Spaces, progress: Progress) -> "Evidence":
        return Evidence(progress, list(map(Range.of, spaces.observation.leaves)), Trial.of(spaces))

    def resume(self) -> None:
        """A new learner counts and numbers its episodes from 0."""
        self.resumed_at, self.progress.counted = self.steps, 0

    def add(
        self, segments: Segments, line: Mapping[str, Any], returns: Sequence[float], spaces: Spaces
    ) -> None:
        """New steps, the latest iteration's metrics, and the returns that make its score."""
        rows, index = segments.rows, own_steps(segments)
        self.progress.add(line, returns, _is_settled(rows, index, spaces))
        if not len(index):
            return
        self.steps += len(index)
        self.begun += int(np.count_nonzero(segments.age[index] == 0))
        self.oldest = int(segments.age.max())
        self.has_groups = self.has_groups or bool(rows.group.any())
        self.rewards.add(
            (rows.reward + rows.group_reward)[index + 1], rows.status[index + 1] > FIRST, self.steps
        )
        self.endings.add(segments, orders_from=self.resumed_at << 20)
        self.add_ranges(rows, index, spaces)
        random = np.random.default_rng(self.steps)
        sample = Steps.of(segments, index[random.integers(len(index), size=min(SAMPLED, len(index)))])
        self.samples = [*self.samples, sample][-SAMPLES:]
        if self.steps >= self.tried_at + (15 * STRETCH if self.trial.steps > TRIED else 0):
            self._try_actions(segments, index, spaces)

    def add_ranges(self, rows: Rows, index: Array, spaces: Spaces) -> None:
        # A stretch holds several starts, or a timer that each episode resets would seem to grow.
        closes = self.steps >= self.stretch_from[0] + STRETCH and self.begun >= self.stretch_from[1] + 5
        for own, leaf, column in zip(self.ranges, spaces.observation.leaves, rows.observations, strict=True):
            # An ending's observation may be anything, but to leave it out of a wide sensor costs a copy.
            own.add(column if leaf.width > 1024 else column.take(index, axis=0))
            if closes:
                own.close_stretch(leaf)
        if closes:
            self.stretch_from = self.steps, self.begun

    def _try_actions(self, segments: Segments, index: Array, spaces: Spaces) -> None:
        if not self.trial.in_doubt:
            self.tried_at = 1 << 62
            return
        self.untried.append(Steps.of(segments, index[: 5 * STRETCH]))
        if sum(len(part.age) for part in self.untried) >= STRETCH:
            self.trial.add(Steps.concat(self.untried), spaces)
            self.untried, self.tried_at = [], self.steps


def _is_settled(rows: Rows, index: Array, spaces: Spaces) -> bool:
    """A forced move says nothing, and noise does nothing for a number that is far beyond its bounds."""
    if not spaces.continuous:
        index = index[np.einsum("ij->i", rows.mask, dtype=int)[index] > len(spaces.branches)]
    if not len(index):
        return False
    leaf = spaces.action
    is_bounded = leaf.kind == "box" and bool(leaf.low and leaf.high) and max(leaf.high) - min(leaf.low) <= 1e6
    is_pinned = is_bounded and np.mean(np.abs(rows.action[index]) > leaf.spread) > 0.97
    return bool(is_pinned or is_settled(-float(rows.logp[index].mean()), spaces))
