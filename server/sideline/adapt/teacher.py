"""The old policy as a network for the game as it is: it can play there, and say what it would have done."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sideline.adapt.matching import Match
from sideline.algorithms.assembly import assemble
from sideline.algorithms.imitation.cloning import retrace
from sideline.config.algorithms import SETTINGS
from sideline.config.policy import MemorySettings, PolicySettings
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.network import Network
from sideline.models.sensors import Sensor
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Space, Spaces


def teacher_settings(donor: Checkpoint, student: Network) -> PolicySettings:
    """The donor's, with room for a state like the student's, which whoever plays has to log."""
    keys = "algo", "network", "modules", "memory", "dueling"
    shaping = {key: donor.settings[key] for key in keys if key in donor.settings}
    old, new = MemorySettings.model_validate(shaping["memory"]), student.memory_settings
    if student.state_interval and (old.kind == "none" or (old.kind == "lstm" and old.size <= new.size)):
        shaping["memory"] = shaping["memory"] | {
            "kind": "lstm",
            "size": new.size,
            "sequence_length": new.sequence_length,
        }
    return SETTINGS[shaping["algo"]].model_validate(shaping)


def teacher_spaces(spaces: Spaces, old: Spaces, match: Match) -> Spaces:
    """The game's, but with each image as high and as wide as it was."""
    leaves = list(spaces.observation.leaves)
    for number, (leaf, pairing) in enumerate(zip(leaves, match.observations, strict=True)):
        if leaf.is_image and pairing.old:
            shape, last = list(leaf.shape), len(leaf.shape) - (leaf.layout == "image_hwc")
            shape[last - 2 : last] = old.observation.leaves[pairing.old.number].channels_first[1:]
            leaves[number] = replace(leaf, shape=tuple(shape))
    return Spaces(Space("tuple", parts=tuple(leaves)), spaces.action)


def teacher_network(spaces: Spaces, settings: PolicySettings) -> Network:
    try:
        return assemble(spaces, settings).network
    except Mismatch:  # its algorithm cannot take the new actions, as DQN cannot a continuous one
        shaping = {key: getattr(settings, key) for key in ("network", "modules", "memory")}
        return assemble(spaces, SETTINGS["bc"](algo="bc", **shaping)).network


def fit_to_game(network: Network, student: Network) -> None:
    """Let a network for `teacher_spaces` take the game's own observations."""
    pairs = zip(student.spaces.observation.leaves, network.spaces.observation.leaves, strict=True)
    for number, (given, wanted) in enumerate(pairs):
        if given.shape != wanted.shape:
            sensors = network.sensors
            sensors.parts[number] = sensors.leaves[number] = Rescaled(sensors.parts[number], given, wanted)
    network.spaces = student.spaces


class Rescaled(Sensor):
    """Shows an image to a sensor at the size that the sensor knows."""

    down: Tensor
    across: Tensor

    def __init__(self, sensor: Sensor, given: Space, wanted: Space) -> None:
        super().__init__()
        self.sensor, self.size, self._shape = sensor, sensor.size, wanted.shape
        self._colours = given.shape[-1] if given.layout == "image_hwc" else 1
        sides = zip(("down", "across"), given.channels_first[1:], wanted.channels_first[1:], strict=True)
        for name, side, wanted_side in sides:  # as matrices, whose products an actor's graph can hold
            blend = functional.interpolate(
                torch.eye(side)[None, None], (wanted_side, side), mode="bilinear", antialias=True
            )
            self.register_buffer(name, blend[0, 0])

    def forward(self, column: Tensor) -> Tensor:
        height, width = self.down.shape[1], self.across.shape[1]
        lines = self.down @ column.float().reshape(-1, height, width * self._colours)
        return self.sensor((self.across @ lines.reshape(-1, width, self._colours)).reshape(-1, *self._shape))


class Labeller:
    """Gives a network's `dist_inputs` for every row, with a memory that lasts from batch to batch."""

    def __init__(self, network: Network, lookback: int) -> None:
        self._network, self._lookback = network, lookback
        self._states: dict[tuple[int, int], Tensor] = {}  # by episode and age

    @torch.no_grad()
    def __call__(self, segments: Segments, batch: Batch) -> Tensor:
        network = self._network
        rows = list(zip(segments.episode.tolist(), segments.age.tolist(), strict=True))
        if not network.memory:
            pieces = zip(*(column.split(network.rows_at_once) for column in batch.observations), strict=True)
            return torch.cat([network.step(piece, *[batch.reward[:0]] * 3)[0] for piece in pieces])
        firsts, blank = np.flatnonzero(segments.begins), batch.reward.new_zeros(network.state_size)
        dist_inputs, states = retrace(
            network, segments, batch, torch.stack([self._states.get(rows[row], blank) for row in firsts])
        )
        # The next batch takes an episode up again at its last row here, or `lookback` before it.
        ends = np.append(firsts[1:], len(rows))
        lasts = (
            row
            for start, end in zip(firsts, ends, strict=True)
            for row in range(max(start, end - 1 - self._lookback), end)
        )
        self._states = {rows[row]: states[row].clone() for row in lasts}
        return dist_inputs
