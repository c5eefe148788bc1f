"""Each torch operation that can be traced, as ONNX nodes. To add one, give it a line in `OPERATIONS`.

Each takes the graph, torch's result `y`, and then torch's own arguments, and returns the result's name.
No node reads a shape: the first side is -1, and the others are constants.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function

from sideline.export.graph import Graph, Value, element_type

Sides = int | Sequence[int]


@wrap_torch_function(lambda log_probs: [log_probs])
def choose(log_probs: Tensor) -> Tensor:
    """In a graph, a choice drawn for each row. torch's `multinomial` would need the log of a masked zero."""
    return log_probs.argmax(1, keepdim=True)  # tracing needs only the shape


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotImplementedError(otherwise)


def _as(g: Graph, x: Tensor | float, dtype: torch.dtype) -> str:
    if not isinstance(x, Tensor) or x not in g.names:
        return g.name(torch.as_tensor(x, dtype=dtype))
    return g.name(x) if x.dtype == dtype else g.add("Cast", x, to=element_type(dtype))


def _convert(g: Graph, y: Tensor, x: Tensor, *_: Any, **__: Any) -> str:
    return _as(g, x, y.dtype)


def _elementwise(operator: str, g: Graph, y: Tensor, *operands: Tensor | float) -> str:
    return g.add(operator, *(_as(g, x, y.dtype) for x in operands))


def _less(g: Graph, y: Tensor, x: Tensor, other: Tensor | float) -> str:
    return g.add("Less", *(_as(g, side, torch.result_type(x, other)) for side in (x, other)))


def _clamp(g: Graph, y: Tensor, x: Tensor, min: Any = None, max: Any = None) -> str:
    _require(not isinstance(min, Tensor) and not isinstance(max, Tensor), "takes its bounds only as numbers")
    value = _as(g, x, y.dtype)
    limits = (torch.finfo if y.is_floating_point() else torch.iinfo)(y.dtype)
    low, high = limits.min if min is None else min, limits.max if max is None else max
    if g.opset < 11:
        return g.add("Clip", value, min=float(low), max=float(high))
    return g.add("Clip", value, _as(g, low, y.dtype), _as(g, high, y.dtype))


def _zeros_like(g: Graph, y: Tensor, x: Tensor) -> str:
    return g.add("Cast", g.add("Less", x, x), to=element_type(y.dtype))  # an infinity times 0 is not 0


def _expand_as(g: Graph, y: Tensor, x: Tensor | float, other: Tensor) -> str:
    return g.add("Add", _zeros_like(g, y, other), _as(g, x, y.dtype))


def _reshape(g: Graph, y: Tensor, x: Value, *_: Any, **__: Any) -> str:
    if isinstance(x, Tensor) and x.shape == y.shape:
        return g.name(x)
    return g.add("Reshape", x, [-1, *y.shape[1:]] if y.ndim else [])


def _permute(g: Graph, y: Tensor, x: Tensor, *dims: Any) -> str:
    order = dims if isinstance(dims[0], int) else dims[0]
    return g.add("Transpose", x, perm=[dim % x.ndim for dim in order])


def _transpose(g: Graph, y: Tensor, x: Tensor, dim0: int, dim1: int) -> str:
    dims = list(range(x.ndim))
    dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return _permute(g, y, x, *dims)


def _slice(g: Graph, x: Value, axis: int, start: int, end: int) -> str:
    if g.opset < 10:
        return g.add("Slice", x, starts=[start], ends=[end], axes=[axis])
    return g.add("Slice", x, [start], [end], [axis])


def _index(g: Graph, y: Tensor, x: Tensor, index: Any) -> str:
    index = index if isinstance(index, tuple) else (index,)
    if ellipses := [at for at, part in enumerate(index) if part is ...]:
        whole = [slice(None)] * (x.ndim + 1 - sum(part is not None for part in index))
        index = *index[: ellipses[0]], *whole, *index[ellipses[0] + 1 :]
    value, parts = g.name(x), [part for part in index if part is not None]
    _require(all(type(part) in (int, slice) for part in parts), "takes only numbers and slices")
    for axis, part in reversed(list(enumerate(parts))):  # a number takes its side away
        places = range(x.shape[axis])[part]
        if isinstance(places, int):
            value = g.add("Gather", value, torch.tensor(places), axis=axis)
        elif len(places) < x.shape[axis]:
            _require(places.step == 1, "takes no slice with a step")
            value = _slice(g, value, axis, places.start, places.stop)
    return _reshape(g, y, value) if None in index else value


def _cat(g: Graph, y: Tensor, tensors: Sequence[Tensor], dim: int = 0) -> str:
    parts = [_as(g, x, y.dtype) for x in tensors]
    return g.add("Concat", *parts, axis=dim % y.ndim) if len(parts) > 1 else parts[0]


def _pad(g: Graph, y: Tensor, x: Tensor, pad: Sequence[int], mode: str, value: float | None) -> str:
    _require(mode == "constant", "pads only with a constant")
    last_first = [*pad, *[0] * (2 * x.ndim - len(pad))]
    return g.add("Pad", x, last_first[-2::-2] + last_first[::-2], _as(g, value or 0, y.dtype))


def _reduce(operator: str, g: Graph, y: Tensor, x: Tensor, dim: Sides, keepdim: bool = False) -> str:
    value, axes = _as(g, x, y.dtype), [axis % x.ndim for axis in _each(dim, 1)]
    if operator == "ReduceSum" and g.opset >= 13:
        return g.add(operator, value, axes, keepdims=int(keepdim))
    return g.add(operator, value, axes=axes, keepdims=int(keepdim))


def _argmax(g: Graph, y: Tensor, x: Tensor, dim: int, keepdim: bool = False) -> str:
    return g.add("ArgMax", x, axis=dim % x.ndim, keepdims=int(keepdim))


def _softmax(operator: str, g: Graph, y: Tensor, x: Tensor, dim: int, **_: Any) -> str:
    _require(g.opset >= 13 or dim % x.ndim == x.ndim - 1, f"works only on the last side, at opset {g.opset}")
    return g.add(operator, _as(g, x, y.dtype), axis=dim % x.ndim)


def _linear(g: Graph, y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> str:
    if x.ndim == 2 and bias is not None:
        return g.add("Gemm", x, weight, bias, transB=1)
    product = g.add("MatMul", x, g.add("Transpose", weight, perm=[1, 0]))
    return product if bias is None else g.add("Add", bias, product)


def _convolve(g: Graph, y: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, *options: Any) -> str:
    *window, groups = options
    given = [x, weight] if bias is None else [x, weight, bias]
    return g.add("Conv", *given, group=groups, **_window(x, weight.shape[2:], *window))


def _max_pool(g: Graph, y: Tensor, x: Tensor, kernel: Sides, *, ceil_mode: bool, **options: Any) -> str:
    _require(not (ceil_mode or options.pop("return_indices")), "takes neither ceil_mode nor return_indices")
    window = _window(x, kernel, **options)
    if set(window["dilations"]) == {1}:  # opset 9 has no such attribute
        del window["dilations"]
    return g.add("MaxPool", x, **window)


def _average_pool(
    g: Graph, y: Tensor, x: Tensor, kernel: Sides, stride: Sides, padding: Sides, *rest: Any
) -> str:
    _require(rest in ((False, True), (False, True, None)), "takes only a kernel, a stride and a padding")
    window = _window(x, kernel, stride, padding, 1)
    del window["dilations"]
    return g.add("AveragePool", x, count_include_pad=1, **window)


def _adaptive_average_pool(g: Graph, y: Tensor, x: Tensor, *_: Any) -> str:
    kernel, left = zip(*map(divmod, x.shape[2:], y.shape[2:]), strict=True)
    _require(not any(left), "gives only sides that divide those of its input")
    return _average_pool(g, y, x, kernel, kernel, 0, False, True)


def _window(
    x: Tensor, kernel: Sides, stride: Sides | None, padding: Sides, dilation: Sides
) -> dict[str, Any]:
    _require(not isinstance(padding, str), "takes its padding only as numbers")
    sides = {"kernel_shape": kernel, "strides": stride or kernel, "pads": padding, "dilations": dilation}
    window = {key: _each(side, x.ndim - 2) for key, side in sides.items()}
    return window | {"pads": window["pads"] * 2}


def _each(sides: Sides, count: int) -> list[int]:
    return [sides] * count if isinstance(sides, int) else list(sides)


def _layer_norm(
    g: Graph, y: Tensor, x: Tensor, shape: Sequence[int], weight: Tensor, bias: Tensor, eps: float
) -> str:
    return g.add("LayerNormalization", x, weight, bias, axis=-len(shape), epsilon=eps)


def _batch_norm(g: Graph, y: Tensor, x: Tensor, mean: Tensor, variance: Tensor, **options: Any) -> str:
    weight, bias = options["weight"], options["bias"]
    _require(not options["training"] and weight is not None, "needs running statistics and weights")
    return g.add("BatchNormalization", x, weight, bias, mean, variance, epsilon=options["eps"])


def _dropout(g: Graph, y: Tensor, x: Tensor, p: float, training: bool) -> str:
    _require(not training, "needs `training=self.training`")
    return g.name(x)


def _gelu(g: Graph, y: Tensor, x: Tensor, approximate: str = "none") -> str:
    _require(approximate == "none", "takes no approximation")
    return g.add("Mul", g.add("Mul", x, 0.5), g.add("Add", g.add("Erf", g.add("Mul", x, 0.5**0.5)), 1.0))


def _softplus(g: Graph, y: Tensor, x: Tensor, beta: float = 1, threshold: float = 20) -> str:
    _require((beta, threshold) == (1, 20), "takes neither beta nor threshold")
    return g.add("Softplus", x)


# These have the same name in ONNX, with a capital.
_NAMESAKES = "abs add cos div exp log mul neg pow relu sigmoid sign sin sqrt sub tanh"

OPERATIONS: dict[str, Callable[..., str]] = {
    **{name: partial(_elementwise, name.title()) for name in _NAMESAKES.split()},
    **dict.fromkeys(["bool", "clone", "contiguous", "detach", "float", "int", "long", "to"], _convert),
    **dict.fromkeys(["flatten", "reshape", "squeeze", "unflatten", "unsqueeze", "view"], _reshape),
    "maximum": partial(_elementwise, "Max"),
    "minimum": partial(_elementwise, "Min"),
    "matmul": partial(_elementwise, "MatMul"),
    "__rsub__": lambda g, y, x, other: _elementwise("Sub", g, y, other, x),
    "lt": _less,
    "clamp": _clamp,
    "zeros_like": _zeros_like,
    "ones_like": lambda g, y, x: _expand_as(g, y, 1, x),
    "randn_like": lambda g, y, x: g.add("RandomNormalLike", x),
    "choose": lambda g, y, x: g.add("Multinomial", x, dtype=element_type(y.dtype), sample_size=1),
    "expand_as": _expand_as,
    "permute": _permute,
    "transpose": _transpose,
    "__getitem__": _index,
    "index_select": lambda g, y, x, dim, index: g.add("Gather", x, index, axis=dim % x.ndim),
    "gather": lambda g, y, x, dim, index: g.add("GatherElements", x, index, axis=dim),
    "cat": _cat,
    "pad": _pad,
    "sum": partial(_reduce, "ReduceSum"),
    "mean": partial(_reduce, "ReduceMean"),
    "amax": partial(_reduce, "ReduceMax"),
    "argmax": _argmax,
    "softmax": partial(_softmax, "Softmax"),
    "log_softmax": partial(_softmax, "LogSoftmax"),
    "linear": _linear,
    **dict.fromkeys(["conv1d", "conv2d"], _convolve),
    **dict.fromkeys(["max_pool1d", "max_pool2d"], _max_pool),
    "avg_pool2d": _average_pool,
    "adaptive_avg_pool2d": _adaptive_average_pool,
    "batch_norm": _batch_norm,
    "dropout": _dropout,
    "layer_norm": _layer_norm,
    "leaky_relu": lambda g, y, x, negative_slope: g.add("LeakyRelu", x, alpha=float(negative_slope)),
    "elu": lambda g, y, x, alpha: g.add("Elu", x, alpha=float(alpha)),
    "gelu": _gelu,
    "silu": lambda g, y, x: g.add("Mul", x, g.add("Sigmoid", x)),
    "softplus": _softplus,
}
