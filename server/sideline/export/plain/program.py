"""A plain actor's operations, as they are written down.

Nothing that was written is ever changed. To fuse two operations, the first is written again with the second
in it, and whatever is then not read is left out at the end.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sideline.export.plain.cells import (
    APART,
    CONSTANT,
    View,
    as_view,
    cells_at,
    is_constant,
    memory_order,
    pieces,
)
from sideline.export.plain.format import Function, Kind, Operation
from sideline.export.plain.running import FUNCTIONS, KINDS
from sideline_client.protocol.spaces import Array

_LARGEST = float(np.finfo(np.float32).max)
_IDLE_STAGES = (0.0, 1.0, 0.0, -_LARGEST, _LARGEST)  # of a scale: subtract, multiply, add, low and high
_COMMUTE = (Kind.ADD, Kind.MULTIPLY, Kind.MINIMUM, Kind.MAXIMUM)


class Buffer(NamedTuple):
    size: int
    operations: Sequence[Operation] = ()  # which fill it; their `out` counts from its start
    numbers: Array | None = None  # of a constant


class _Scaling(NamedTuple):
    source: Array
    stages: dict[int, Array]


class Program:
    """Its methods take and give values, as in cells.py."""

    def __init__(self) -> None:
        self.buffers = [Buffer(0)]  # so that a word which is no address is not moved
        self._scalings: dict[bytes, _Scaling] = {}  # how values came from others, by constants alone
        self._sigmoids: dict[bytes, bytes] = {}  # of what they are

    def allocate(self, shape: Sequence[int], operations: Iterable[Operation] = ()) -> Array:
        return cells_at(self._add(Buffer(math.prod(shape), list(operations))).reshape(shape))

    def contiguous(self, x: Array) -> int:
        """An address at which the value lies in order."""
        return self._view(self._addresses(x).reshape(1, -1), step=1)[0]

    def apply(self, function: Function, x: Array) -> Array:
        if is_constant(x):
            return np.asarray(FUNCTIONS[function](x))
        number = int(x["at"].flat[0]) // APART
        size, operations, _ = self.buffers[number]
        is_whole = x.size >= size and (x["at"] // APART == number).all()
        if is_whole and operations and not any(op.function for op in operations):
            fused = self._add(Buffer(size, [op._replace(function=function) for op in operations]))
            y = cells_at(fused[x["at"] % APART])
        else:
            y = self._elementwise(Kind.COPY, [x], function)
        if function == Function.SIGMOID:
            self._sigmoids[y.tobytes()] = x.tobytes()
        return y

    def truncate(self, x: Array) -> Array:
        numbers = np.unique(x["at"] // APART).tolist()
        kinds = {op.kind if not op.function else None for n in numbers for op in self.buffers[n].operations}
        is_chosen = kinds == {Kind.ARGMAX} and all(n > 0 and self.buffers[n].operations for n in numbers)
        return x if is_chosen else self.apply(Function.TRUNCATE, x)

    def combine(self, kind: Kind, a: Array, b: Array) -> Array:
        if is_constant(a) and is_constant(b):
            return np.asarray(KINDS[kind](a, b), bool if kind == Kind.LESS else np.result_type(a, b))
        if is_constant(a) and kind in _COMMUTE:
            a, b = b, a
        # These two are how a graph gives a constant its rows.
        if kind == Kind.MULTIPLY and is_constant(b) and not b.ndim and not b:
            return np.zeros(a.shape, np.float32)
        if kind == Kind.LESS and a is b:
            return np.zeros(a.shape, bool)
        if is_constant(b) and kind != Kind.LESS and a.shape == np.broadcast_shapes(a.shape, b.shape):
            return self._scale(kind, a, b.astype(np.float32))
        if kind == Kind.MULTIPLY and a.shape == b.shape and self._sigmoids.get(b.tobytes()) == a.tobytes():
            return self.apply(Function.SWISH, a)
        return self._elementwise(kind, [a, b])

    def dense(self, x: Array, weight: Array, bias: Array) -> Array:
        """x: [..., inputs]; weight: [outputs, inputs]."""
        matrix, (columns, depth) = self._addresses(x).reshape(-1, x.shape[-1]), weight.shape
        if (np.diff(matrix[0]) < 0).any():  # the weights are reordered once, rather than the inputs each time
            order = np.argsort(matrix[0], kind="stable")
            matrix, weight = matrix[:, order], weight.take(order, axis=1)
        a, table = self._view(matrix, step=1), np.column_stack([weight, np.broadcast_to(bias, columns)])
        op = Operation(Kind.DENSE, 0, 0, len(matrix), columns, depth, *a, self._keep(table), depth + 1, 1)
        return self.allocate((*x.shape[:-1], columns), [op])

    def product(self, a: Array, b: Array) -> Array:
        """[..., rows, depth] and [..., columns, depth] give [..., rows, columns]."""
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        (rows, depth), columns = a.shape[-2:], b.shape[-2]
        a, b = (np.broadcast_to(self._addresses(x), batch + x.shape[-2:]) for x in (a, b))
        views = [(*self._view(a[index]), *self._view(b[index])) for index in np.ndindex(batch)]
        operations = (
            Operation(Kind.PRODUCT, 0, number * rows * columns, rows, columns, depth, *both)
            for number, both in enumerate(views)
        )
        return self.allocate((*batch, rows, columns), operations)

    def along(self, kind: Kind, x: Array, axis: int, index: Array | None = None) -> Array:
        """A log-softmax, an argmax or a pick."""

        def view(value: Array) -> View:
            return self._view(np.moveaxis(self._addresses(value), axis, -1).reshape(-1, value.shape[axis]))

        *others, side = np.moveaxis(x, axis, -1).shape
        columns, depth = (side, 1) if kind == Kind.LOG_SOFTMAX else (1, side)
        a, b = view(x), (0, 0, 0)
        if index is not None:
            b, columns = view(index), index.shape[axis]
        op = Operation(kind, 0, 0, math.prod(others), columns, depth, *a, *b)
        return np.moveaxis(self.allocate((*others, columns), [op]), -1, axis)

    def windows(self, image: Array, kernel: int, stride: int, padding: int) -> Array:
        """[channels, height, width] gives [down, across, kernel * kernel, channels]."""
        (channels, height, width), addresses = image.shape, self._addresses(image).reshape(len(image), -1)
        if not as_view(addresses):  # a stack of colour frames, which one copy would take a pixel at a time
            addresses = self._copy(addresses)
        a = self._view(addresses.T.reshape(1, -1), step=1)[0]
        down, across = ((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
        sizes = down * across, kernel * kernel * channels, channels
        op = Operation(Kind.WINDOWS, 0, 0, *sizes, a, height, width, kernel, stride, padding)
        return self.allocate((down, across, kernel * kernel, channels), [op])

    def _scale(self, kind: Kind, x: Array, constant: Array) -> Array:
        """Arithmetic with constants, several of which in a row make one operation."""
        ways = {
            Kind.ADD: {0: -constant, 2: constant},
            Kind.SUBTRACT: {0: constant, 2: -constant},
            Kind.MULTIPLY: {1: constant},
            Kind.DIVIDE: {1: 1 / constant},
            Kind.MAXIMUM: {3: constant},
            Kind.MINIMUM: {4: constant},
        }[kind]
        source, stages = self._scalings.get(x.tobytes(), (x, {}))
        stage = next((stage for stage in ways if stages and stage > max(stages)), None)
        if stage is not None and source.shape == x.shape and (a := as_view(source["at"].reshape(1, -1))):
            stages = stages | {stage: ways[stage]}
            columns = [np.broadcast_to(stages.get(n, idle), x.shape) for n, idle in enumerate(_IDLE_STAGES)]
            table = self._keep(np.stack(columns, axis=-1))
            y = self.allocate(x.shape, [Operation(Kind.SCALE, 0, 0, 1, x.size, 1, *a, table, 5, 1)])
        else:
            source, stages, y = x, {min(ways): ways[min(ways)]}, self._elementwise(kind, [x, constant])
        if (source["at"] != CONSTANT).all():
            self._scalings[y.tobytes()] = _Scaling(source, stages)
        return y

    def _elementwise(self, kind: Kind, operands: Sequence[Array], function: int = Function.NONE) -> Array:
        addresses = list(np.broadcast_arrays(*map(self._addresses, operands)))
        order = memory_order(addresses[is_constant(operands[0])])
        addresses = [each.transpose(order) for each in addresses]
        operations = (
            Operation(kind, function, start, rows, columns, 1, *(word for view in views for word in view))
            for start, rows, columns, views in pieces(*addresses)
        )
        return self.allocate(addresses[0].shape, operations).transpose(np.argsort(order))

    def _view(self, matrix: Array, step: int | None = None) -> View:
        """Of a copy, if the addresses are not spaced as they must be."""
        if (view := as_view(matrix)) and step in (None, view[2]):
            return view
        return int(self._copy(matrix).flat[0]), matrix.shape[1], 1

    def _copy(self, addresses: Array) -> Array:
        operations = []
        for start, rows, columns, (view,) in pieces(addresses):
            op = Operation(Kind.COPY, 0, start, rows, columns, 1, *view)
            size, makers, _ = self.buffers[view[0] // APART]
            is_whole = (rows, columns, view[0] % APART) == (1, size, 0) and (size == 1 or view[2] == 1)
            if (
                is_whole
                and len(makers) == 1
                and makers[0].kind not in (Kind.DENSE, Kind.PRODUCT, Kind.WINDOWS)
            ):
                op = makers[0]._replace(out=start)  # as cheap as a copy, and usually then the only one
            operations.append(op)
        return self._add(Buffer(addresses.size, operations)).reshape(addresses.shape)

    def _addresses(self, x: Array) -> Array:
        """Its constants go into the block."""
        if is_constant(x):
            return self._keep(x) + np.arange(x.size).reshape(x.shape)
        addresses = x["at"].copy()
        if (constant := addresses == CONSTANT).any():
            addresses[constant] = self._addresses(x["number"][constant])
        return addresses

    def _keep(self, constant: Array) -> int:
        self.buffers.append(Buffer(constant.size, numbers=constant))
        return (len(self.buffers) - 1) * APART

    def _add(self, buffer: Buffer) -> Array:
        self.buffers.append(buffer)
        return (len(self.buffers) - 1) * APART + np.arange(buffer.size, dtype=np.int64)
