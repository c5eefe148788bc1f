"""Rows, the one format of experience, and their encoding as a block."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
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
_STEP_CODES = bytes([RUNNING, FIRST])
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
        return int(np.count_nonzero(self.is_step))

    @property
    def training_steps(self) -> int:
        """What these rows cost in credit."""
        return _for_training(self.status, self.purpose, self.chooser)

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


def _for_training(status: Array, purpose: Array, chooser: Array) -> int:
    return int(np.count_nonzero((status <= FIRST) & (purpose == TRAIN) & (chooser != SNAPSHOT)))


def _join(parts: Sequence[Array]) -> Array:
    """A column that was left out stays so, and costs neither a copy nor bytes on the wire."""
    if len(parts[0]) and not any(strides[0] for strides in set(map(_STRIDES, parts))):
        return np.broadcast_to(parts[0][0], (sum(map(len, parts)), *parts[0].shape[1:]))
    return np.concatenate(parts)


@dataclass(slots=True)
class PackedRows:
    """Rows as they travel: each column is bytes, as in a `Block`, and may be left out. They are read-only.

    From a game's tick to the learner, rows stay packed. For the few of one tick, a call on bytes costs a
    fraction of one to NumPy, and a column that is left out costs nothing.
    """

    codec: Codec
    size: int
    columns: dict[str, bytes]
    observations: Sequence[bytes]

    @property
    def is_step(self) -> Array:
        return self.column("status") <= FIRST

    @property
    def steps(self) -> int:
        return self.size - len(self.columns.get("status", b"").translate(None, _STEP_CODES))

    @property
    def training_steps(self) -> int:
        if "purpose" in self.columns or "chooser" in self.columns:
            return _for_training(*map(self.column, ("status", "purpose", "chooser")))
        return self.steps

    def packed(self, name: str) -> bytes:
        """The column's bytes, even if it was left out."""
        return self.columns.get(name) or self.codec.formats[name].default * self.size

    def column(self, name: str) -> Array:
        dtype, shape, _ = self.codec.formats[name]
        return np.ndarray((self.size, *shape), dtype, self.packed(name))

    def observation(self, index: int) -> Array:
        dtype, shape, _ = self.codec.spaces.observation_formats[index]
        return np.ndarray((self.size, *shape), dtype, self.observations[index])

    def with_columns(self, **columns: bytes) -> PackedRows:
        return PackedRows(self.codec, self.size, self.columns | columns, self.observations)

    def take(self, index: Array) -> PackedRows:
        return self.codec.pack(self.unpack().take(index))

    def unpack(self) -> Rows:
        columns = {name: self.column(name) for name in self.columns if name != "state"}
        if logged := self.columns.get("state"):
            state = columns["state"] = np.zeros((self.size, self.codec.state_size), np.float32)
            state[columns["has_state"] != 0] = np.frombuffer(logged, np.float32).reshape(-1, state.shape[1])
        observations = tuple(map(self.observation, range(len(self.observations))))
        return self.codec.blank(self.size)._replace(observations=observations, **columns)

    def fill(self, block: pb.Block) -> None:
        for name, data in self.columns.items():
            setattr(block, name, data)
        block.observations.extend(self.observations)

    @staticmethod
    def concat(parts: Sequence[PackedRows]) -> PackedRows:
        columns = {}
        for name in set().union(*[part.columns for part in parts]):
            columns[name] = b"".join([part.packed(name) for part in parts])
        observations = list(map(b"".join, zip(*[part.observations for part in parts], strict=True)))
        return PackedRows(parts[0].codec, sum([part.size for part in parts]), columns, observations)


def repeated(number: int, size: int) -> bytes:
    """A packed int64 column that has this number in each row."""
    return number.to_bytes(8, "little") * size


class Format(NamedTuple):
    """Of one row in a column."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    default: bytes


class Codec:
    """Turns one policy's rows into blocks and back. `state_size` is that of the logged state."""

    def __init__(self, spaces: Spaces, state_size: int = 0) -> None:
        self.spaces = spaces
        self.state_size = state_size
        defaults: dict[str, Array] = {
            "agent": np.zeros((), np.int64),
            "status": np.zeros((), np.uint8),
            "reward": np.zeros((), np.float32),
            "mask": np.ones(sum(spaces.branches), np.uint8),
            "purpose": np.zeros((), np.uint8),
            "tick": np.zeros((), np.int64),
            "group": np.zeros((), np.int32),
            "group_reward": np.zeros((), np.float32),
            "chooser": np.zeros((), np.uint8),
            "action": np.zeros(spaces.action.width, np.float32),
            "logp": np.zeros((), np.float32),
            "version": np.zeros((), np.int64),
            "has_state": np.zeros((), np.uint8),
            "state": np.zeros(state_size, np.float32),
        }
        self.formats = {name: Format(row.dtype, row.shape, row.tobytes()) for name, row in defaults.items()}
        self._widths = {name: row.nbytes for name, row in defaults.items()}
        self.formats["state"] = self.formats["state"]._replace(default=b"")  # as `has_state` is not set
        self._observation_widths = [_bytes(dtype, shape) for dtype, shape, _ in spaces.observation_formats]
        self.row_bytes = sum(self._widths.values()) + sum(self._observation_widths)
        self.blank = lru_cache(maxsize=64)(self._blank)

    def _blank(self, size: int) -> Rows:
        """Rows with no observations, and the default in every other column. They take no memory."""
        columns = [
            np.broadcast_to(np.array(name == "mask", dtype), (size, *shape))
            for name, (dtype, shape, _) in self.formats.items()
        ]
        return Rows._make([*columns, ()])

    def pack(self, rows: Rows) -> PackedRows:
        columns = {name: column.tobytes() for name, column in rows.given().items() if name != "state"}
        if self.state_size:
            columns["state"] = rows.state[rows.has_state != 0].tobytes()
        return PackedRows(self, rows.size, columns, [column.tobytes() for column in rows.observations])

    def read(self, block: pb.Block) -> PackedRows:
        """The block's rows, with every size checked. `checks.check_packed` checks the values."""
        columns = {field.name: data for field, data in block.ListFields() if field.type == field.TYPE_BYTES}
        size, state = len(columns.get("agent", b"")) // 8, columns.pop("state", b"")
        observations, widths = columns.pop("observations", [])[:], self._observation_widths
        if len(observations) != len(widths):
            raise SidelineError(f"Got {len(observations)} observation columns, but expected {len(widths)}.")
        for index, data in enumerate(observations):
            if len(data) != size * widths[index]:
                raise _wrong_size(data, size, *self.spaces.observation_formats[index])
        for name, data in columns.items():
            if len(data) != size * self._widths[name]:
                raise _wrong_size(data, size, *self.formats[name][:2], name)
        if "tick" not in columns:
            columns["tick"] = repeated(block.sequence % 2**63, size)
        if state or "has_state" in columns:
            logged = len(columns.get("has_state", b"").replace(b"\0", b""))
            if len(state) != logged * self._widths["state"]:
                raise _wrong_size(state, logged, *self.formats["state"][:2], "state")
            columns["state"] = state
        return PackedRows(self, size, columns, observations)

    def decode(self, block: pb.Block) -> Rows:
        return self.read(block).unpack()


def _bytes(dtype: np.dtype[Any], shape: tuple[int, ...]) -> int:
    return math.prod(shape) * dtype.itemsize


def _wrong_size(
    data: bytes, rows: int, dtype: np.dtype[Any], shape: tuple[int, ...], label: str
) -> SidelineError:
    return SidelineError(
        f"Got {len(data)} bytes of {label}, but expected {rows * _bytes(dtype, shape)}: "
        f"{dtype.name} with shape {[rows, *shape]}."
    )
