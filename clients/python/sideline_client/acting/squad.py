"""A squad, and the rows that a game hands over for it at each tick."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sideline_client.protocol.checks import check_one_step_each, check_rows
from sideline_client.protocol.columns import Array, as_column, as_flag, shape_of
from sideline_client.protocol.rows import EVALUATE, EXPLORE, OUTSIDE, POLICY, TRAIN, Codec, Rows, filled
from sideline_client.protocol.spaces import Spaces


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


def to_rows(tick: Tick, codec: Codec, clock: int) -> Rows:
    """The tick as checked columns, which share no memory with the game's arrays."""
    spaces, size = codec.spaces, math.prod(shape_of(tick.agents))
    shape = (size,)
    columns: dict[str, Any] = {
        "agent": as_column(tick.agents, np.int64, shape, "agents"),
        "status": as_column(tick.status, np.uint8, shape, "status"),
        "reward": as_column(tick.rewards, np.float32, shape, "rewards"),
        "tick": filled(size, clock),
    }
    if tick.masks is not None:
        columns["mask"] = as_column(tick.masks, np.uint8, (size, sum(spaces.branches)), "masks")
    if tick.training is not True:
        idle = np.where(_flags(tick.explore, size, "explore"), EXPLORE, EVALUATE)
        columns["purpose"] = np.where(_flags(tick.training, size, "training"), TRAIN, idle).astype(np.uint8)
    if tick.groups is not None:
        columns["group"] = as_column(tick.groups, np.int32, shape, "groups")
    if tick.group_rewards is not None:
        columns["group_reward"] = as_column(tick.group_rewards, np.float32, shape, "group_rewards")
    if tick.actions is not None:
        columns["action"] = spaces.action_column(tick.actions, size)
        columns["chooser"] = np.where(_flags(tick.outside, size, "outside"), OUTSIDE, POLICY).astype(np.uint8)
    observations = spaces.observation_columns(tick.observations, size)
    rows = codec.blank(size)._replace(observations=observations, **columns)
    check_rows(rows, spaces, given=columns)
    check_one_step_each(rows)
    return rows


def _flags(value: ArrayLike, size: int, label: str) -> Array:
    if math.prod(shape_of(value)) == 1:  # it stands for all rows
        return np.full(size, as_flag(value, label))
    return as_column(value, np.bool_, (size,), label)
