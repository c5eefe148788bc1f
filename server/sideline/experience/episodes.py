"""Telling which episode each row belongs to, and what each episode earned."""

from typing import NamedTuple

import numpy as np

from sideline_client.protocol.rows import FIRST, POLICY, RUNNING, SNAPSHOT, TRAIN, Rows
from sideline_client.protocol.spaces import Array

# An open episode. A new row is written the same way, as what it adds to its episode.
_ENTRY = np.dtype(
    [
        ("squad", np.int64),
        ("agent", np.int64),
        ("status", np.uint8),
        ("tick", np.int64),
        ("episode", np.int64),
        ("rows", np.int64),
        ("score", np.float64),
        ("whole", np.bool_),  # its first row was seen
        ("training", np.bool_),  # the policy chose one of its steps, for training
        ("evaluation", np.bool_),
        ("lively", np.bool_),  # it has had a row for training since the last batch
    ]
)


class Placed(NamedTuple):
    episode: Array  # for each row: a number that no other episode has
    age: Array  # for each row: how many of its episode's rows came before
    finished: Array  # the whole episodes that these rows ended, in order, with the fields of `_ENTRY`


class Episodes:
    """The open episodes of one policy. A squad here is any number under which rows follow without a gap."""

    def __init__(self, orphan_ticks: int) -> None:
        self.cut = 0
        self._orphan_ticks = orphan_ticks
        self._open = np.empty(0, _ENTRY)
        self.begun = 0  # no episode that begins later has a lower number

    @property
    def open(self) -> Array:
        return self._open["episode"]

    @property
    def lively(self) -> int:
        """A paused game's episodes are open too, but must not make the others' batch wait."""
        return int(np.count_nonzero(self._open["lively"]))

    def rest(self) -> None:
        self._open["lively"] = False

    def count(self, squads: list[int]) -> int:
        """How many open episodes these squads have."""
        column = self._open["squad"]  # sorted
        return int((column.searchsorted(squads, "right") - column.searchsorted(squads)).sum())

    def place(self, squad: Array, rows: Rows) -> Placed:
        """Take rows in the order that they happened. There must be at least one."""
        known = len(self._open)
        entries = _after(self._open, squad, rows)
        # The sort is stable, so each agent's rows keep their order.
        order = np.lexsort((entries["agent"], entries["squad"]))
        entries = entries.take(order)  # for records, several times faster than indexing

        status = entries["status"]
        new_agent = _changes(entries["squad"]) | _changes(entries["agent"])
        begins = new_agent | (status == FIRST) | np.roll(status > FIRST, 1)
        first = np.flatnonzero(begins)
        last = np.append(first[1:], len(entries)) - 1

        episodes = entries.take(last)
        for field in ("rows", "score", "whole", "training", "evaluation"):
            episodes[field] = np.add.reduceat(entries[field], first)
        fresh = self.begun + np.arange(len(first))
        self.begun += len(first)
        episodes["episode"] = np.where(order[first] < known, entries["episode"][first], fresh)

        belongs = np.cumsum(begins) - 1
        rows_before = np.cumsum(entries["rows"]) - entries["rows"]
        episode, age = np.empty((2, len(entries)), np.int64)
        episode[order] = episodes["episode"][belongs]
        age[order] = rows_before - rows_before[first][belongs]

        ended = episodes["status"] > FIRST
        superseded = ~np.roll(new_agent, -1)[last]  # its agent began another without ending it
        still_open = ~ended & ~superseded & ~self._orphaned(episodes)
        self.cut += int(np.count_nonzero(~ended & ~still_open))
        self._open = episodes[still_open]
        self._open["status"] = RUNNING
        finished = np.flatnonzero(ended & episodes["whole"])
        return Placed(episode[known:], age[known:], episodes[finished[np.argsort(order[last][finished])]])

    def abandon(self, squads: list[int]) -> None:
        """Cut these squads' open episodes."""
        gone = np.isin(self._open["squad"], squads)
        self.cut += int(np.count_nonzero(gone))
        self._open = self._open[~gone]

    def _orphaned(self, episodes: Array) -> Array:
        new_squad = _changes(episodes["squad"])
        now = np.maximum.reduceat(episodes["tick"], np.flatnonzero(new_squad))[np.cumsum(new_squad) - 1]
        return now - episodes["tick"] > self._orphan_ticks


def _after(earlier: Array, squad: Array, rows: Rows) -> Array:
    """Those entries, and then one for each row."""
    joined = np.zeros(len(earlier) + rows.size, _ENTRY)
    joined[: len(earlier)], entries = earlier, joined[len(earlier) :]
    entries["squad"], entries["agent"], entries["tick"] = squad, rows.agent, rows.tick
    entries["status"], entries["rows"], entries["whole"] = rows.status, 1, rows.status == FIRST
    entries["score"] = np.where(rows.status == FIRST, 0, rows.reward + rows.group_reward)
    entries["training"] = (rows.purpose == TRAIN) & (rows.chooser == POLICY) & rows.is_step
    own = rows.chooser != SNAPSHOT
    entries["evaluation"], entries["lively"] = own & (rows.purpose != TRAIN), own & (rows.purpose == TRAIN)
    return joined


def _changes(values: Array) -> Array:
    return np.append(True, values[1:] != values[:-1])
