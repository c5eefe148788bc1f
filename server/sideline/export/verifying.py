"""Playing an export beside the checkpoint's own actor, to see that they choose alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sideline.models.network import Network
from sideline.models.sensors import NormalizedVector, Sensor
from sideline_client.policy import Policy
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Space, Spaces

BATCHES = (1, 7)  # neither is the size that the graph was traced with
STEPS = 4
TOLERANCE = 1e-4


class Inputs(NamedTuple):
    observations: list[Array]  # as the contract's columns
    mask: Array
    reward: Array


Play = Callable[[Inputs, Array | None], tuple[Array, Array]]
"""Takes the state that it last gave, or None at first. Gives greedy actions, [rows, width], and its state."""


def verify_export(play: Play, policy: Policy, network: Network) -> None:
    """Raise unless `play` chooses as `policy` does. `network` says what observations look like."""
    spaces, random = network.spaces, np.random.default_rng(0)
    scale = np.maximum(network.layout.scale.numpy(), 1)
    for rows in BATCHES:
        export_state = state = played = None
        for _ in range(STEPS):
            given = random_inputs(network, rows, random)
            observations = spaces.observation.join(iter(given.observations))
            actions, state, info = policy.compute_actions(
                observations, state, played, given.reward, masks=given.mask
            )
            expected = spaces.action_column(actions, rows)
            found, export_state = play(given, export_state)
            close = np.isclose(found, expected, rtol=1e-6, atol=TOLERANCE * scale)
            if not (fine := close | _tied(found, given.mask, info["action_dist_inputs"], spaces)).all():
                row = np.argwhere(~fine)[0][0]
                raise SidelineError(
                    f"The export chose {found[row].tolist()} where the checkpoint chooses "
                    f"{expected[row].tolist()}. This is a bug in Sideline."
                )
            played = spaces.action_batch(found)


def _tied(found: Array, mask: Array, dist_inputs: Array, spaces: Spaces) -> Array:
    """Where a choice scores as well as the best, so that rounding may decide between them."""
    tied, scores = np.zeros(found.shape, bool), dist_inputs[:, dist_inputs.shape[1] - mask.shape[1] :]
    scores, column = np.where(mask, scores, -np.inf), 0
    for leaf in spaces.action.leaves:
        for index, (start, size) in enumerate(zip(*leaf.choices, strict=True) if leaf.kind != "box" else ()):
            branch, scores = scores[:, :size], scores[:, size:]
            best = np.isclose(branch, branch.max(1, keepdims=True), rtol=1e-5, atol=1e-6)
            tied[:, column + index] = (best & (found[:, [column + index]] == start + np.arange(size))).any(1)
        column += leaf.width
    return tied


def random_inputs(network: Network, rows: int, random: np.random.Generator) -> Inputs:
    pairs = zip(network.spaces.observation.leaves, network.sensors.parts, strict=True)
    observations = [
        _values(leaf, sensor, rows, random).reshape(rows, *leaf.shape).astype(leaf.column_dtype)
        for leaf, sensor in pairs
    ]
    # Each branch allows one of its choices for sure, and the others by chance.
    draws = [random.random((rows, size)) for size in network.spaces.branches]
    allowed = [(draw > 0.3) | (draw == draw.max(1, keepdims=True)) for draw in draws]
    mask = np.concatenate([np.zeros((rows, 0), bool), *allowed], axis=1)
    return Inputs(observations, mask, random.normal(size=rows).astype(np.float32))


def _values(leaf: Space, sensor: Sensor, rows: int, random: np.random.Generator) -> Array:
    size = rows, leaf.width
    if leaf.kind != "box":
        starts, sizes = leaf.choices
        return starts + random.integers(sizes, size=size)
    if leaf.dtype == "uint8":
        return random.integers(256, size=size)
    if isinstance(sensor, NormalizedVector):  # far from what it was trained on, all inputs would clip alike
        return random.normal(sensor.mean.numpy(), sensor.deviation.numpy(), size)
    if leaf.layout == "entities":
        return random.normal(size=(rows, *leaf.shape)) * (random.random((rows, leaf.shape[0], 1)) < 0.5)
    return random.random(size)
