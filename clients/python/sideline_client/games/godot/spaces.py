"""The plugin's descriptions of observations and actions as spaces, and its observations as columns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from sideline_client.errors import SidelineError
from sideline_client.games.options import ImageOrder
from sideline_client.protocol.spaces import Array, Space

MOST_CHANNELS = 4


@dataclass(frozen=True)
class Sensor:
    """One key of an agent's observation. `read` raises TypeError or ValueError for a value that is unfit."""

    space: Space
    read: Callable[[Space, Any], Any]


def find_sensors(description: Any, image_order: ImageOrder) -> list[Sensor]:
    return [_sensor(key, entry, image_order) for key, entry in _entries(description, "observation")]


def action_space(description: Any) -> Space:
    return Space("dict", parts=tuple(_head(key, entry) for key, entry in _entries(description, "action")))


def read_column(sensor: Sensor, observations: Sequence[Any], agents: Sequence[int]) -> Array:
    """What these agents see, out of all the game's observations."""
    space, values = sensor.space, []
    for agent in agents:
        if not isinstance(observations[agent], dict) or space.name not in observations[agent]:
            raise SidelineError(f"Agent {agent} has no observation {space.name!r}, which it declared.")
        try:
            values.append(sensor.read(space, observations[agent][space.name]))
        except (TypeError, ValueError, OverflowError) as error:
            raise SidelineError(
                f"Observation {space.name!r} of agent {agent} is not the declared {space}: {error}."
            ) from None
    return np.array(values)


def _entries(description: Any, role: str) -> list[tuple[str, Any]]:
    if not description or not isinstance(description, dict):
        raise SidelineError(f"The {role} space is {description!r:.80}, but expected a dictionary with a key.")
    return list(description.items())


def _head(key: str, entry: Any) -> Space:
    match entry:
        case {"action_type": "discrete", "size": size}:
            return Space("discrete", name=key, sizes=(_count(key, size),))
        case {"action_type": "continuous", "size": size}:
            return Space("box", (_count(key, size),), name=key, low=(-1.0,), high=(1.0,))
    raise SidelineError(
        f"The action {key!r} is {entry!r:.80}, but expected a size, and an action_type that is "
        "'discrete' or 'continuous'."
    )


def _sensor(key: str, entry: Any, image_order: ImageOrder) -> Sensor:
    match entry:
        case {"space": "box", "size": [*sides]} if "2d" in key:
            return Sensor(_image(key, [_count(key, side) for side in sides], image_order), _read_pixels)
        case {"space": "box", "size": [*sides]}:
            return Sensor(Space("box", tuple(map(partial(_count, key), sides)), name=key), _read_numbers)
        case {"space": "discrete", "size": size}:
            return Sensor(Space("discrete", name=key, sizes=(_count(key, size),)), _read_numbers)
        case {"space": "repeated", "subspace": "box", "size": [size], "max_length": most}:
            shape = _count(key, most), _count(key, size)
            return Sensor(Space("box", shape, name=key, layout="entities"), _read_entities)
    raise SidelineError(
        f"The observation {key!r} is {entry!r:.80}, but expected a 'box' whose size is a list, a 'discrete' "
        "whose size is a number, or a 'repeated' box."
    )


def _image(key: str, sides: list[int], order: ImageOrder) -> Space:
    """The plugin declares channels first, but sends Image.get_data(), where they come last."""
    if len(sides) != 3:
        return Space("box", tuple(sides), name=key, dtype="uint8")
    if sides[0] <= MOST_CHANNELS:
        if order == ImageOrder.CHW:
            return Space("box", tuple(sides), name=key, dtype="uint8", layout="image_chw")
        sides = [*sides[1:], sides[0]]
    return Space("box", tuple(sides), name=key, dtype="uint8", layout="image_hwc")


def _count(key: str, size: Any) -> int:
    if not isinstance(size, int | float) or not 0 < size < 2**31 or size % 1:
        raise SidelineError(f"The size of {key!r} has {size!r:.80}, but expected a whole number from 1.")
    return int(size)


def _read_numbers(space: Space, value: Any) -> Array:
    return np.array(value, float).reshape(space.shape)


def _read_pixels(space: Space, text: Any) -> Array:
    data = bytes.fromhex(text)
    if len(data) == 2 * math.prod(space.shape):  # older plugins send float16, where 1 is white
        light = np.nan_to_num(np.frombuffer(data, "<f2").astype(np.float32)).clip(0, 1)
        return np.rint(light * 255).astype(np.uint8).reshape(space.shape)
    return np.frombuffer(data, np.uint8).reshape(space.shape)


def _read_entities(space: Space, entities: Any) -> Array:
    most, features = space.shape
    if len(entities) > most:
        raise ValueError(f"it has {len(entities)} entries")
    padded = np.zeros(space.shape)
    padded[: len(entities)] = np.array(entities, float).reshape(len(entities), features)
    return padded
