"""Gymnasium's spaces as ours."""

from dataclasses import replace
from typing import Any

import numpy as np

from sideline_client.errors import SidelineError
from sideline_client.protocol.spaces import Array, Layout, Space

SMALLEST_IMAGE = 20  # pixels a side; a smaller array is more likely a board than a picture


def as_space(space: Any, for_actions: bool = False) -> Space:
    """`space` itself if it is one of ours, and otherwise the same as that Gymnasium space."""
    if isinstance(space, Space):
        return space
    from gymnasium import spaces  # only the games that use Gymnasium pay for its import

    match space:
        case spaces.Box() if for_actions and space.dtype.kind != "f":
            raise SidelineError(
                f"The action space has {space}. Whole numbers need Discrete or MultiDiscrete."
            )
        case spaces.Box():
            return Space(
                "box",
                space.shape,
                dtype="uint8" if space.dtype == np.uint8 else "float32",
                layout=_layout(space.shape),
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


def _layout(shape: tuple[int, ...]) -> Layout:
    if len(shape) != 3 or sorted(shape)[1] < SMALLEST_IMAGE:
        return "flat"
    return "image_chw" if shape[0] < shape[2] else "image_hwc"


def _bound(values: Array) -> tuple[float, ...]:
    flat = values.ravel().astype(float)
    return tuple((flat[:1] if (flat == flat[:1]).all() else flat).tolist())


def _starts(values: Array) -> tuple[int, ...]:
    return tuple(values.ravel().tolist()) if values.any() else ()
