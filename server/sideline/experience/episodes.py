"""Telling which episode each row belongs to, and what each episode earned."""

from typing import NamedTuple

import numpy as np

from sideline_client.protocol.rows import FIRST, POLICY, RUNNING, SNAPSHOT, TRAIN, Rows
from sideline_client.protocol.spaces import Array

PAUSED_AFTER = 100  # placings of other squads' rows, of which there are at least ten a second

# An open episode. A new row is written the same way, as what it adds to its episode.
ENTRY = np.dtype(
    [
        ("squad", np.int64),
        ("team", np.int32),
        ("agent", np.int64),
        ("status", np.uint8),
        ("tick", np.int64),
        ("heard_at", np.int64),  # by `Episodes.clock`
        ("episode", np.int64),  # they are numbered in the order that they began
        ("cohort", np.int64),  # the same for those that began in one tick of a squad, and in order too
        ("rows", np.int64),
        ("score", np.float64),
        ("whole", np.bool_),  # its first row was seen
        ("training", np.bool_),  # the policy chose one of its steps, for training
        ("evaluation", np.bool_),
        ("opposing", np.bool_),  # a snapshot plays it, in self-play
        ("active", np.bool_),  # it has had a row for training since the last batch
    ],
    align=True,
)
_WHOLE = np.dtype((np.void, ENTRY.itemsize))


def join(*parts: Array) -> Array:
    """Of entries. NumPy would compare their types, and then copy them field by field."""
    return np.concatenate([part.view(_WHOLE) for part in parts]).view(ENTRY)


class Placed(NamedTuple):
    episode: Array  # for each row: a number that no other episode has
    age: Array  # for each row: how many of its episode's rows came before
    finished: Array  # the whole episodes that these rows ended, as entries


class Episodes:
    """The open episodes of one policy. A squad here is any number under which rows follow without a gap."""

    def __init__(self, orphan_ticks: int) -> None:
        self.cut = 0
        self._orphan_ticks = orphan_ticks
        self._open = np.empty(0, ENTRY)
        self.begun = 0  # no episode that begins later has a lower number
        self.clock = 0  # counts the calls of `place`

    @property
    def open(self) -> Array:
        return self._open["episode"]

    @property
    def playing(self) -> Array:
        """The open episodes' entries, but for those of a squad that has paused while others play on."""
        if self.clock - self._open["heard_at"].min(initial=self.clock) < PAUSED_AFTER:
            return self._open
        return self._open[self.clock - _squads_latest(self._open, "heard_at") < PAUSED_AFTER]

    @property
    def active(self) -> int:
        """A paused game's episodes are open too, but must not make the others' batch wait."""
        return int(np.count_nonzero(self._open["active"]))

    def reset_active(self) -> None:
        self._open["active"] = False

    def count(self, squads: list[int]) -> int:
        """How many open episodes these squads have."""
        column = self._open["squad"]  # sorted
        return int((column.searchsorted(squads, "right") - column.searchsorted(squads)).sum())

    def place(self, squad: Array, team: Array, rows: Rows) -> Placed:
        """Take rows in the order that they happened. There must be at least one."""
        known = len(self._open)
        self.clock += 1
        entries = join(self._open, self._entries(squad, team, rows))
        self.begun += rows.size
        # The sort is stable, so each agent's rows keep their order.
        order = np.lexsort((entries["agent"], entries["squad"]))
        entries = entries.take(order)  # for records, several times faster than indexing

        status = entries["status"]
        new_agent = _changes(entries["squad"]) | _changes(entries["agent"])
        begins = new_agent | (status == FIRST) | np.roll(status > FIRST, 1)
        first = np.flatnonzero(begins)
        last = np.append(first[1:], len(entries)) - 1

        episodes = entries.take(last)
        for field in ("rows", "score", "whole", "training", "evaluation", "opposing"):
            episodes[field] = np.add.reduceat(entries[field], first)
        for field in ("episode", "cohort"):
            episodes[field] = entries[field][first]

        belongs = np.cumsum(begins) - 1
        rows_before = np.cumsum(entries["rows"]) - entries["rows"]
        episode, age = np.empty((2, len(entries)), np.int64)
        episode[order] = episodes["episode"][belongs]
        age[order] = rows_before - rows_before[first][belongs]

        ended = episodes["status"] > FIRST
        superseded = ~np.roll(new_agent, -1)[last]  # its agent began another without ending it
        orphaned = _squads_latest(episodes, "tick") - episodes["tick"] > self._orphan_ticks
        still_open = ~ended & ~superseded & ~orphaned
        self.cut += int(np.count_nonzero(~ended & ~still_open))
        self._open = episodes.compress(still_open)
        self._open["status"] = RUNNING
        return Placed(episode[known:], age[known:], episodes.compress(ended & episodes["whole"]))

    def abandon(self, squads: list[int]) -> Array:
        """Cut these squads' open episodes. Returns their entries."""
        gone = np.isin(self._open["squad"], squads)
        cut, self._open = self._open[gone], self._open[~gone]
        self.cut += len(cut)
        return cut

    def _entries(self, squad: Array, team: Array, rows: Rows) -> Array:
        """Each row, as if it began an episode."""
        entries, number = np.zeros(rows.size, ENTRY), self.begun + np.arange(rows.size)
        entries["squad"], entries["team"], entries["agent"] = squad, team, rows.agent
        entries["tick"], entries["heard_at"], entries["episode"] = rows.tick, self.clock, number
        entries["cohort"] = np.maximum.accumulate(number * (_changes(squad) | _changes(rows.tick)))
        entries["status"], entries["rows"], entries["whole"] = rows.status, 1, rows.status == FIRST
        entries["score"] = np.where(rows.status == FIRST, 0, rows.reward + rows.group_reward)
        own, for_training = rows.chooser != SNAPSHOT, rows.purpose == TRAIN
        entries["training"] = for_training & (rows.chooser == POLICY) & rows.is_step
        entries["evaluation"], entries["opposing"] = own & ~for_training, ~own & for_training
        entries["active"] = own & for_training
        return entries


def _squads_latest(episodes: Array, field: str) -> Array:
    """For each of these episodes, which are sorted by squad, the field's highest value in its squad."""
    new_squad = _changes(episodes["squad"])[: len(episodes)]
    return np.maximum.reduceat(episodes[field], np.flatnonzero(new_squad))[np.cumsum(new_squad) - 1]


def _changes(values: Array) -> Array:
    return np.append(True, values[1:] != values[:-1])
