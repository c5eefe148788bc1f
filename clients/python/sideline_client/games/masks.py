"""Where Gymnasium's and PettingZoo's environments put their action masks."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sideline_client.protocol.spaces import Array


def find_mask(observation: Any, info: Mapping[str, Any]) -> Array | None:
    """The `action_mask` of the observation or else of the info. One for each branch becomes one for all."""
    within = isinstance(observation, Mapping) and "action_mask" in observation
    mask = observation["action_mask"] if within else info.get("action_mask")
    if mask is None:
        return None
    return np.concatenate(mask, axis=-1) if isinstance(mask, tuple) else np.asarray(mask)
