"""A squad, and the rows that a game hands over for it at each tick."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sideline_client.protocol.checks import check_packed
from sideline_client.protocol.columns import Array, as_bytes, as_column, as_flag, size_of
from sideline_client.protocol.rows import (
    EVALUATE,
    EXPLORE,
    OUTSIDE,
    POLICY,
    TRAIN,
    Codec,
    PackedRows,
    repeated,
)
from sideline_client.protocol.spaces import Spaces

_UINT8, _INT32, _INT64, _FLOAT32 = map(np.dtype, ["uint8", "int32", "int64", "float32"])


@dataclass(frozen=True, eq=False)
class Squad:
    """The agents of one behavior and team in a game. `Client.declare` makes one."""

    number: int
    behavior: str
    team: int
    spaces: Spaces


@dataclass(slots=True)
class Tick:
    """A squad's rows at one moment: one for each agent that decides now, or whose episode ends.

    Every array has an entry for each row. An agent that ends and starts again has two rows, in that order.
    """

    agents: ArrayLike
    """Whole numbers that tell the squad's agents apart."""
    status: ArrayLike
    """A `Status` for each row."""
    rewards: ArrayLike
    """Earned since the agent's last row."""
    observations: Any
    """Structured like the observation space, with the rows along the first axis of each array."""
    _: KW_ONLY
    masks: ArrayLike | None = None
    """[rows, the discrete branches' choices end to end]. True allows a choice."""
    training: ArrayLike = True
    """False, for all rows or for some, marks an episode as not for training."""
    explore: ArrayLike = False
    """Whether an episode that is not for training is played with randomness, rather than greedily."""
    groups: ArrayLike | None = None
    """Agents that succeed or fail together share a number other than 0."""
    group_rewards: ArrayLike | None = None
    actions: Any = None
    """Actions that a person or a script chose, structured like the action space."""
    outside: ArrayLike = True
    """Which rows play their entry in `actions`. The policy chooses for the others."""


def to_rows(tick: Tick, codec: Codec, clock: int) -> PackedRows:
    """The tick as checked columns, which share no memory with the game's arrays."""
    spaces, size = codec.spaces, size_of(tick.agents)
    shape = (size,)
    columns = {
        "agent": as_bytes(tick.agents, _INT64, shape, "agents"),
        "status": as_bytes(tick.status, _UINT8, shape, "status"),
        "reward": as_bytes(tick.rewards, _FLOAT32, shape, "rewards"),
        "tick": repeated(clock, size),
    }
    if tick.masks is not None and (
        masks := as_bytes(tick.masks, _UINT8, (size, sum(spaces.branches)), "masks")
    ):
        columns["mask"] = masks
    if tick.training is not True:
        idle = np.where(_flags(tick.explore, size, "explore"), EXPLORE, EVALUATE)
        columns["purpose"] = _codes(_flags(tick.training, size, "training"), TRAIN, idle)
    if tick.groups is not None:
        columns["group"] = as_bytes(tick.groups, _INT32, shape, "groups")
    if tick.group_rewards is not None:
        columns["group_reward"] = as_bytes(tick.group_rewards, _FLOAT32, shape, "group_rewards")
    if tick.actions is not None:
        columns["action"] = spaces.action_column(tick.actions, size).tobytes()
        columns["chooser"] = _codes(_flags(tick.outside, size, "outside"), OUTSIDE, POLICY)
    observations = spaces.observation.split(tick.observations)
    for index, (dtype, sides, label) in enumerate(spaces.observation_formats):
        observations[index] = as_bytes(observations[index], dtype, shape + sides, label)
    rows = PackedRows(codec, size, columns, observations)
    check_packed(rows)
    return rows


def _codes(flags: Array, chosen: int, otherwise: ArrayLike) -> bytes:
    return np.where(flags, chosen, otherwise).astype(np.uint8).tobytes()


def _flags(value: ArrayLike, size: int, label: str) -> Array:
    if size_of(value) == 1:  # it stands for all rows
        return np.full(size, as_flag(value, label))
    return as_column(value, np.bool_, (size,), label)
