"""Where Gymnasium's and PettingZoo's environments put their action masks, and the forms that those take."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from sideline_client.protocol.columns import Array, as_column, shape_of

KEY = "action_mask"


def find_mask(observation: Any, info: Any) -> Any:
    """The `action_mask` of the observation, or else of the info, which may be anything. Or None."""
    if isinstance(observation, Mapping) and KEY in observation:
        return observation[KEY]
    return info.get(KEY) if isinstance(info, Mapping) else None


def stack_masks(masks: Sequence[Any], width: int) -> Array | None:
    """A mask or None for each agent, as [agents, width]. None if there is nothing to forbid."""
    if not width or all(mask is None for mask in masks):
        return None
    rows = [np.ones(width, np.uint8) if mask is None else _end_to_end(mask, width) for mask in masks]
    return as_column(rows, np.uint8, (len(rows), width), "the mask")


def unstack_masks(batch: Any) -> Any:
    """The mask in a batch of observations, by agent. One that is a tuple has the agents in each part."""
    return list(zip(*batch, strict=True)) if isinstance(batch, tuple) else batch


def _end_to_end(mask: Any, width: int) -> Any:
    """A mask may be shaped like a board, or have a part for each branch."""
    if isinstance(mask, np.ndarray) and mask.size == width:
        return mask.ravel()
    is_in_parts = isinstance(mask, list | tuple | np.ndarray) and shape_of(mask) and all(map(shape_of, mask))
    return list(chain.from_iterable(mask)) if is_in_parts and sum(map(len, mask)) == width else mask
