"""What the agents of games/Zoo.cs see and may do, with their spaces as the bridge would declare them."""

import math

import numpy as np

from sideline_client.games.unity.behaviors import ActionSpec, spaces_of
from sideline_client.games.unity.sensors import Sensor

_SENSORS = [
    ("Buffer", (3, 2), (4, 1), False),
    ("Camera", (3, 20, 24), (1, 2, 2), True),
    ("Grid", (2, 5, 6), (1, 2, 2), False),
    ("StackingSensor_size3_VectorSensor_size1", (3,), (1,), False),
]
SENSORS = [Sensor.describe(index, *sensor, channels_first=True) for index, sensor in enumerate(_SENSORS)]
SPACES = spaces_of("Zoo", SENSORS, ActionSpec(2, (3, 2)))
LENGTHS = (3, 4)  # of each seat's episodes
PAY = 0.25 + 0.5  # for each action: the agent's own reward and its group's


def observation(seat, row):
    """`row` counts the agent's rows from 1, endings included."""
    leaves = []
    for leaf in SPACES.observation.leaves:
        levels = (7 * np.arange(math.prod(leaf.shape)) + 13 * row + 29 * seat).reshape(leaf.shape) % 256
        leaves.append(levels.astype(np.uint8) if leaf.dtype == "uint8" else (levels / 255).astype(np.float32))
    return tuple(leaves)


def mask(seat, row):
    """In every other row, seat 0 forbids all of its second branch, which so counts as open."""
    return [seat == 1 or choice != row % 3 for choice in range(3)] + [True, True]
