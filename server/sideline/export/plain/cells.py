"""Tensors whose elements are known by their addresses, so that reshaping, slicing and joining cost nothing.

A *value* is a NumPy array: of numbers if it is constant, and otherwise of *cells*. A cell has an address,
or a number if it is a constant among others. Until a program is laid out, an address is a buffer's number
times `APART`, plus a place in that buffer.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sideline_client.protocol.spaces import Array

APART = 1 << 32
CONSTANT = -1  # as an address
CELL = np.dtype([("at", np.int64), ("number", np.float32)])
View = tuple[int, int, int]  # an address, and the steps to the next row and to the next column


def is_constant(x: Array) -> bool:
    return x.dtype != CELL


def cells_at(addresses: Array) -> Array:
    cells = np.zeros(np.shape(addresses), CELL)
    cells["at"] = addresses
    return cells


def as_cells(x: Array) -> Array:
    if not is_constant(x):
        return x
    cells = cells_at(np.full(x.shape, CONSTANT))
    cells["number"] = x
    return cells


def settled(x: Array) -> Array:
    """A slice of cells may hold only constants."""
    return x if is_constant(x) or (x["at"] != CONSTANT).any() else x["number"]


def concatenate(parts: Sequence[Array], axis: int) -> Array:
    return np.concatenate(parts if all(map(is_constant, parts)) else list(map(as_cells, parts)), axis)


def memory_order(addresses: Array) -> list[int]:
    """The axes, from the one with the longest step. An image's channels may lie last, whatever its shape."""
    first = addresses.flat[0]
    steps = [
        np.moveaxis(addresses, axis, -1).flat[min(side - 1, 1)] - first
        for axis, side in enumerate(addresses.shape)
    ]
    moving = [axis for axis, step in enumerate(steps) if step > 0]
    longest_first = iter(sorted(moving, key=lambda axis: -steps[axis]))
    return [next(longest_first) if axis in moving else axis for axis in range(addresses.ndim)]


def as_view(matrix: Array) -> View | None:
    """Of a matrix of addresses, if they are evenly spaced."""
    rows, columns = matrix.shape
    at = int(matrix[0, 0])
    row, step = int(matrix[min(rows - 1, 1), 0]) - at, int(matrix[0, 1]) - at if columns > 1 else 1
    is_even = np.array_equal(matrix, at + row * np.arange(rows)[:, None] + step * np.arange(columns))
    return (at, row, step) if is_even and _is_step(row) and _is_step(step) else None


class Piece(NamedTuple):
    start: int
    rows: int
    columns: int
    views: list[View]


def pieces(*operands: Array) -> Iterator[Piece]:
    """Cuts addresses of one shape, flattened, into stretches in which each operand is a view."""
    addresses, start = np.stack([operand.ravel() for operand in operands]), 0
    while (rest := addresses[:, start:]).size:
        columns, steps = _even_stretch(rest[:, :, None])
        whole_rows = rest[:, : rest.shape[1] // columns * columns]
        rows, row_steps = _even_stretch(whole_rows.reshape(len(rest), -1, columns))
        yield Piece(start, rows, columns, list(zip(rest[:, 0].tolist(), row_steps, steps, strict=True)))
        start += rows * columns


def _even_stretch(addresses: Array) -> tuple[int, list[int]]:
    """[operands, items, any]. How many of the first items are evenly spaced, and each operand's step."""
    gaps = addresses[:, 1:] - addresses[:, :-1]
    if gaps.size and all(map(_is_step, steps := gaps[:, 0, 0].tolist())):
        uneven = np.flatnonzero((gaps != gaps[:, :1, :1]).any(axis=(0, 2)))
        return int(uneven[0]) + 1 if len(uneven) else addresses.shape[1], steps
    return 1, [0] * len(addresses)


def _is_step(gap: int) -> bool:
    return 0 <= gap < APART // 2  # forwards, and within one buffer
