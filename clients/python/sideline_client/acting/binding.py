"""A model's inputs and outputs, in buffers that are set up once. For a few rows, that halves a run's time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

MOST_SIZES = 256  # that it stays ready for
_DTYPES = {"tensor(float)": np.float32, "tensor(uint8)": np.uint8, "tensor(int32)": np.int32}


class _Buffer(NamedTuple):
    name: str
    memory: memoryview
    row_bytes: int
    dtype: Any
    row_shape: list[int]


class Binding:
    """Runs a session on packed columns, for one thread at a time. Runs of all sizes share the buffers."""

    def __init__(self, session: Any, outputs: Sequence[str]) -> None:
        self._session = session
        by_name = {value.name: value for value in session.get_outputs()}
        self._values = session.get_inputs(), [by_name[name] for name in outputs]
        self._reserve(1)

    def run(self, feeds: Sequence[Mapping[str, bytes]], sizes: Sequence[int]) -> list[list[bytes]]:
        """Each feed's outputs, from one run. `sizes` has the number of rows in each."""
        total = sum(sizes)
        bound = self._by_size.get(total) or self._bind(total)
        end = 0
        for index, size in enumerate(sizes):
            start, end, feed = end, end + size, feeds[index]
            for name, memory, width, _, _ in self._inputs:
                memory[start * width : end * width] = feed[name]
        self._session.run_with_iobinding(bound)
        end, results = 0, []
        for size in sizes:
            start, end = end, end + size
            results.append(
                [memory[start * width : end * width].tobytes() for _, memory, width, _, _ in self._outputs]
            )
        return results

    def _bind(self, size: int) -> Any:
        if size > self._capacity:
            self._reserve(size + size // 4)
        if len(self._by_size) == MOST_SIZES:
            self._by_size.clear()
        bound = self._session.io_binding()
        for bind, buffers in ((bound.bind_input, self._inputs), (bound.bind_output, self._outputs)):
            for name, memory, _, dtype, row_shape in buffers:
                bind(name, "cpu", 0, dtype, [size, *row_shape], np.asarray(memory).ctypes.data)
        self._by_size[size] = bound
        return bound

    def _reserve(self, rows: int) -> None:
        self._by_size: dict[int, Any] = {}  # first, since these point into the buffers that now go
        self._inputs, self._outputs = (_buffers(values, rows) for values in self._values)
        self._capacity = rows


def _buffers(values: Iterable[Any], rows: int) -> list[_Buffer]:
    buffers = []
    for value in values:
        dtype, shape = _DTYPES[value.type], value.shape[1:]
        width = math.prod(shape) * np.dtype(dtype).itemsize
        buffers.append(_Buffer(value.name, np.empty(rows * width, np.uint8).data, width, dtype, shape))
    return buffers
