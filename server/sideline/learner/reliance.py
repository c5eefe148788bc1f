"""How much a policy relies on each sensor: how far its actions move when that sensor shows another moment."""

import numpy as np
import torch
from torch import Tensor

from sideline.experience.segments import Segments
from sideline.models.network import Network
from sideline_client.protocol.spaces import Array

ROWS = 128  # that a network without memory is asked about
STREAKS, STREAK = 16, 32  # for one with memory: so many runs of so many steps


@torch.no_grad()
def measure_reliance(network: Network, segments: Segments, random: np.random.Generator) -> Array:
    """How far the actions move for each sensor, and last for all of them at once."""
    index = (
        _streaks(segments, random)
        if network.memory
        else random.choice(segments.learn.nonzero()[0], (1, ROWS))
    )
    others = np.roll(index, 1, axis=1)
    sensors = np.eye(len(segments.rows.observations), dtype=bool).tolist()
    swaps = sensors + [[True] * len(sensors)] * (len(sensors) > 1)
    usual = _leanings(network, segments, index, [index] * len(sensors))
    moves = [
        float(
            (_leanings(network, segments, index, [others if s else index for s in swap]) - usual).abs().mean()
        )
        for swap in swaps
    ]
    return np.array([*moves[: len(sensors)], moves[-1]])


def _streaks(segments: Segments, random: np.random.Generator) -> Array:
    """Rows, as [steps, streaks]. They start where segments do, since a cue may come only at the start."""
    starts = np.flatnonzero(segments.begins & segments.rows.is_step)
    steps = np.flatnonzero(segments.rows.is_step)
    starts = random.permutation(np.resize(random.permutation(starts), STREAKS))
    segment = np.cumsum(segments.begins)
    lasts = steps[segment[steps].searchsorted(segment[starts], "right") - 1]
    return np.minimum(starts + np.arange(STREAK)[:, None], lasts)


def _leanings(network: Network, segments: Segments, index: Array, sources: list[Array]) -> Tensor:
    """Each choice's chance and each number's mean, in these rows, but with each sensor from `sources`."""
    layout, rows, leanings = network.layout, segments.rows, []

    def tensor(values: Array) -> Tensor:
        return torch.from_numpy(values).to(layout.scale.device)

    state = tensor(np.zeros((index.shape[1], network.state_size), np.float32))
    for step, now in enumerate(index):
        seen = [
            tensor(column[source[step]]) for column, source in zip(rows.observations, sources, strict=True)
        ]
        played = layout.play(tensor(rows.action[index[max(step - 1, 0)]]) - layout.starts)
        dist_inputs, state = network.step(
            seen, state, played, tensor(rows.reward[now] + rows.group_reward[now])
        )
        policy = network.head.distribution(dist_inputs, tensor(rows.mask[now]))
        leanings.append(
            torch.cat([policy.draw(0 * policy.mean), *(each.exp() for each in policy.log_probs)], 1)
        )
    return torch.stack(leanings)
