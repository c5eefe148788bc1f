"""Regrouping rows into segments: unbroken stretches of one agent's episode."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sideline_client.protocol.rows import TRUNCATED_UNSEEN, Rows
from sideline_client.protocol.spaces import Array


@dataclass(frozen=True)
class BatchSpec:
    """What an algorithm and its model need of the rows."""

    batch_size: int
    horizon: int = 1
    """Steps to wait for from each open episode, so that a crowd still gives segments of a useful length."""
    max_lag: int | None = None
    """Steps that were chosen more versions ago than this are dropped, unless their game was paced."""
    outside: bool = False
    """Whether it can learn from actions that the policy did not choose."""
    state_interval: int = 0
    """If set, the model can be unrolled only from a logged state, and for this many steps."""
    lookback: int = 0
    """How many of a step's earlier rows the model needs."""
    own: bool = True
    """Whether it learns from the actions that the policy chose."""
    groups: bool = False
    """Whether a step needs its group's rows beside it. `group` then tells apart the groups of all squads."""


@dataclass(frozen=True)
class Segments:
    """Rows, sorted so that each segment's rows are together and in order.

    Where `learn` is set the row is a step to learn from, and the next row holds its outcome. The other rows
    are outcomes or context, and may also have been in an earlier batch, or be in a later one.
    """

    rows: Rows
    episode: Array
    age: Array
    learn: Array

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(self.learn))

    @property
    def begins(self) -> Array:
        """Which rows begin a segment."""
        return _begins(self.episode, self.age)

    @staticmethod
    def concat(parts: Sequence[Segments]) -> Segments:
        labels = zip(*((part.episode, part.age, part.learn) for part in parts), strict=True)
        return Segments(Rows.concat([part.rows for part in parts]), *map(np.concatenate, labels))


class Regrouped(NamedTuple):
    """Indices into the rows that were given. Each step that was due is learned, waits, or is lost."""

    batch: Array
    learn: Array  # a flag for each of `batch`
    kept: Array  # rows that a later batch will need
    waits: Array  # a flag for each of `kept`: the step is still due


def regroup(
    episode: Array,
    age: Array,
    status: Array,
    has_state: Array,
    due: Array,
    open_episodes: Array,
    batch_spec: BatchSpec,
) -> Regrouped:
    """Split rows, given in order of arrival, into a batch and what must be kept for the next.

    `due` marks the steps that are yet to be learned from. A step whose outcome will never be known is lost,
    and the step before it bootstraps from its observation.
    """
    order = np.argsort(episode, kind="stable")
    episode, age, status, due = episode[order], age[order], status[order], due[order]
    index = np.arange(len(order))
    begins = _begins(episode, age)
    first = np.flatnonzero(begins)
    last = np.append(first[1:], len(order)) - 1
    segment = np.cumsum(begins) - 1

    # A row's anchor is the nearest row, itself included, from which the model can be unrolled to it.
    anchor = index
    if batch_spec.state_interval:
        anchor = np.maximum.accumulate(np.where(has_state[order] != 0, index, -1))
    reachable = (anchor >= first[segment]) & (index - anchor < max(batch_spec.state_interval, 1))

    grows = np.isin(episode[last], open_episodes) & np.append(episode[first[1:]] != episode[last[:-1]], True)
    hold_from = np.where(grows, np.where(reachable[last], anchor[last], last), last + 1)[segment]
    waits = index >= hold_from
    has_outcome = np.append(~begins[1:] & (status[1:] != TRUNCATED_UNSEEN), False)
    learn = due & ~waits & reachable & has_outcome

    batch = np.logical_or.reduceat(learn, first)[segment] & (index <= hold_from)
    kept = grows[segment] & (index >= hold_from - batch_spec.lookback)
    return Regrouped(order[batch], learn[batch], order[kept], (due & waits)[kept])


def needed_for(steps: Array, episode: Array, batch_spec: BatchSpec) -> Array:
    """Flags these steps, their outcomes and what the model must see before them, and a few rows to spare."""
    order = np.argsort(episode, kind="stable")
    index, before = np.arange(len(order)), np.append(0, np.cumsum(steps[order]))
    ahead = np.minimum(index + 1 + batch_spec.state_interval + batch_spec.lookback, len(order))
    needed = np.empty_like(steps)
    needed[order] = before[ahead] > before[np.maximum(index - 1, 0)]
    return needed


def _begins(episode: Array, age: Array) -> Array:
    return np.append(True, (episode[1:] != episode[:-1]) | (age[1:] != age[:-1] + 1))
