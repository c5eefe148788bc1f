"""Each ONNX operator that a plain actor can hold. To add one, give it a line in `NODES`.

Each takes the program, then the node's inputs as values for one agent, and its attributes by name.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import helper

from sideline.export.plain.cells import concatenate, is_constant
from sideline.export.plain.format import Function, Kind
from sideline.export.plain.program import Program
from sideline_client.protocol.spaces import Array


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotImplementedError(otherwise)


def _known(x: Array | Sequence[int]) -> Any:
    _require(is_constant(x := np.asarray(x)), "takes an index or a size that depends on an input")
    return x.tolist()


def _number(value: float) -> Array:
    return np.array(value, np.float32)


def _apply(function: Function, p: Program, x: Array) -> Array:
    return p.apply(function, x)


def _combine(kind: Kind, p: Program, *operands: Array) -> Array:
    return reduce(partial(p.combine, kind), operands)


def _cast(p: Program, x: Array, to: int) -> Array:
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if is_constant(x):
        return x.astype(dtype)
    if dtype.kind == "b":
        return p.apply(Function.ABS, p.apply(Function.SIGN, x))
    return x if dtype.kind == "f" else p.truncate(x)


def _clip(p: Program, x: Array, low: Array | None = None, high: Array | None = None) -> Array:
    x = x if low is None else p.combine(Kind.MAXIMUM, x, low)
    return x if high is None else p.combine(Kind.MINIMUM, x, high)


def _leaky_relu(p: Program, x: Array, alpha: float = 0.01) -> Array:
    _require(np.float32(alpha) == np.float32(0.01), "takes no other slope than 0.01")
    return p.apply(Function.LEAKY_RELU, x)


def _reshape(p: Program, x: Array, shape: Array, allowzero: int = 0) -> Array:
    return x.reshape([side or (0 if allowzero else x.shape[axis]) for axis, side in enumerate(_known(shape))])


def _slice(
    p: Program, x: Array, starts: Array, ends: Array, axes: Array, steps: Array | None = None
) -> Array:
    index = [slice(None)] * x.ndim
    for number, axis in enumerate(_known(axes)):
        index[axis] = slice(*(_known(each)[number] for each in (starts, ends, steps) if each is not None))
    return x[tuple(index)]


def _pad(p: Program, x: Array, pads: Array, value: Array | None = None, mode: bytes = b"constant") -> Array:
    _require(mode == b"constant" and min(_known(pads)) >= 0, "only adds a constant")
    for axis, ends in enumerate(pads.reshape(2, -1).T):
        shapes = ((*x.shape[:axis], count, *x.shape[axis + 1 :]) for count in ends)
        before, after = (np.full(shape, 0 if value is None else _known(value), "f4") for shape in shapes)
        x = concatenate([before, x, after], axis)
    return x


def _gemm(p: Program, x: Array, weight: Array, bias: Array, transB: int, **factors: float) -> Array:
    _require(transB and set(factors.values()) <= {1}, "is not that of a linear layer")
    if is_constant(weight) and is_constant(bias):
        return p.dense(x, weight, bias)
    return p.combine(Kind.ADD, p.product(x, weight), bias)


def _matmul(p: Program, a: Array, b: Array) -> Array:
    _require(min(a.ndim, b.ndim) >= 2, "takes no vector")
    if is_constant(b) and b.ndim == 2:
        return a @ b if is_constant(a) else p.dense(a, b.T, _number(0))
    return p.product(a, b.swapaxes(-1, -2))


def _sum(p: Program, x: Array, axes: Array, keepdims: int = 1, mean: bool = False) -> Array:
    summed = [axis % x.ndim for axis in _known(axes)]
    kept = [1 if axis in summed else side for axis, side in enumerate(x.shape)]
    terms = np.moveaxis(x, summed, range(-len(summed), 0)).reshape(np.prod(kept), -1)
    weights = np.full((1, terms.shape[1]), 1 / terms.shape[1] if mean else 1, np.float32)
    if weights.size > 1:
        terms = terms @ weights.T if is_constant(terms) else p.product(terms, weights)
    return terms.reshape(kept) if keepdims else terms.reshape(kept).squeeze(tuple(summed))


def _argmax(p: Program, x: Array, axis: int, keepdims: int = 1, select_last_index: int = 0) -> Array:
    _require(not select_last_index, "takes only the first of equals")
    best = p.along(Kind.ARGMAX, x, axis)
    return best if keepdims else best.squeeze(axis)


def _pick(p: Program, x: Array, index: Array, axis: int) -> Array:
    sides = (slice(None if side == axis % x.ndim else count) for side, count in enumerate(index.shape))
    return p.along(Kind.PICK, x[tuple(sides)], axis, index)


def _layer_norm(p: Program, x: Array, weight: Array, bias: Array, axis: int, epsilon: float) -> Array:
    mean = partial(_sum, p, axes=np.arange(axis % x.ndim, x.ndim), mean=True)
    centred = p.combine(Kind.SUBTRACT, x, mean(x))
    variance = p.combine(Kind.ADD, mean(p.combine(Kind.MULTIPLY, centred, centred)), _number(epsilon))
    standard = p.combine(Kind.DIVIDE, centred, p.apply(Function.SQRT, variance))
    return p.combine(Kind.ADD, p.combine(Kind.MULTIPLY, standard, weight), bias)


def _windows(
    p: Program,
    x: Array,
    kernel_shape: list[int],
    strides: list[int],
    pads: list[int],
    dilations: Sequence[int] = (),
) -> Array:
    is_square = all(len(set(sides)) == 1 for sides in (kernel_shape, strides, pads))
    _require(is_square and set(dilations) <= {1}, "takes only square windows, with no dilation")
    _require(x.ndim == 4 and len(x) == 1, "takes only one image for each agent")
    return p.windows(x[0], kernel_shape[0], strides[0], pads[0])


def _convolve(p: Program, x: Array, weight: Array, bias: Array, group: int = 1, **window: Any) -> Array:
    _require(
        group == 1 and is_constant(weight) and is_constant(bias), "takes only fixed filters, in one group"
    )
    patches, filters = _windows(p, x, **window), np.moveaxis(weight, 1, -1).reshape(len(weight), -1)
    return np.moveaxis(p.dense(patches.reshape(*patches.shape[:2], -1), filters, bias), -1, 0)[None]


def _max_pool(p: Program, x: Array, ceil_mode: int = 0, **window: Any) -> Array:
    _require(not ceil_mode and not any(window["pads"]), "takes no padding")
    return _combine(Kind.MAXIMUM, p, *_windows(p, x, **window).transpose(2, 3, 0, 1))[None]


_FUNCTIONS = "Abs Exp Log Relu Sigmoid Sign Softplus Sqrt Tanh"
_KINDS = {"Add": Kind.ADD, "Sub": Kind.SUBTRACT, "Mul": Kind.MULTIPLY, "Div": Kind.DIVIDE}
_KINDS |= {"Min": Kind.MINIMUM, "Max": Kind.MAXIMUM, "Less": Kind.LESS}

NODES: dict[str, Callable[..., Array]] = {
    **{name: partial(_apply, Function[name.upper()]) for name in _FUNCTIONS.split()},
    **{name: partial(_combine, kind) for name, kind in _KINDS.items()},
    "Neg": lambda p, x: -x if is_constant(x) else p.combine(Kind.MULTIPLY, x, _number(-1)),
    "LeakyRelu": _leaky_relu,
    "Clip": _clip,
    "Cast": _cast,
    "Identity": lambda p, x: x,
    "Reshape": _reshape,
    "Transpose": lambda p, x, perm: x.transpose(perm),
    "Slice": _slice,
    "Gather": lambda p, x, index, axis=0: x.take(_known(index), axis),
    "Concat": lambda p, *parts, axis: concatenate(parts, axis),
    "Pad": _pad,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "ReduceSum": _sum,
    "ReduceMean": partial(_sum, mean=True),
    "ArgMax": _argmax,
    "GatherElements": _pick,
    "LogSoftmax": lambda p, x, axis: p.along(Kind.LOG_SOFTMAX, x, axis),
    "Softmax": lambda p, x, axis: p.apply(Function.EXP, p.along(Kind.LOG_SOFTMAX, x, axis)),
    "LayerNormalization": _layer_norm,
    "Conv": _convolve,
    "MaxPool": _max_pool,
    # Only in the actors of older checkpoints, which torch's own exporter wrote.
    "Constant": lambda p, value: value,
    "ConstantOfShape": lambda p, shape, value: np.full(_known(shape), value.item(), value.dtype),
    "Shape": lambda p, x: np.array(x.shape, np.int64),
    "Expand": lambda p, x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, _known(shape))),
    "Unsqueeze": lambda p, x, axes: np.expand_dims(x, _known(axes)),
}
