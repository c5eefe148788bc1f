"""What agents observe and do, and how values of those spaces become flat columns."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast, get_args

import numpy as np
from google.protobuf import json_format

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.columns import Array as Array
from sideline_client.protocol.columns import as_column, shape_of, shown
from sideline_client.protocol.errors import SidelineError

Kind = Literal["box", "discrete", "multi_discrete", "multi_binary", "dict", "tuple"]
Layout = Literal["flat", "image_hwc", "image_chw", "entities"]
Dtype = Literal["float32", "uint8"]
BRIGHTEST = 2**16  # a higher bound says "any number", not how bright an image gets


@dataclass(frozen=True)
class Space:
    """An observation or action space. The fields mean what they do in the contract's `Space`."""

    kind: Kind
    shape: tuple[int, ...] = ()
    _: KW_ONLY
    name: str = ""
    parts: tuple[Space, ...] = ()
    sizes: tuple[int, ...] = ()
    starts: tuple[int, ...] = ()
    dtype: Dtype = "float32"
    layout: Layout = "flat"
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    spread: float = 1.0

    def __post_init__(self) -> None:
        for field, allowed in (("kind", Kind), ("dtype", Dtype), ("layout", Layout)):
            if (given := getattr(self, field)) not in get_args(allowed):
                raise SidelineError(f"A Space's {field} is one of {get_args(allowed)}. Got {given!r}.")
        for field in ("shape", "sizes", "starts", "low", "high"):  # a number, a list or an array will do
            if not isinstance(given := getattr(self, field), tuple):
                object.__setattr__(self, field, tuple(np.ravel(given).tolist()))

    @property
    def is_image(self) -> bool:
        return self.layout in ("image_hwc", "image_chw")

    @property
    def channels_first(self) -> tuple[int, int, int]:
        """An image's channels, height and width. The channels are those of all its frames."""
        height, width = self.shape[-3:-1] if self.layout == "image_hwc" else self.shape[-2:]
        return self.width // (height * width), height, width

    @property
    def brightest(self) -> float:
        """The value in an image that stands for 1."""
        high = max(self.high, default=0)
        return high if 1 <= high <= BRIGHTEST else 255 if self.dtype == "uint8" else 1

    @cached_property
    def leaves(self) -> tuple[Space, ...]:
        if self.kind in ("dict", "tuple"):
            return tuple(leaf for part in self.parts for leaf in part.leaves)
        return (self,)

    @cached_property
    def width(self) -> int:
        """How many numbers one value has."""
        return sum(math.prod(leaf.shape) for leaf in self.leaves)

    @cached_property
    def column_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype if self.kind == "box" else "int32")

    @cached_property
    def choices(self) -> tuple[Array, Array]:
        """The first value and the number of values of each of a discrete leaf's numbers."""
        sizes = np.array((2,) * self.width if self.kind == "multi_binary" else self.sizes, np.int64)
        return np.array(self.starts or np.zeros_like(sizes), np.int64), sizes

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The lowest and the highest value of each of a box's numbers."""
        low, high = np.array(self.low or -np.inf), np.array(self.high or np.inf)
        return np.broadcast_to(low, self.width), np.broadcast_to(high, self.width)

    def split(self, value: Any) -> list[Any]:
        """The leaves of a value, in declared order."""
        if not self.parts:
            return [value]
        if self.kind == "dict":
            names = [part.name for part in self.parts]
            if not isinstance(value, Mapping) or any(name not in value for name in names):
                is_dict = isinstance(value, Mapping)
                found = f"the keys {list(value)!r:.200}" if is_dict else type(value).__name__
                raise SidelineError(f"Expected a dict with the keys {names}, but got {found}.")
            value = [value[name] for name in names]
        elif shape_of(value)[:1] != (len(self.parts),):
            raise SidelineError(f"Expected a tuple of {len(self.parts)} values, but got {shown(value)}.")
        return [leaf for part, item in zip(self.parts, value, strict=True) for leaf in part.split(item)]

    def join(self, leaves: Iterator[Any]) -> Any:
        """The inverse of `split`."""
        if self.kind == "dict":
            return {part.name: part.join(leaves) for part in self.parts}
        if self.kind == "tuple":
            return tuple(part.join(leaves) for part in self.parts)
        return next(leaves)

    def stack(self, values: Sequence[Any]) -> Any:
        """Several values as one batch."""
        return self.join(iter(zip(*map(self.split, values), strict=True))) if self.parts else values

    def pick(self, batch: Any, index: Any) -> Any:
        """One value of a batch, or some of them."""
        return self.join(leaf[index] for leaf in self.split(batch)) if self.parts else batch[index]

    def __str__(self) -> str:
        if self.parts:
            parts = (f"{part.name!r}: {part}" if part.name else str(part) for part in self.parts)
            return f"{self.kind}({', '.join(parts)})"
        if self.kind != "box":
            starts = f" from {list(self.starts)}" if self.starts else ""
            return f"{self.kind} {list(self.sizes or self.shape)}{starts}"
        text = f"{self.dtype} with shape {list(self.shape)}"
        text += f" as {self.layout}" if self.layout != "flat" else ""
        text += f" from {list(self.low)} to {list(self.high)}" if self.low or self.high else ""
        return text + (f" and spread {self.spread:g}" if self.spread != 1 else "")

    def to_proto(self) -> pb.Space:
        return pb.Space(
            kind=self.kind.upper(),
            name=self.name,
            shape=self.shape,
            parts=[part.to_proto() for part in self.parts],
            sizes=self.sizes,
            starts=self.starts,
            dtype=self.dtype.upper(),
            layout=self.layout.upper(),
            low=self.low,
            high=self.high,
            spread=self.spread,
        )

    @staticmethod
    def from_proto(message: pb.Space) -> Space:
        try:
            kind = pb.Space.Kind.Name(message.kind)
            dtype = pb.Space.Dtype.Name(message.dtype)
            layout = pb.Space.Layout.Name(message.layout)
        except ValueError as error:
            raise SidelineError(f"The space {message.name!r} is of an unknown sort: {error}.") from None
        return Space(
            kind=cast(Any, kind.lower()),
            name=message.name,
            shape=tuple(message.shape),
            parts=tuple(map(Space.from_proto, message.parts)),
            sizes=tuple(message.sizes),
            starts=tuple(message.starts) if any(message.starts) else (),
            dtype=cast(Any, dtype.lower()),
            layout=cast(Any, layout.lower()),
            low=tuple(message.low),
            high=tuple(message.high),
            spread=message.spread or 1.0,
        )


@dataclass(frozen=True)
class Spaces:
    """The two spaces of a behavior, and so of its policy."""

    observation: Space
    action: Space

    @cached_property
    def branches(self) -> tuple[int, ...]:
        """The size of each discrete number in an action."""
        leaves = (leaf for leaf in self.action.leaves if leaf.kind != "box")
        return tuple(int(size) for leaf in leaves for size in leaf.choices[1])

    @cached_property
    def continuous(self) -> int:
        """How many continuous numbers an action has."""
        return self.action.width - len(self.branches)

    @cached_property
    def noise_width(self) -> int:
        """An actor takes a random number for each continuous number, and for each value of a choice."""
        return self.continuous + sum(self.branches)

    @cached_property
    def observation_formats(self) -> list[tuple[np.dtype[Any], tuple[int, ...], str]]:
        """For each observation column: its type, the shape of a row, and what an error calls it."""
        leaves = enumerate(self.observation.leaves)
        return [(leaf.column_dtype, leaf.shape, observation_label(i, leaf)) for i, leaf in leaves]

    def observation_columns(self, batch: Any, rows: int) -> tuple[Array, ...]:
        """A batch of observations as columns. They are copies, since games reuse their arrays."""
        columns = self.observation.split(batch)
        for index, (dtype, shape, label) in enumerate(self.observation_formats):
            columns[index] = as_column(columns[index], dtype, (rows, *shape), label)
        return tuple(columns)

    def action_column(self, batch: Any, rows: int) -> Array:
        """A batch of actions as float32 [rows, width]."""
        columns = [
            as_column(value, np.float32, (rows, *leaf.shape), "the action").reshape(rows, leaf.width)
            for leaf, value in zip(self.action.leaves, self.action.split(batch), strict=True)
        ]
        return np.concatenate(columns, axis=1)

    def action_batch(self, column: Array) -> Any:
        """The inverse of `action_column`."""
        if self._inner_bounds:
            column = np.clip(column, *self._inner_bounds)
        if not self.action.parts:
            return column.reshape(-1, *self.action.shape).astype(_ACTION_DTYPES[self.action.kind])
        leaves, start = [], 0
        for leaf in self.action.leaves:
            values = column[:, start : start + leaf.width].reshape(len(column), *leaf.shape)
            leaves.append(values.astype(_ACTION_DTYPES[leaf.kind]))
            start += leaf.width
        return self.action.join(iter(leaves))

    @cached_property
    def _inner_bounds(self) -> tuple[Array, Array] | None:
        """The float32 values just within the action's bounds. None if the bounds are such values already.

        An actor clips at the nearest float32, which for 0.1 is beyond it.
        """
        endless = np.array([[-np.inf], [np.inf]], np.float32)
        each = (
            leaf.bounds if leaf.kind == "box" else endless.repeat(leaf.width, 1)
            for leaf in self.action.leaves
        )
        exact = np.concatenate(list(map(np.array, each)), axis=1)
        with np.errstate(over="ignore"):
            nearest = exact.astype(np.float32)
        beyond = np.stack([nearest[0] < exact[0], nearest[1] > exact[1]])
        low, high = np.where(beyond, np.nextafter(nearest, -endless), nearest)
        return (low, high) if beyond.any() else None

    def difference(self, expected: Spaces) -> tuple[str, str] | None:
        """Where these spaces first differ from the expected ones: what they have, and what was expected."""
        observed, wanted = _as_sent(self.observation), _as_sent(expected.observation)
        ours, theirs = observed.leaves, wanted.leaves
        if len(ours) == len(theirs):
            for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
                if replace(our, name="") != replace(their, name=""):
                    return f"{observation_label(index, our)} of {our}", str(their)
        names, known = ([part.name for part in space.parts] for space in (observed, wanted))
        if observed.kind == wanted.kind == "dict" and names != known:
            return f"the observations {names}", str(known)
        if observed != wanted:
            return f"observations of {observed}", str(wanted)
        if self.action != expected.action:
            return f"actions of {self.action}", str(expected.action)
        return None

    def to_proto(self) -> pb.Spaces:
        return pb.Spaces(observation=self.observation.to_proto(), action=self.action.to_proto())

    @staticmethod
    def from_proto(message: pb.Spaces) -> Spaces:
        return Spaces(_unbounded(Space.from_proto(message.observation)), Space.from_proto(message.action))

    def to_json(self) -> str:
        return json_format.MessageToJson(self.to_proto(), indent=None)

    @staticmethod
    def from_json(text: str) -> Spaces:
        return Spaces.from_proto(json_format.Parse(text, pb.Spaces()))


_ACTION_DTYPES = {
    "box": np.float32,
    "discrete": np.int64,
    "multi_discrete": np.int64,
    "multi_binary": np.int8,
}


def _unbounded(space: Space) -> Space:
    """An observation's bounds mean nothing to a policy, unless they say how bright an image gets."""
    bare = replace(space, low=(), high=(), parts=tuple(map(_unbounded, space.parts)))
    is_telling = space.is_image and space.brightest != bare.brightest
    return replace(bare, low=(0.0,), high=(space.brightest,)) if is_telling else bare


def _as_sent(space: Space, is_key: bool = False) -> Space:
    """Without what must not tell two games apart, since a policy goes on reading as it first did.

    Some clients and stored runs call grey and stacked frames flat, or take a stack's width for its channels.
    Their bytes are the same. Only in a dict does a name say where a value is.
    """
    is_stack = len(space.shape) == 3 and 4 < space.shape[0] < min(space.shape[1:])
    layout = "flat" if space.is_image and (is_stack or len(space.shape) != 3) else space.layout
    parts = tuple(_as_sent(part, space.kind == "dict") for part in space.parts)
    return replace(space, name=space.name if is_key else "", layout=layout, low=(), high=(), parts=parts)


def observation_label(index: int, leaf: Space) -> str:
    return f"observation {index} ({leaf.name!r})" if leaf.name else f"observation {index}"
