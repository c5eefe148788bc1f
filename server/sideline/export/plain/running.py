"""The reference interpreter. An export is verified with it, and it shows what each operation means."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from sideline.export.plain.format import Function, Kind, Operation, read_graph
from sideline_client.protocol.spaces import Array

FUNCTIONS: dict[int, Callable[[Array], Array]] = {
    Function.NONE: lambda x: x,
    Function.RELU: lambda x: np.maximum(x, 0),
    Function.LEAKY_RELU: lambda x: np.maximum(x, 0.01 * x),
    Function.TANH: np.tanh,
    Function.SIGMOID: lambda x: 1 / (1 + np.exp(-x)),
    Function.SWISH: lambda x: x / (1 + np.exp(-x)),
    Function.EXP: np.exp,
    Function.LOG: np.log,
    Function.SQRT: np.sqrt,
    Function.ABS: np.abs,
    Function.SIGN: np.sign,
    Function.SOFTPLUS: lambda x: np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x))),
    Function.TRUNCATE: np.trunc,
}


def _log_softmax(a: Array) -> Array:
    below = a - a.max(1, keepdims=True)
    return below - np.log(np.exp(below).sum(1, keepdims=True))


KINDS: dict[int, Callable[..., Array]] = {
    Kind.COPY: lambda a: a,
    Kind.ADD: np.add,
    Kind.SUBTRACT: np.subtract,
    Kind.MULTIPLY: np.multiply,
    Kind.DIVIDE: np.divide,
    Kind.MINIMUM: np.minimum,
    Kind.MAXIMUM: np.maximum,
    Kind.LESS: np.less,
    Kind.SCALE: lambda a, b: np.minimum(np.maximum((a - b[:, 0]) * b[:, 1] + b[:, 2], b[:, 3]), b[:, 4]),
    Kind.DENSE: lambda a, b: a @ b[:, :-1].T + b[:, -1],
    Kind.PRODUCT: lambda a, b: a @ b.T,
    Kind.LOG_SOFTMAX: _log_softmax,
    Kind.ARGMAX: lambda a: a.argmax(1),
    Kind.PICK: lambda a, b: np.take_along_axis(a, np.where((b >= 0) & (b < a.shape[1]), b, 0).astype(int), 1),
}


class PlainActor:
    def __init__(self, data: bytes) -> None:
        self.graph = read_graph(data)
        header = self.graph.header
        self._memory = np.zeros(header.memory_size, np.float32)
        self._memory[: header.block_size] = np.frombuffer(data[len(data) - 4 * header.block_size :], "<f4")

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Takes and gives the ONNX actor's values, with a row for each agent. Each output is [rows, any]."""
        rows = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)]
        with np.errstate(all="ignore"):
            outputs = list(map(self._decide, rows))
        return {name: np.stack([each[name] for each in outputs]) for name in self.graph.outputs}

    def _decide(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        memory = self._memory
        for name, (address, count) in self.graph.inputs.items():
            memory[address : address + count] = np.ravel(inputs[name])
        for op in self.graph.operations:
            numbers = self._windows(op) if op.kind == Kind.WINDOWS else KINDS[op.kind](*self._operands(op))
            memory[op.out : op.out + numbers.size] = FUNCTIONS[op.function](numbers.astype("f4").ravel())
        return {name: memory[at : at + count].copy() for name, (at, count) in self.graph.outputs.items()}

    def _operands(self, op: Operation) -> list[Array]:
        views = zip(op.reads, [(op.a, op.a_row, op.a_step), (op.b, op.b_row, op.b_step)], strict=True)
        memory = self._memory
        return [
            as_strided(memory[at:], shape, (4 * row, 4 * step)) for shape, (at, row, step) in views if shape
        ]

    def _windows(self, op: Operation) -> Array:
        channels, height, width, kernel, stride, padding = op.window
        image = self._memory[op.a : op.a + height * width * channels].reshape(height, width, channels)
        padded = np.pad(image, [(padding, padding), (padding, padding), (0, 0)])
        return sliding_window_view(padded, (kernel, kernel, channels))[::stride, ::stride]
