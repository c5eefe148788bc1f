"""A behavior's sensors: the space that each one has here, and how its observations become a column.

Every image is [height, width, channels] from here on, so a policy outlives Unity's change of layout.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.pngs import decode_pngs, png_size
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Space

_PLAIN, _SPATIAL, _VARIABLE = 1, 2, 4
_CHANNELS_FIRST: dict[tuple[int, ...], bool] = {
    (_PLAIN, _SPATIAL, _SPATIAL): True,
    (_SPATIAL, _SPATIAL, _PLAIN): False,
}


@dataclass(frozen=True)
class Sensor:
    index: int
    name: str
    shape: tuple[int, ...]
    """As the game declares it."""
    channels_first: bool
    space: Space
    """It has no name, since the teams of one behavior may name their sensors differently."""

    def __post_init__(self) -> None:
        if any(side < 1 for side in self.shape):
            raise SidelineError(
                f"The game's {self} declares the shape {list(self.shape)}, "
                "but every dimension must be at least 1."
            )

    @staticmethod
    def describe(
        index: int, name: str, shape: Sequence[int], sides: Sequence[int], uint8: bool, channels_first: bool
    ) -> Sensor:
        """`channels_first` is a guess, for an image whose `sides` do not tell."""
        shape = tuple(shape)
        if len(shape) != 3:
            is_buffer = len(shape) == 2 and tuple(sides[:1]) == (_VARIABLE,)
            space = Space("box", shape, layout="entities" if is_buffer else "flat")
            return Sensor(index, name, shape, False, space)
        channels_first = _CHANNELS_FIRST.get(tuple(sides), channels_first)
        hwc = (*shape[1:], shape[0]) if channels_first else shape
        space = Space("box", hwc, dtype="uint8" if uint8 else "float32", layout="image_hwc")
        return Sensor(index, name, shape, channels_first, space)

    @property
    def lasting_name(self) -> str:
        """Without the sizes that Unity adds, as in StackingSensor_size3_VectorSensor_size8."""
        return re.sub(r"^StackingSensor_size\d+_|(?<=VectorSensor)_size\d+$", "", self.name)

    @property
    def may_be_camera(self) -> bool:
        """Only its name tells a grid sensor from a camera."""
        return self.space.is_image and "grid" not in self.name.lower() and not self.is_one_hot_grid

    @property
    def is_one_hot_grid(self) -> bool:
        """Unity's Grid Sensor component ends its sensor's name so, whatever the user calls it."""
        return self.name.endswith("-OneHot")

    def __str__(self) -> str:
        return f"sensor {self.index} ({self.name!r})" if self.name else f"sensor {self.index}"


def find_sensors(record: unity.Record, package_major: int) -> list[Sensor]:
    """The sensors of a behavior, from its first record. Old games list an empty one, which is left out."""
    sensors = []
    for index, observation in enumerate(record.observations):
        shape = tuple(observation.shape)
        is_png = len(shape) == 3 and observation.HasField("pngs")
        channels_first = package_major >= 3
        if is_png and shape[:2] != shape[1:]:
            channels_first = png_size(observation.pngs) == shape[1:]
        if math.prod(shape):
            sensors.append(
                Sensor.describe(index, observation.name, shape, observation.sides, is_png, channels_first)
            )
    return sensors


def read_column(sensor: Sensor, observations: Sequence[unity.Observation], float_order: ImageOrder) -> Array:
    """[observations, ...the shape of the sensor's space]. An error's text follows the sensor's name."""
    is_png, declared = sensor.space.dtype == "uint8", list(sensor.shape)
    for observation in observations:
        if observation.shape != declared or observation.HasField("pngs") != is_png:
            raise SidelineError(
                f"sent {_kind(observation.HasField('pngs'))} with shape {list(observation.shape)}, but "
                f"expected {_kind(is_png)} with shape {declared}. The agents of a behavior need like sensors."
            )
    if is_png:
        return np.stack(
            [decode_pngs(each.pngs, sensor.space.shape, _channel_map(sensor, each)) for each in observations]
        )
    floats = [each.floats.data for each in observations]
    for length in set(map(len, floats)) - {4 * sensor.space.width}:
        raise SidelineError(f"sent {length / 4:.12g} numbers, but declares the shape {declared}.")
    column = np.frombuffer(b"".join(floats), np.float32)
    # Up to ML-Agents 4.0.0, Unity's own sensors write the channels last, even where they declare them first.
    if sensor.channels_first and float_order == ImageOrder.CHW:
        return column.reshape(-1, *sensor.shape).transpose(0, 2, 3, 1)
    return column.reshape(-1, *sensor.space.shape)


def _channel_map(sensor: Sensor, observation: unity.Observation) -> Sequence[int]:
    """A grid with one tag fills only the red of its PNG, which Unity marks as grey, to be averaged.

    The policy would then learn on a third of the value that Unity later gives its model.
    """
    if not sensor.is_one_hot_grid:
        return observation.channel_map
    targets = list(observation.channel_map) or [0, 0, 0] * (sensor.space.shape[2] == 1)
    return [target if targets.index(target) == place else -1 for place, target in enumerate(targets)]


def _kind(is_png: bool) -> str:
    return "PNGs" if is_png else "floats"
