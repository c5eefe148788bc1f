"""Rows, the one format of experience, and their encoding as a block."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Spaces

# Plain integers, because NumPy compares an array with an enum member several times more slowly.
RUNNING, FIRST, TERMINATED, TRUNCATED, TRUNCATED_UNSEEN = range(5)
TRAIN, EVALUATE, EXPLORE = range(3)
POLICY, SNAPSHOT, OUTSIDE = range(3)
_STRIDES = attrgetter("strides")


class Status(IntEnum):
    """Where a row stands in its agent's episode."""

    RUNNING = RUNNING
    FIRST = FIRST
    TERMINATED = TERMINATED
    TRUNCATED = TRUNCATED
    TRUNCATED_UNSEEN = TRUNCATED_UNSEEN


class Rows(NamedTuple):
    """Columns of equal length, as in the contract's `Block`. Treat them as read-only.

    Unlike the block's, `state` has an entry for every row. It means something only where `has_state` is set.
    """

    agent: Array
    status: Array
    reward: Array
    mask: Array
    purpose: Array
    tick: Array
    group: Array
    group_reward: Array
    chooser: Array
    action: Array
    logp: Array
    version: Array
    has_state: Array
    state: Array
    observations: tuple[Array, ...]

    @property
    def size(self) -> int:
        return len(self.agent)

    @property
    def is_step(self) -> Array:
        """Which rows take an action."""
        return self.status <= FIRST

    @property
    def steps(self) -> int:
        """How many rows take an action. Counting bytes costs a fraction of what NumPy does for a few."""
        status = self.status.tobytes()
        return status.count(RUNNING) + status.count(FIRST)

    @property
    def training_steps(self) -> int:
        """What these rows cost in credit."""
        if is_blank(self.purpose) and is_blank(self.chooser):
            return self.steps
        return int(np.count_nonzero(self.is_step & (self.purpose == TRAIN) & (self.chooser != SNAPSHOT)))

    def given(self) -> dict[str, Array]:
        """The columns that were not left out. The observations are not among them."""
        return {self._fields[i]: column for i, column in enumerate(self[:-1]) if column.strides[0]}

    def take(self, index: Array | slice) -> Rows:
        columns = [column[index] for column in self[:-1]]
        return Rows._make([*columns, tuple(column[index] for column in self.observations)])

    @staticmethod
    def concat(parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        *columns, observations = zip(*parts, strict=True)
        joined = tuple(map(np.concatenate, zip(*observations, strict=True)))
        return Rows._make([*map(_join, columns), joined])


def is_blank(column: Array) -> bool:
    """True for a column that was left out. It is a cheap way to skip work, and says nothing if False."""
    return not column.strides[0]


def _join(parts: Sequence[Array]) -> Array:
    """A column that was left out stays so, and costs neither a copy nor bytes on the wire."""
    if len(parts[0]) and not any(strides[0] for strides in set(map(_STRIDES, parts))):
        return np.broadcast_to(parts[0][0], (sum(map(len, parts)), *parts[0].shape[1:]))
    return np.concatenate(parts)


def filled(size: int, value: int) -> Array:
    """An int64 column, in a third of the time that np.full takes."""
    column = np.empty(size, np.int64)
    column.fill(value)
    return column


class Codec:
    """Turns one policy's rows into blocks and back. `state_size` is that of the logged state."""

    def __init__(self, spaces: Spaces, state_size: int = 0) -> None:
        self.spaces = spaces
        self.state_size = state_size
        self._columns: dict[str, tuple[Any, tuple[int, ...]]] = {
            "agent": (np.int64, ()),
            "status": (np.uint8, ()),
            "reward": (np.float32, ()),
            "mask": (np.uint8, (sum(spaces.branches),)),
            "purpose": (np.uint8, ()),
            "tick": (np.int64, ()),
            "group": (np.int32, ()),
            "group_reward": (np.float32, ()),
            "chooser": (np.uint8, ()),
            "action": (np.float32, (spaces.action.width,)),
            "logp": (np.float32, ()),
            "version": (np.int64, ()),
            "has_state": (np.uint8, ()),
            "state": (np.float32, (state_size,)),
        }
        self._sent_whole = [name for name in self._columns if name != "state"]
        observations = [(dtype, shape) for dtype, shape, _ in spaces.observation_formats]
        self.row_bytes = sum(_bytes(*column) for column in [*self._columns.values(), *observations])
        self.blank = lru_cache(maxsize=64)(self._blank)

    def _blank(self, size: int) -> Rows:
        """Rows with no observations, and the default in every other column. They take no memory."""
        columns = [
            np.broadcast_to(np.array(name == "mask", dtype), (size, *shape))
            for name, (dtype, shape) in self._columns.items()
        ]
        return Rows._make([*columns, ()])

    def encode(self, rows: Rows, block: pb.Block) -> None:
        """Fill the block's columns."""
        for name, column in rows.given().items():
            if name != "state":
                setattr(block, name, column.tobytes())
        if self.state_size:
            block.state = rows.state[rows.has_state != 0].tobytes()
        block.observations.extend([column.tobytes() for column in rows.observations])

    def decode(self, block: pb.Block) -> Rows:
        """The block's rows, with every size checked. `checks.check_rows` checks the values."""
        size = len(block.agent) // 8
        formats, given = self.spaces.observation_formats, block.observations
        if len(given) != len(formats):
            raise SidelineError(f"Got {len(given)} observation columns, but expected {len(formats)}.")
        observations = tuple(
            [_read(given[i], dtype, (size, *shape), label) for i, (dtype, shape, label) in enumerate(formats)]
        )
        columns = {}
        for name in self._sent_whole:
            if data := getattr(block, name):
                dtype, shape = self._columns[name]
                columns[name] = _read(data, dtype, (size, *shape), name)
        if "tick" not in columns:
            columns["tick"] = filled(size, block.sequence % 2**63)
        if block.state or "has_state" in columns:
            logged = np.flatnonzero(columns.get("has_state", ()))
            columns["state"] = np.zeros((size, self.state_size), np.float32)
            columns["state"][logged] = _read(block.state, np.float32, (len(logged), self.state_size), "state")
        return self.blank(size)._replace(observations=observations, **columns)


def _bytes(dtype: Any, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize


def _read(data: bytes, dtype: Any, shape: tuple[int, ...], label: str) -> Array:
    try:
        return np.frombuffer(data, dtype).reshape(shape)
    except ValueError:
        raise SidelineError(
            f"Got {len(data)} bytes of {label}, but expected {_bytes(dtype, shape)}: "
            f"{np.dtype(dtype).name} with shape {list(shape)}."
        ) from None
