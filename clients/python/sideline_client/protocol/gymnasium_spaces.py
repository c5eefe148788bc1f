"""Gymnasium's spaces as ours, and our actions as its spaces hold them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Layout, Space

SMALLEST_IMAGE = 20  # pixels a side; a smaller array is more likely a board than a picture
MOST_CHOICES = 256  # in a box of whole numbers; a policy learns of each value apart


def as_space(space: Any, for_actions: bool = False) -> Space:
    """`space` itself if it is one of ours, and otherwise the same as that Gymnasium space."""
    if isinstance(space, Space):
        return space
    from gymnasium import spaces  # only the games that use Gymnasium pay for its import

    match space:
        case spaces.Box() if for_actions and space.dtype.kind != "f":
            return _choices(space)
        case spaces.Box():
            return Space(
                "box",
                space.shape,
                dtype="uint8" if space.dtype == np.uint8 else "float32",
                layout=_layout(space),
                low=_bound(space.low),
                high=_bound(space.high),
            )
        case spaces.Discrete():
            return Space("discrete", sizes=(int(space.n),), starts=_starts(np.array(space.start)))
        case spaces.MultiDiscrete():
            sizes = tuple(space.nvec.ravel().tolist())
            return Space("multi_discrete", space.shape, sizes=sizes, starts=_starts(space.start))
        case spaces.MultiBinary():
            return Space("multi_binary", space.shape)
        case spaces.Dict() if all(isinstance(key, str) for key in space):
            parts = (replace(as_space(space[key], for_actions), name=key) for key in space)
            return Space("dict", parts=tuple(parts))
        case spaces.Tuple():
            return Space("tuple", parts=tuple(as_space(part, for_actions) for part in space.spaces))
    raise SidelineError(
        f"The space {space!r:.200} is not supported. Use Gymnasium's Box, Discrete, MultiDiscrete or "
        "MultiBinary, or a Tuple of them, or a Dict of them with strings for keys."
    )


def action_converter(given: Any) -> Callable[[Any], Any]:
    """Gives a batch of actions the types of the game's own action space, so that it contains each."""
    if isinstance(given, Space):
        return lambda batch: batch
    space, leaves = as_space(given, for_actions=True), list(_leaves(given))
    if not space.parts:
        return lambda batch: _convert(batch, given)
    return lambda batch: space.join(map(_convert, space.split(batch), leaves))


def _leaves(space: Any) -> Iterator[Any]:
    if (parts := getattr(space, "spaces", None)) is None:
        yield space
    else:
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _leaves(part)


def _convert(values: Array, leaf: Any) -> Array:
    if values.dtype == leaf.dtype:
        return values
    values = values.astype(leaf.dtype)
    # Two bounds may have no float32 between them.
    return values.clip(leaf.low, leaf.high) if values.dtype.kind == "f" and hasattr(leaf, "low") else values


def _choices(box: Any) -> Space:
    """A box of whole numbers, as a choice for each."""
    sizes = box.high.astype(float) - box.low + 1
    if (sizes > MOST_CHOICES).any():
        raise SidelineError(
            f"The action space has {box}, whose whole numbers have more than {MOST_CHOICES} values each. "
            "Use a Box of floats and round them, or Discrete or MultiDiscrete."
        )
    counts = tuple(sizes.astype(int).ravel().tolist())
    return Space("multi_discrete", box.shape, sizes=counts, starts=_starts(box.low.astype(int)))


def _layout(box: Any) -> Layout:
    shape = box.shape
    if len(shape) == 2:  # a table has two sides too, but not the range of a grey picture
        is_grey = (box.low == 0).all() and any((box.high == white).all() for white in (1, 255))
        return "image_chw" if is_grey and min(shape) >= SMALLEST_IMAGE else "flat"
    frame = shape[-3:]
    if len(shape) not in (3, 4) or sorted(frame)[1] < SMALLEST_IMAGE:
        return "flat"
    return "image_chw" if frame[0] < frame[2] else "image_hwc"


def _bound(values: Array) -> tuple[float, ...]:
    flat = values.ravel().astype(float)
    return tuple((flat[:1] if (flat == flat[:1]).all() else flat).tolist())


def _starts(values: Array) -> tuple[int, ...]:
    return tuple(values.ravel().tolist()) if values.any() else ()
