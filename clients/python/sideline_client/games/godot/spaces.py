"""The plugin's descriptions of observations and actions as spaces, and its observations as columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sideline_client.games.options import ImageOrder
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Layout, Space

RGB, RGBA = 3, 4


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
        value = observations[agent].get(space.name) if isinstance(observations[agent], dict) else None
        if space.dtype == "uint8" and not value:
            raise SidelineError(
                f"Agent {agent} has no pixels for {space.name!r}. If that is a camera, leave out "
                "--no-graphics, since a headless game draws nothing. With no display, run under xvfb-run."
            )
        if value is None:
            raise SidelineError(f"Agent {agent} has no observation {space.name!r}, which it declared.")
        try:
            values.append(sensor.read(space, value))
        except (TypeError, ValueError, OverflowError) as error:
            raise SidelineError(
                f"Observation {space.name!r} of agent {agent} is not the declared {space}: {error}."
            ) from None
    return np.array(values)


def unwrap(value: Any) -> Any:
    """A list of one stands for its number."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def count(what: str, value: Any, most: int = 2**31 - 1) -> int:
    number = unwrap(value)
    if not isinstance(number, int | float) or not 0 < number <= most or number % 1:
        raise SidelineError(f"{what} is {value!r:.80}, but expected a whole number from 1 to {most:,}.")
    return int(number)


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
        case {"space": "box", "size": size}:
            shape = tuple(_count(key, side) for side in (size if isinstance(size, list) else [size]))
            if "2d" in key:
                return Sensor(_image(key, shape, image_order), _read_pixels)
            return Sensor(Space("box", shape, name=key), _read_numbers)
        case {"space": "discrete", "size": size}:
            return Sensor(Space("discrete", name=key, sizes=(_count(key, size),)), _read_numbers)
        case {"space": "repeated", "subspace": "box", "size": size, "max_length": most}:
            shape = _count(key, most), _count(key, size)
            return Sensor(Space("box", shape, name=key, layout="entities"), _read_entities)
    raise SidelineError(
        f"The observation {key!r} is {entry!r:.80}, but expected a size, and a space that is 'box', "
        "'discrete' or 'repeated'."
    )


def _image(key: str, shape: tuple[int, ...], order: ImageOrder) -> Space:
    """The plugin declares channels first, but sends Image.get_data(), where they come last.

    No Image has more than four, so more are frames that the game has joined, one after another.
    """
    layout: Layout = "flat"
    match shape:
        case _, _:
            layout = "image_chw"
        case channels, height, width if channels <= RGBA and order != ImageOrder.CHW:
            shape, layout = (height, width, channels), "image_hwc"
        case channels, height, width:
            layout = "image_chw" if channels <= RGBA or channels < min(height, width) else "image_hwc"
    return Space("box", shape, name=key, dtype="uint8", layout=layout)


def _count(key: str, size: Any) -> int:
    return count(f"The size of {key!r}", size)


def _numbers(value: Any) -> Array:
    """Flat, however they were nested. Booleans count, and null is NaN, since Godot writes that so."""
    try:
        return np.array(value, float).ravel()
    except ValueError:
        if not isinstance(value, list):
            raise
        return np.concatenate([np.array(part, float).ravel() for part in value])


def _read_numbers(space: Space, value: Any) -> Array:
    if (values := _numbers(value)).size != space.width:
        raise ValueError(f"it has {values.size} numbers")
    return values.reshape(space.shape)


def _read_pixels(space: Space, text: Any) -> Array:
    if not isinstance(text, str):
        raise TypeError("a key that contains '2d' is an image, whose value is its bytes as hex")
    data = np.frombuffer(bytes.fromhex(text), np.uint8)
    if data.size == 2 * space.width:  # older plugins send float16, where 1 is white
        light = np.nan_to_num(data.view("<f2").astype(np.float32)).clip(0, 1)
        data = np.rint(light * 255).astype(np.uint8)
    elif space.layout == "image_hwc" and space.shape[-1] == RGB and data.size * RGB == space.width * RGBA:
        data = data.reshape(-1, RGBA)[:, :RGB]  # the Compatibility renderer's images always have alpha
    if data.size != space.width:
        raise ValueError(f"it has {data.size:,} bytes")
    return data.reshape(space.shape)


def _read_entities(space: Space, entities: Any) -> Array:
    most, features = space.shape
    if len(entities) > most:
        raise ValueError(f"it has {len(entities)} entries")
    padded = np.zeros(space.shape, np.float32)
    padded[: len(entities)] = _numbers(entities).reshape(len(entities), features)
    return padded
