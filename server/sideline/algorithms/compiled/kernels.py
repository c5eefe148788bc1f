"""The cheapest calls that write an operation's result into given memory.

A call into NumPy costs a quarter of one into torch, and its tanh an eighth. Torch keeps the large products,
and runs whatever is not listed here. A kernel takes the result's tensor and then the operation's arguments.
It gives None for arguments that it does not cover. If it works number by number, the result may be an input.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sideline.algorithms.compiled.recording import Operation, Table
from sideline.algorithms.compiled.trees import leaves

Calls = list[Callable[[], object]]
aten = torch.ops.aten

NARROW = 4  # NumPy pays for each row, so it takes a matrix with no more columns than this by column
MANY = 4096  # numbers, from which torch's loops make up for its dearer calls
SKINNY = 32  # NumPy is several times as fast at a product that has a shorter side than this
SMALL_PRODUCT = 1 << 18  # multiplications, below which NumPy's library starts no threads of its own


def calls_for(operation: Operation, args: Any, kwargs: dict[str, Any], results: list[Tensor | None]) -> Calls:
    kernel = KERNELS.get(operation.function)
    if kernel and not kwargs.keys() - _PLACEMENT and (calls := kernel(results[0], *args)) is not None:
        return calls
    function = operation.function
    if operation.is_in_place:
        return [partial(function, *args, **kwargs)]
    if (writer := _writing(function)) and all(result is not None for result in results):
        names = [argument.name for argument in writer._schema.arguments if argument.is_out]
        return [partial(writer, *args, **kwargs, **dict(zip(names, results, strict=True)))]

    def through_torch() -> None:
        for result, made in zip(results, leaves(function(*args, **kwargs)), strict=True):
            if result is not None:
                result.copy_(made)

    return [through_torch]


@cache
def _writing(function: Any) -> Any:
    """Its overload that writes into given tensors, if it has one that does so directly."""

    def inputs(overload: Any) -> list[tuple[str, str]]:
        return [(each.name, str(each.type)) for each in overload._schema.arguments if not each.is_out]

    overloads = (getattr(function.overloadpacket, name) for name in function.overloadpacket.overloads())
    direct = (each for each in overloads if each._schema.is_mutable and torch.Tag.generated not in each.tags)
    return next((each for each in direct if inputs(each) == inputs(function)), None)


def _array(value: Any, like: Tensor) -> Any:
    """A Python number is converted once, and not at each call."""
    if isinstance(value, Tensor):
        return value.numpy()
    return np.array(value, like.numpy().dtype) if like.is_floating_point() else value


def _each(ufunc: np.ufunc, out: Tensor, *inputs: Any) -> Calls:
    like = next(value for value in (*inputs, out) if isinstance(value, Tensor))
    arrays = [_array(value, like) for value in inputs]
    tensors = [value for value in (*inputs, out) if isinstance(value, Tensor) and value.dim()]
    is_flat = all(tensor.shape == out.shape and tensor.is_contiguous() for tensor in tensors)
    if is_flat or not out.dim() or out.shape[-1] > NARROW:
        return [partial(ufunc, *arrays, out=out.numpy())]
    return [partial(ufunc, *arrays, out=out.numpy(), order="F")]


def _arithmetic(
    ufunc: np.ufunc, in_torch: Any, out: Tensor, a: Tensor, b: Any, alpha: Any = 1
) -> Calls | None:
    if alpha != 1:
        return None
    spreads = isinstance(b, Tensor) and b.dim() and a.shape != b.shape
    if spreads and out.numel() >= MANY and out.shape[-1] > NARROW:
        return [partial(in_torch, a, b, out=out)]
    return _each(ufunc, out, a, b)


def _copy(out: Tensor, source: Tensor, *_: Any) -> Calls:
    if out.dim() == 2 and out.shape[1] <= NARROW and out.dtype == source.dtype != torch.bool:
        return _each(np.positive, out, source)
    return [partial(np.copyto, out.numpy(), source.numpy(), "unsafe")]


def _cat(out: Tensor, parts: list[Tensor], dim: int = 0) -> Calls:
    parts = [part for part in parts if part.numel()]
    if dim == 0:
        return [partial(np.concatenate, [part.numpy() for part in parts], 0, out.numpy())]
    places = out.split([part.shape[dim] for part in parts], dim)
    return [call for place, part in zip(places, parts, strict=True) for call in _copy(place, part)]


def _stack(out: Tensor, parts: list[Tensor], dim: int = 0) -> Calls:
    return _cat(out, [part.unsqueeze(dim) for part in parts], dim)


def _slice_backward(out: Tensor, gradient: Tensor, _: Any, dim: int, *bounds: int) -> Calls:
    return [partial(out.numpy().fill, 0), *_copy(aten.slice(out, dim, *bounds), gradient)]


def _select_rows(out: Tensor, source: Tensor | Table, dim: int, index: Tensor) -> Calls:
    table = source if isinstance(source, Table) else Table(source)
    picks, into = index.numpy(), out.numpy()
    return [lambda: table.rows.take(picks, dim, into, "wrap")]  # in its default mode, it writes to a copy


def _one_in_each_row(x: Tensor, dim: int, index: Tensor) -> tuple[Calls, Any] | None:
    """Calls that work out where these columns lie in the flattened matrix, and the array that they fill."""
    if dim != 1 or x.dim() != 2 or index.shape != (len(x), 1) or not x.is_contiguous():
        return None
    starts = np.arange(len(x))[:, None] * x.shape[1]
    places = np.empty_like(starts)
    return [partial(np.add, starts, index.numpy(), places)], places


def _gather(out: Tensor, x: Tensor, dim: int, index: Tensor) -> Calls | None:
    found = _one_in_each_row(x, dim, index)
    if not found:
        return None
    return [*found[0], partial(x.numpy().take, found[1], None, out.numpy(), "wrap")]


def _scatter_add(out: Tensor, x: Tensor, dim: int, index: Tensor, added: Tensor) -> Calls | None:
    found = _one_in_each_row(out, dim, index) if added.shape == index.shape else None
    if not found:
        return None
    return [
        *found[0],
        partial(np.copyto, out.numpy(), x.numpy()),
        partial(np.add.at, out.numpy().reshape(-1), found[1][:, 0], added.numpy()[:, 0]),
    ]


def _product(out: Tensor, a: Tensor, b: Tensor) -> Calls:
    if out.dim() == 3 and out.shape[0] <= 2:
        return [call for parts in zip(out, a, b, strict=True) for call in _product(*parts)]
    # Two libraries' threads would take the cores from each other.
    is_alone = torch.get_num_threads() == 1 or out.numel() * a.shape[1] < SMALL_PRODUCT
    if out.dim() == 2 and min(*out.shape, a.shape[1]) < SKINNY and is_alone and out.is_contiguous():
        return [partial(np.dot, a.numpy(), b.numpy(), out.numpy())]
    return [partial(torch.mm if out.dim() == 2 else torch.bmm, a, b, out=out)]


def _affine(out: Tensor, bias: Tensor, a: Tensor, b: Tensor) -> Calls:
    if out.shape[-1] < SKINNY:
        return _product(out, a, b) + _each(np.add, out, out, bias)
    if out.dim() == 2:
        return [partial(torch.addmm, bias, a, b, out=out)]
    layers = zip(out, bias.expand_as(out), a, b, strict=True)
    return [call for layer in layers for call in _affine(*layer)]


def _sum(out: Tensor, x: Tensor, dims: Any = None, _: bool = False, scale: float = 1) -> Calls | None:
    """As a product with ones, which is several times as fast."""
    if not x.dtype == out.dtype == torch.float32:
        return None
    dims = [dim % max(x.dim(), 1) for dim in dims] if dims else list(range(x.dim()))
    if len(dims) == x.dim() and x.is_contiguous():
        x, dims = x.view(1, -1), [1]
    if len(dims) != 1 or x.numel() >= SMALL_PRODUCT or not out.is_contiguous():
        return None
    rows = np.moveaxis(x.numpy(), dims[0], -1)
    ones, into = np.full(rows.shape[-1], scale, np.float32), out.numpy().reshape(rows.shape[:-1])
    if len(ones) == 1:
        return [partial(np.multiply, rows[..., 0], ones.reshape(()), into)]
    return [partial(np.dot if x.dim() == 2 else np.matmul, rows, ones, into)]


def _mean(out: Tensor, x: Tensor, dims: Any = None, _: bool = False) -> Calls | None:
    return _sum(out, x, dims, scale=out.numel() / max(x.numel(), 1))


def _clamp(out: Tensor, x: Tensor, low: Any = None, high: Any = None) -> Calls | None:
    if low is None or high is None:
        return _each(np.minimum, out, x, high) if low is None else _each(np.maximum, out, x, low)
    if isinstance(high, Tensor):  # it may be the result's memory
        return None
    return _each(np.maximum, out, x, low) + _each(np.minimum, out, out, high)


def _where(out: Tensor, condition: Tensor, a: Tensor, b: Tensor) -> Calls:
    into, arrays = out.numpy(), (condition.numpy(), a.numpy(), b.numpy())
    return [lambda: into.__setitem__(..., np.where(*arrays))]


def _log_softmax(out: Tensor, x: Tensor, dim: int, _: bool) -> Calls | None:
    """Of a few choices, with each choice's numbers side by side."""
    if x.dim() != 2 or dim != 1 or x.shape[1] > SKINNY:
        return None
    (shifted, chances), each = np.empty((2, *x.T.shape), np.float32), np.empty(len(x), np.float32)
    return [
        partial(np.copyto, shifted, x.numpy().T),
        partial(np.maximum.reduce, shifted, 0, None, each),
        partial(np.subtract, shifted, each, shifted),
        partial(np.exp, shifted, chances),
        partial(np.dot, np.ones(len(chances), np.float32), chances, each),
        partial(np.log, each, each),
        partial(np.subtract, shifted, each, out.numpy().T, order="C"),
    ]


def _log_softmax_backward(out: Tensor, gradient: Tensor, result: Tensor, dim: int, _: Any) -> Calls | None:
    total = torch.empty_like(gradient.narrow(dim, 0, 1), memory_format=torch.contiguous_format)
    summing = _sum(total, gradient, [dim])
    return summing and [
        *summing,
        *_each(np.exp, out, result),
        *_each(np.multiply, out, out, total),
        *_each(np.subtract, out, gradient, out),
    ]


def _extreme(
    ufunc: np.ufunc, out: Tensor, x: Tensor, dims: list[int] | None = None, _: bool = False
) -> Calls | None:
    if dims != [0] or x.dim() < 2:
        return None
    return [partial(ufunc.reduce, x.numpy(), 0, None, out.numpy().reshape(x.shape[1:]))]


def _argmax(out: Tensor, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Calls:
    return [partial(x.numpy().argmax, dim, out.numpy(), keepdims=keepdim)]


def _power(out: Tensor, x: Tensor, power: float) -> Calls | None:
    return (
        _each(np.multiply, out, x, x) if power == 2 else _each(np.multiply, out, x, 1) if power == 1 else None
    )


_PLACEMENT = {"dtype", "layout", "device", "pin_memory", "memory_format"}  # the result's tensor has these
_UFUNCS = {
    "abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "tanh": np.tanh,
    "maximum": np.maximum, "minimum": np.minimum, "logical_and": np.logical_and,
}  # fmt: skip
_COMPARISONS = {
    "eq": np.equal, "ge": np.greater_equal, "gt": np.greater, "le": np.less_equal, "lt": np.less,
}  # fmt: skip
_ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}

KERNELS: dict[Any, Callable[..., Calls | None]] = {
    **{getattr(aten, name).default: partial(_each, ufunc) for name, ufunc in _UFUNCS.items()},
    **{
        getattr(getattr(aten, name), other): partial(_each, ufunc)
        for name, ufunc in _COMPARISONS.items()
        for other in ("Tensor", "Scalar")
    },
    **{
        getattr(getattr(aten, name), other): partial(_arithmetic, ufunc, getattr(torch, name))
        for name, ufunc in _ARITHMETIC.items()
        for other in ("Tensor", "Scalar")
    },
    # NumPy's own `negative` reads the wrong numbers where they lie 16 bytes apart, as of 2.4.
    aten.neg.default: lambda out, x: _each(np.multiply, out, x, -1),
    aten.relu.default: lambda out, x: [partial(torch.clamp_min, x, 0, out=out)],
    aten.rsub.Scalar: lambda out, x, y, alpha=1: _each(np.subtract, out, y, x) if alpha == 1 else None,
    aten.pow.Tensor_Scalar: _power,
    aten.amin.default: partial(_extreme, np.minimum),
    aten.argmax.default: _argmax,
    aten.randn_like.default: lambda out, _: [out.normal_],
    aten.mv.default: lambda out, a, b: _product(out[:, None], a, b[:, None]),
    aten.gather.default: _gather,
    aten.scatter_add.default: _scatter_add,
    aten.clamp.default: _clamp,
    aten.clamp.Tensor: _clamp,
    aten.where.self: _where,
    aten._to_copy.default: _copy,
    aten.clone.default: _copy,
    aten.cat.default: _cat,
    aten.stack.default: _stack,
    aten.slice_backward.default: _slice_backward,
    aten.index_select.default: _select_rows,
    aten.mm.default: _product,
    aten.bmm.default: _product,
    aten.addmm.default: _affine,
    aten.baddbmm.default: _affine,
    aten.sum.default: _sum,
    aten.sum.dim_IntList: _sum,
    aten.mean.default: _mean,
    aten.mean.dim: _mean,
    aten._log_softmax.default: _log_softmax,
    aten._log_softmax_backward_data.default: _log_softmax_backward,
}
