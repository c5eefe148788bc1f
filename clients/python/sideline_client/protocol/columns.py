"""Numbers as callers hold them, read into arrays.

NumPy alone would give every element the width of the longest text among them, and follow nested lists as
far as they go. So lists are opened here, a level at a time, and no further than the expected shape.
"""

import array
import math
import reprlib
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sideline_client.protocol.errors import SidelineError

Array = NDArray[Any]
Shape = tuple[int, ...]

_DEEPEST = 32
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_PYTHON_NUMBERS, _LISTS, _ARRAYS = {int, float}, {list, tuple}, {np.ndarray}
_FORM = attrgetter("shape", "dtype")


class _Misshapen(Exception):
    pass


def as_column(value: Any, dtype: Any, shape: Shape, label: str) -> Array:
    """A copy of `value` as an array of this shape, which, if integer, must lose nothing.

    Sides of 1 may be added or left out, so that 3, [3] and [[3]] are the same number.
    """
    if type(value) is np.ndarray and value.shape == shape:
        if value.dtype == dtype:
            return value.copy()
        given = value if value.dtype.kind in "biuf" else _read(value, shape, label)
    else:
        given = _read(value, shape, label)
    if np.dtype(dtype).kind == "f" or given.dtype.kind == "b":
        return given.astype(dtype, order="C")
    with np.errstate(invalid="ignore"):
        column = given.astype(dtype, order="C")
    if np.count_nonzero(column != given):
        wrong = given[column != given].flat[0]
        raise SidelineError(f"Got {label} with the value {wrong}, but expected {column.dtype.name} values.")
    return column


def as_bytes(value: Any, dtype: np.dtype[Any], shape: Shape, label: str) -> bytes:
    """The bytes of `as_column`, for a shape that begins with the rows. The commonest values are quick."""
    if type(value) is np.ndarray:
        if value.shape == shape and value.dtype == dtype:
            return value.tobytes()
    elif type(value) in _LISTS:
        if (len(value),) == shape and _PYTHON_NUMBERS.issuperset(map(type, value)):
            try:
                return array.array(dtype.char, value).tobytes()
            except (TypeError, OverflowError):
                pass  # a whole float may yet do, and `as_column` names what will not
        elif (
            len(value) == shape[0]
            and _ARRAYS.issuperset(map(type, value))
            and set(map(_FORM, value)) == {(shape[1:], dtype)}
        ):
            return b"".join(map(np.ndarray.tobytes, value))
    return as_column(value, dtype, shape, label).tobytes()


def size_of(value: Any) -> int:
    """How many numbers it has."""
    if type(value) is np.ndarray:
        return value.size
    return (
        len(value) if type(value) is list and value and type(value[0]) is int else math.prod(shape_of(value))
    )


def as_number(value: Any, label: str) -> float:
    return float(value if isinstance(value, float) else as_column(value, np.float64, (), label))


def as_flag(value: Any, label: str) -> bool:
    return value is True or (value is not False and value is not None and as_number(value, label) != 0)


def shape_of(value: Any) -> Shape:
    """Going by the first element at each depth."""
    sides: Shape = ()
    while _is_list(type(value)) and len(sides) < _DEEPEST:
        sides += (len(value),)
        value = next(iter(value), None)
    return sides + tuple(getattr(value, "shape", ()))


def shown(value: Any) -> str:
    """A short text for a value of any size."""
    try:
        return f"{reprlib.repr(value):.200}"
    except ValueError:  # Python will not write out thousands of digits
        return "a value with a huge number"


def _read(value: Any, shape: Shape, label: str) -> Array:
    try:
        if not math.prod(shape) and not size_of(value):
            return np.zeros(shape)
        return _flatten([value], _long_sides(shape), _DEEPEST).reshape(shape)
    except _Misshapen:
        found = shape_of(value)
        if _long_sides(found) == _long_sides(shape):
            raise SidelineError(f"Cannot read {label} as an array of numbers: its rows differ.") from None
        skip = int(found[:1] == shape[:1] and len(shape + found) > 2)
        raise SidelineError(
            f"Got {label} with shape {list(found[skip:])}, but expected {list(shape[skip:])}."
        ) from None
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:
        raise SidelineError(f"Cannot read {label} as an array of numbers: {error!s:.200}.") from None


def _flatten(items: list[Any], sides: Shape, depth: int) -> Array:
    """The numbers of all the items, end to end. Each item must have these sides, and may have sides of 1."""
    if not depth:
        raise ValueError("it is nested too deep")
    kinds = set(map(type, items))
    if all(issubclass(kind, _NUMBERS) for kind in kinds):
        if sides:
            raise _Misshapen
        numbers = np.array(items)
        return numbers.astype(float) if numbers.dtype == object else numbers  # past 64 bits
    if kinds == {np.ndarray} and len({(item.shape, item.dtype) for item in items}) == 1:
        if _long_sides(items[0].shape) != sides:
            raise _Misshapen
        if items[0].dtype.kind in "biuf":
            return np.array(items).ravel()
        return _flatten([each for item in items for each in item.ravel().tolist()], (), depth - 1)
    if all(map(_is_list, kinds)) and len(lengths := set(map(len, items))) == 1:
        if lengths != {1} and lengths != set(sides[:1]):
            raise _Misshapen
        return _flatten(list(chain.from_iterable(items)), sides if lengths == {1} else sides[1:], depth - 1)
    if (count := len(items)) > 1:  # of several sorts. Halves keep few arrays alive at once
        return np.concatenate(
            [_flatten(half, sides, depth) for half in (items[: count // 2], items[count // 2 :])]
        )
    return _flatten([_plain(items[0], is_number=not sides)], sides, depth - 1)


def _plain(value: Any, is_number: bool) -> Any:
    """A tensor, a Decimal or the like, as an array or a float."""
    if is_number and not isinstance(value, np.ndarray | np.generic) and hasattr(value, "__float__"):
        return float(value)
    if hasattr(value, "__array__") and not isinstance(value, np.generic):
        return np.asarray(value)
    raise TypeError(f"it holds {'None' if value is None else f'a {type(value).__name__}'}")


def _is_list(kind: type) -> bool:
    return kind is list or (issubclass(kind, Sequence) and not issubclass(kind, str | bytes))


def _long_sides(shape: Shape) -> Shape:
    return tuple([side for side in shape if side != 1])
