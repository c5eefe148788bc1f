"""Who plays each of a squad's agents: the policy's newest weights, or the snapshot that began its episode."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sideline_client.acting.actor import Actor, Ask, Decision, decide
from sideline_client.acting.memories import Memories
from sideline_client.protocol.rows import FIRST, OUTSIDE, SNAPSHOT, PackedRows, Rows
from sideline_client.protocol.spaces import Array

_NEWEST = 0  # the controller of the policy's own weights, whatever their version


class _Controller(NamedTuple):
    snapshot: Actor | None
    memories: Memories


class _Part(NamedTuple):
    """The rows of a tick that one controller plays."""

    snapshot: Actor | None
    among: Array
    ask: Ask


class Controllers:
    """One squad's. Until it is given a snapshot it keeps no list of agents, and costs nothing."""

    def __init__(self, orphan_ticks: int) -> None:
        self.is_plain = True
        self._orphan_ticks = orphan_ticks
        self._controllers = {_NEWEST: _Controller(None, Memories(orphan_ticks))}
        self._assigned = self._last_number = _NEWEST
        self._has_unlisted = False  # some episodes began before the list did
        self._agents, self._controller_of, self._last_tick = np.empty((3, 0), np.int64)  # sorted by agent

    def __len__(self) -> int:
        """How many agents it holds anything for."""
        return max(len(self._agents), len(self._controllers[_NEWEST].memories))

    def assign(self, snapshot: Actor | None) -> None:
        """For the episodes that start from now on. None stands for the newest weights."""
        if snapshot is None:
            self._assigned = _NEWEST
        elif snapshot is not self._controllers[self._assigned].snapshot:
            self.is_plain = False
            self._assigned = self._last_number = self._last_number + 1
            self._controllers[self._assigned] = _Controller(snapshot, Memories(self._orphan_ticks))
            self._prune()

    def whole(self, rows: PackedRows) -> Ask:
        """The tick of a squad that `is_plain`."""
        self._has_unlisted = True
        return Ask(rows, self._controllers[_NEWEST].memories)

    def split(self, rows: PackedRows) -> list[_Part]:
        if self.is_plain or not rows.size:
            return [_Part(None, np.arange(rows.size), self.whole(rows))]
        controller_of, parts = self._look_up(rows.unpack()), []
        for number in np.unique(controller_of).tolist():
            among, controller = np.flatnonzero(controller_of == number), self._controllers[number]
            own = rows if len(among) == rows.size else rows.take(among)
            parts.append(_Part(controller.snapshot, among, Ask(own, controller.memories)))
        return parts

    def _look_up(self, rows: Rows) -> Array:
        """Each row's controller. The list is left with the episodes that are open after these rows."""
        # One who is met in mid-episode was the newest weights', or else was known only to a lost stream.
        controller_of = np.full(rows.size, _NEWEST if self._has_unlisted else self._assigned)
        stays = self._last_tick >= rows.tick.max() - self._orphan_ticks
        if len(self._agents):
            places = np.minimum(self._agents.searchsorted(rows.agent), len(self._agents) - 1)
            listed = self._agents[places] == rows.agent
            controller_of[listed], stays[places[listed]] = self._controller_of[places[listed]], False
        controller_of[rows.status == FIRST] = self._assigned
        steps = rows.is_step
        entries = np.array([self._agents, self._controller_of, self._last_tick])[:, stays]
        entries = np.hstack([entries, np.array([rows.agent, controller_of, rows.tick])[:, steps]])
        self._agents, self._controller_of, self._last_tick = entries[:, entries[0].argsort()]
        return controller_of

    def _prune(self) -> None:
        """Let go of the snapshots whose episodes have all ended."""
        busy = {_NEWEST, self._assigned, *np.unique(self._controller_of).tolist()}
        self._controllers = {
            number: controller for number, controller in self._controllers.items() if number in busy
        }


def choose_actions(newest: Actor, ticks: Sequence[tuple[PackedRows, Controllers]]) -> list[Decision]:
    """Choose the actions of several squads of one policy, in one run of each model that is playing."""
    whole = [controllers.whole(rows) for rows, controllers in ticks if controllers.is_plain]
    if len(whole) == len(ticks):
        return decide(newest, whole)
    splits = [controllers.split(rows) for rows, controllers in ticks]
    asks: dict[Actor | None, list[Ask]] = defaultdict(list)
    for parts in splits:
        for part in parts:
            asks[part.snapshot].append(part.ask)
    answers = {snapshot: iter(decide(snapshot or newest, own)) for snapshot, own in asks.items()}
    return [_join(parts, [_marked(part, next(answers[part.snapshot])) for part in parts]) for parts in splits]


def _marked(part: _Part, decision: Decision) -> Decision:
    """A snapshot's state is left out: nothing learns from it, and its memory may be of another size."""
    if part.snapshot is None:
        return decision
    chooser = np.where(part.ask.rows.column("chooser") == OUTSIDE, OUTSIDE, SNAPSHOT).astype(np.uint8)
    logged = decision.logged.with_columns(chooser=chooser.tobytes(), has_state=b"", state=b"")
    return Decision(logged, decision.actions)


def _join(parts: list[_Part], decisions: list[Decision]) -> Decision:
    if len(parts) == 1:
        return decisions[0]
    logged = PackedRows.concat([decision.logged for decision in decisions])
    actions = np.concatenate([decision.actions for decision in decisions])
    among = np.concatenate([part.among for part in parts])
    return Decision(logged.take(among.argsort()), actions[among[logged.is_step].argsort()])
