"""Unity's behaviors as squads: decoded records go in, and the actions for their decisions come out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sideline_client.acting.squad import Tick
from sideline_client.games.unity.sensors import Sensor
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED
from sideline_client.protocol.spaces import Array, Space, Spaces

if TYPE_CHECKING:  # a learner reads .demo files with this module, and has no use for gRPC
    from sideline_client.client import Client

# Unity's trainer plays clip(x, -3, 3) / 3 for a sample x, and games are tuned for that much noise.
SPREAD = 3.0
MOST_OUTPUTS = 1 << 20  # continuous actions and choices together. Only a damaged description has more


class ActionSpec(NamedTuple):
    continuous: int
    branches: tuple[int, ...]


class Actions(NamedTuple):
    """For each decision, in order."""

    continuous: Array
    discrete: Array


@dataclass(frozen=True)
class Records:
    """What one behavior's agents sent in one step, as columns. The endings come before the decisions."""

    endings: int
    agents: Array
    interrupted: Array
    """One entry for each ending."""
    rewards: Array
    observations: list[Array]
    forbidden: Array | None
    """[decisions, the branches' choices]. An ending's mask is stale, so it has none."""
    groups: Array
    group_rewards: Array


class Behavior:
    """One behavior and team of a game. Making it declares it to the server."""

    def __init__(
        self,
        client: Client,
        full_name: str,
        sensors: Sequence[Sensor],
        spec: ActionSpec,
        engine: str = "unity",
    ) -> None:
        self.name, team = split_name(full_name)
        self.sensors, self.spec = sensors, spec
        spaces = spaces_of(self.name, sensors, spec)
        names = [sensor.lasting_name for sensor in sensors]
        self.squad = client.declare(
            spaces.observation, spaces.action, self.name, team, engine=engine, sensor_names=names
        )
        self._playing: set[int] = set()

    def forget_episodes(self) -> None:
        """After a reset, which sends no endings. Each agent's next row is a first one, and cuts the last."""
        self._playing.clear()

    def tick(self, records: Records) -> Tick:
        status, rows = self._advance(records)
        masks = None
        if records.forbidden is not None:
            masks = allowed_choices(records.forbidden, self.spec.branches)
            masks = np.pad(masks, ((records.endings, 0), (0, 0)), constant_values=True)[rows]
        grouped = np.count_nonzero(records.groups) or np.count_nonzero(records.group_rewards)
        return Tick(
            agents=records.agents[rows],
            status=status,
            rewards=records.rewards[rows],
            observations=self.squad.spaces.observation.join(column[rows] for column in records.observations),
            masks=masks,
            groups=records.groups[rows] if grouped else None,
            group_rewards=records.group_rewards[rows] if grouped else None,
        )

    def actions(self, batch: Any) -> Actions:
        leaves = self.squad.spaces.action.split(batch)
        none = np.zeros((len(leaves[0]), 0), np.float32)
        discrete = leaves[-1] if self.spec.branches else none
        return Actions(leaves[0] if self.spec.continuous else none, discrete.astype(np.int32))

    def _advance(self, records: Records) -> tuple[list[int], list[int] | slice]:
        """The status of each record that is a row, and which those are.

        Unity marks no first records, and also ends agents that never decided, as when they are disabled.
        """
        agents, status, rows = records.agents.tolist(), [], []
        for row, interrupted in enumerate(records.interrupted.tolist()):
            if agents[row] in self._playing:
                self._playing.remove(agents[row])
                status.append(TRUNCATED if interrupted else TERMINATED)
                rows.append(row)
        deciding = agents[records.endings :]
        status += [RUNNING if agent in self._playing else FIRST for agent in deciding]
        self._playing.update(deciding)
        if len(status) == len(agents):
            return status, slice(None)
        return status, [*rows, *range(records.endings, len(agents))]

    def check_finite(self, records: Records) -> None:
        for sensor, column in zip(self.sensors, records.observations, strict=True):
            if column.dtype.kind == "f" and not (finite := np.isfinite(column)).all():
                row, *place = np.argwhere(~finite)[0].tolist()
                raise SidelineError(
                    f"Behavior {self.name!r}: {sensor} of agent {records.agents[row]} has "
                    f"{column[(row, *place)]} at {place}, but expected finite numbers."
                )


def decide(client: Client, step: Mapping[Behavior, Records]) -> dict[Behavior, Actions]:
    """One step of a game, as one tick. Only the behaviors that have decisions get actions."""
    ticks = {behavior.squad: behavior.tick(records) for behavior, records in step.items()}
    ticks = {squad: tick for squad, tick in ticks.items() if tick.status}
    try:
        batches = client.step(ticks) if ticks else {}
    except SidelineError:
        for behavior, records in step.items():
            behavior.check_finite(records)  # the client does not know the sensors' names
        raise
    return {
        behavior: behavior.actions(batches[behavior.squad])
        for behavior, records in step.items()
        if len(records.agents) > records.endings
    }


def allowed_choices(forbidden: Array, branches: Sequence[int]) -> Array:
    """A release build may forbid a whole branch. Unity's trainer then takes any of its choices, as we do."""
    closed = np.logical_and.reduceat(forbidden, np.cumsum((0, *branches[:-1])), axis=1)
    return ~forbidden | np.repeat(closed, branches, axis=1)


def spaces_of(name: str, sensors: Sequence[Sensor], spec: ActionSpec) -> Spaces:
    outputs = spec.continuous + sum(spec.branches)
    if spec.continuous < 0 or min(spec.branches, default=1) < 1 or outputs > MOST_OUTPUTS:
        raise SidelineError(
            f"Behavior {name!r} has {spec.continuous} continuous actions and the branches "
            f"{list(spec.branches)}, but expected sizes from 1, and at most {MOST_OUTPUTS:,} in all. "
            "Check its Behavior Parameters."
        )
    if not sensors or not outputs:
        raise SidelineError(
            f"Behavior {name!r} has no {'actions' if sensors else 'sensors'}, so it cannot be "
            "trained. Set its Behavior Type to Heuristic Only."
        )
    return Spaces(as_one_space([sensor.space for sensor in sensors]), action_space(spec))


def action_space(spec: ActionSpec) -> Space:
    continuous = Space("box", (spec.continuous,), low=(-1.0,), high=(1.0,), spread=SPREAD)
    discrete = Space("multi_discrete", (len(spec.branches),), sizes=spec.branches)
    return as_one_space([part for part in (continuous, discrete) if part.width])


def split_name(full_name: str) -> tuple[str, int]:
    """The behavior and the team in a name such as `Striker?team=1`."""
    match = re.fullmatch(r"(.*)\?team=(-?\d+)", full_name, re.DOTALL)
    return (match[1], int(match[2])) if match else (full_name, 0)


def as_one_space(parts: Sequence[Space]) -> Space:
    return parts[0] if len(parts) == 1 else Space("tuple", parts=tuple(parts))
