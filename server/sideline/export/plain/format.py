"""The plain actor's bytes, and the checks that make any bytes safe to run."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from sideline_client.protocol.errors import SidelineError

MAGIC, FORMAT = b"SLPA", 1
LARGEST_WORD, LARGEST_SIDE, MOST_WORK = 1 << 26, 1 << 15, 1 << 32
DTYPES = ("float32", "uint8", "int32")
SIDES = 8
Span = tuple[int, int]  # an address, and how many numbers


class Kind(IntEnum):
    COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, MAXIMUM, LESS = range(8)
    SCALE, DENSE, PRODUCT, LOG_SOFTMAX, ARGMAX, PICK, WINDOWS = range(8, 15)


class Function(IntEnum):
    NONE, RELU, LEAKY_RELU, TANH, SIGMOID, SWISH, EXP, LOG, SQRT, ABS, SIGN, SOFTPLUS, TRUNCATE = range(13)


class Header(NamedTuple):
    """After the magic and the format."""

    observations: int
    branches: int
    operations: int
    text_size: int
    block_size: int
    memory_size: int
    continuous: int
    state_size: int
    state_interval: int
    mask: int
    noise: int
    state: int
    prev_action: int
    prev_reward: int
    action: int
    sample: int
    logp: int
    next_state: int
    playing: int


class Operation(NamedTuple):
    kind: int
    function: int
    out: int
    rows: int
    columns: int
    depth: int
    a: int
    a_row: int
    a_step: int
    b: int = 0
    b_row: int = 0
    b_step: int = 0

    @property
    def window(self) -> tuple[int, int, int, int, int, int]:
        """What windows have in those words: channels, height, width, kernel, stride and padding."""
        return self.depth, self.a_row, self.a_step, self.b, self.b_row, self.b_step

    @property
    def reads(self) -> tuple[tuple[int, int], tuple[int, int] | None]:
        """The shapes of A and of B, for any kind but windows."""
        each, deep = (self.rows, self.columns), (self.rows, self.depth)
        special: dict[int, tuple[tuple[int, int], tuple[int, int] | None]] = {
            Kind.COPY: (each, None),
            Kind.SCALE: (each, (self.columns, 5)),
            Kind.DENSE: (deep, (self.columns, self.depth + 1)),
            Kind.PRODUCT: (deep, (self.columns, self.depth)),
            Kind.LOG_SOFTMAX: (each, None),
            Kind.ARGMAX: (deep, None),
            Kind.PICK: (deep, each),
        }
        return special.get(self.kind, (each, each))


class Graph(NamedTuple):
    header: Header
    observations: list[list[int]]  # address, count, dtype, layout, and the sides
    branches: list[int]
    operations: list[Operation]
    text: bytes

    @property
    def inputs(self) -> dict[str, Span]:
        """By the ONNX actor's names."""
        header, choices = self.header, sum(self.branches)
        return {f"obs_{index}": (words[0], words[1]) for index, words in enumerate(self.observations)} | {
            "mask": (header.mask, choices),
            "noise": (header.noise, header.continuous + choices),
            "state": (header.state, header.state_size),
            "prev_action": (header.prev_action, header.continuous + header.branches),
            "prev_reward": (header.prev_reward, 1),
        }

    @property
    def outputs(self) -> dict[str, Span]:
        header, width = self.header, self.header.continuous + self.header.branches
        return {
            "action": (header.action, width),
            "sample": (header.sample, width),
            "logp": (header.logp, 1),
            "next_state": (header.next_state, header.state_size),
        }

    def to_bytes(self) -> bytes:
        records = [FORMAT], self.header, *self.observations, self.branches, *self.operations
        return MAGIC + np.array([word for record in records for word in record], "<i4").tobytes() + self.text


def read_graph(data: bytes) -> Graph:
    """Of a whole file, checked. The block is the rest."""
    start = 4 * (2 + len(Header._fields))
    _require(len(data) >= start and data.startswith(MAGIC), "it does not start as one does")
    version, *numbers = np.frombuffer(data[4:start], "<i4").tolist()
    _require(version == FORMAT, f"it is of format {version}, and this release reads format {FORMAT}")
    _check_words(numbers)
    header = Header(*numbers)
    counts = np.cumsum([12 * header.observations, header.branches, 12 * header.operations]).tolist()
    text = start + 4 * counts[-1]
    size = text + header.text_size + 4 * header.block_size
    _require(len(data) == size and not size % 4, f"it has {len(data):,} bytes, and should have {size:,}")
    words = np.frombuffer(data[start:text], "<i4")
    _check_words(words.tolist())
    observations, branches, operations = np.split(words, counts[:2])
    graph = Graph(
        header,
        observations.reshape(-1, 12).tolist(),
        branches.tolist(),
        [Operation(*record) for record in operations.reshape(-1, 12).tolist()],
        data[text : text + header.text_size],
    )
    check_graph(graph)
    return graph


def check_graph(graph: Graph) -> None:
    header = graph.header
    _check_words(list(header))
    _require(header.playing <= header.operations, "it plays more operations than it has")
    _require(all(graph.branches), "a branch has no choice")
    for _, count, dtype, _, *sides in graph.observations:
        _require(dtype < len(DTYPES) and count == math.prod(filter(None, sides)), "an observation is amiss")
    written = [*graph.inputs.values(), *((op.out, op.rows * op.columns) for op in graph.operations)]
    _require(all(address >= header.block_size for address, _ in written), "it writes into its block")
    ends = map(sum, [*written, *graph.outputs.values()])
    _require(max(ends) <= header.memory_size, "it reaches beyond its memory")
    work = 0
    for number, op in enumerate(graph.operations):
        is_known = op.kind < len(Kind) and op.function < len(Function)
        fits = _windows_fit if op.kind == Kind.WINDOWS else _reads_fit
        _require(is_known and all(op[3:6]) and fits(op, header), f"operation {number} is amiss")
        work += op.rows * op.columns * (1 if op.kind == Kind.WINDOWS else op.depth)
    _require(work <= MOST_WORK, f"one decision takes {work:,} steps, and at most {MOST_WORK:,} are allowed")


def _reads_fit(op: Operation, header: Header) -> bool:
    (a_rows, a_columns), b = op.reads
    a_last = op.a + (a_rows - 1) * op.a_row + (a_columns - 1) * op.a_step
    b_last = op.b + (b[0] - 1) * op.b_row + (b[1] - 1) * op.b_step if b else 0
    is_table = b is not None and (op.b_row, op.b_step) == (b[1], 1) and b_last < header.block_size
    special: dict[int, bool] = {
        Kind.SCALE: is_table,
        Kind.DENSE: is_table and op.a_step == 1,
        Kind.ARGMAX: op.columns == 1,
    }
    return max(a_last, b_last) < header.memory_size and special.get(op.kind, True)


def _windows_fit(op: Operation, header: Header) -> bool:
    channels, height, width, kernel, stride, padding = op.window
    return (
        all(0 < side <= LARGEST_SIDE for side in (channels, height, width, kernel))
        and stride > 0
        and padding < kernel <= 2 * padding + min(height, width)
        and op.rows == math.prod((side + 2 * padding - kernel) // stride + 1 for side in (height, width))
        and op.columns == kernel * kernel * channels
        and op.a + height * width * channels <= header.memory_size
    )


def _check_words(words: list[int]) -> None:
    _require(all(0 <= word <= LARGEST_WORD for word in words), f"a size is not from 0 to {LARGEST_WORD:,}")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise SidelineError(f"This cannot be a plain actor: {otherwise}.")
