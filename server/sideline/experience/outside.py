"""Picking out of the stream what a person or a script has played."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sideline.experience.segments import Segments
from sideline_client.protocol.rows import OUTSIDE, Rows
from sideline_client.protocol.spaces import Array

BACKLOG_PARTS, BACKLOG_BYTES = 600, 64 << 20  # a part for each digest, so about half a minute


class Shown(NamedTuple):
    """Rows in the order that they happened. The outside steps among them are what is being shown."""

    rows: Rows
    episode: Array
    age: Array

    @property
    def steps(self) -> int:
        return int(np.count_nonzero(_is_shown(self.rows)))

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in (*self.rows[:-1], *self.rows.observations))

    def take(self, index: Array) -> "Shown":
        return Shown(self.rows.take(index), self.episode[index], self.age[index])

    def segments(self) -> Segments:
        """Every outside step that has an outcome is one to learn from."""
        rows, episode, age = self.take(np.lexsort((self.age, self.episode)))
        begins = Segments(rows, episode, age, _is_shown(rows)).begins
        return Segments(rows, episode, age, _is_shown(rows) & ~np.roll(begins, -1))

    @staticmethod
    def concat(parts: Sequence["Shown"]) -> "Shown":
        rows, episodes, ages = zip(*parts, strict=True)
        return Shown(Rows.concat(rows), np.concatenate(episodes), np.concatenate(ages))


class Watcher(Protocol):
    def watch(self, shown: Shown | None, open_episodes: Array) -> None:
        """Called at every digest, with what is new if anything is."""

    def close(self) -> None: ...


class OutsideFilter:
    """Passes on each outside step with its outcome, and with the steps that led up to it.

    Someone who takes over an agent acts on what they have watched, so a memory must be shown that too.
    """

    def __init__(self) -> None:
        self._taken_over = np.empty(0, np.int64)  # the episodes whose latest row is an outside step
        self._backlog: deque[Shown] = deque()
        self._backlog_bytes = 0

    def sift(self, new: Shown, open_episodes: Array) -> Shown | None:
        shown = _is_shown(new.rows)
        wanted, parts = np.union1d(self._taken_over, new.episode[shown]), []
        if len(starting := np.setdiff1d(new.episode[shown & (new.age > 0)], self._taken_over)):
            parts = self._recall(starting)
        if (among := np.isin(new.episode, wanted)).any():
            parts.append(new.take(among))
            episodes, last = np.unique(parts[-1].episode[::-1], return_index=True)
            wanted = np.setdiff1d(wanted, episodes[~shown[among][::-1][last]])
            new = new.take(~among)
        self._taken_over = np.intersect1d(wanted, open_episodes)
        if new.rows.size:
            self._backlog.append(new)
            self._backlog_bytes += new.nbytes
        while len(self._backlog) > BACKLOG_PARTS or self._backlog_bytes > BACKLOG_BYTES:
            self._backlog_bytes -= self._backlog.popleft().nbytes
        return Shown.concat(parts) if parts else None

    def _recall(self, episodes: Array) -> list[Shown]:
        """Take these episodes' rows out of the backlog."""
        found = []
        for place, part in enumerate(list(self._backlog)):
            if (among := np.isin(part.episode, episodes)).any():
                found.append(part.take(among))
                self._backlog[place] = part.take(~among)
                self._backlog_bytes -= found[-1].nbytes
        return found


def _is_shown(rows: Rows) -> Array:
    return rows.is_step & (rows.chooser == OUTSIDE)
