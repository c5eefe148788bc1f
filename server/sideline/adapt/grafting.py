"""Carrying an old network's weights into a new one, so that it computes the same wherever that can be.

A kept unit has its old weights, and none from anything new. A new unit keeps its random weights, so it has
something to offer, and a gradient reaches the zeros that would read it. This works on the tensors of a
`state_dict`, whose names are the checkpoint's format.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sideline.adapt.matching import NEW, Match, Pairing, shifted
from sideline.models.actions import ActionLayout
from sideline.models.network import Network
from sideline.models.own import OwnModule
from sideline.models.sensors import Encoded, Sensor, Vector
from sideline_client.protocol.spaces import Array, Space

TRIED = 0.03  # how often a branch takes one of its new choices, at first
NEW_LOG_STD = -1.0  # a new continuous action varies enough to be learned, and too little to upset the others

State = Mapping[str, Tensor]
Layer = tuple[Tensor, Tensor]  # a weight, [outputs, inputs], and a bias


class Places(NamedTuple):
    """For each of a new network's features, the old one's, or NEW."""

    sensed: Array
    situation: Array


@torch.no_grad()
def graft_network(new: Network, old: Network, match: Match) -> Places:
    ours, theirs = new.state_dict(), old.state_dict()
    # Whatever is not dealt with below has no places to move, as with a layer norm of the same width.
    copy_fitting(
        {key: tensor for key, tensor in ours.items() if not re.match(r"sensors\.leaves|.*epsilon", key)},
        theirs,
    )
    sensed = _graft_sensors(new, old, match)
    width = old.torso_size
    if isinstance(new.torso, OwnModule):
        hidden = first(new.torso_size, width if isinstance(old.torso, OwnModule) else 0)
    else:
        hidden = graft_layers(layers_of(ours, "torso."), layers_of(theirs, "torso."), sensed)
    remembered = _graft_memory(new, old, hidden, width, match)
    _graft_head(new, old, np.concatenate([hidden, shifted(remembered, width)]), match)
    return Places(sensed, np.concatenate([sensed, shifted(remembered, old.sensors.size)]))


def graft(weight: Tensor, old: Tensor, rows: Array, columns: Array | None = None) -> None:
    """`rows` and `columns` hold the old places. A kept row is zero in a new column, and a new row is left."""
    kept = old[rows[rows != NEW]]
    if columns is not None:
        kept = kept[:, columns]
        kept[:, columns == NEW] = 0
    weight[np.flatnonzero(rows != NEW)] = kept


def graft_layers(new: Sequence[Layer], old: Sequence[Layer], inputs: Array) -> Array:
    """Returns the places of the last layer's units in the old last layer.

    A further layer starts as the identity, which is exact after a ReLU, and a near miss otherwise.
    """
    for (weight, bias), (old_weight, old_bias) in zip(new, old, strict=False):
        units = first(len(bias), len(old_bias))
        graft(weight, old_weight, units, inputs)
        graft(bias, old_bias, units)
        inputs = units
    for weight, bias in new[len(old) :] if old else ():
        units = first(len(bias), int((inputs != NEW).sum()))
        graft(weight, torch.eye(len(inputs)), units, inputs)
        graft(bias, torch.zeros(len(inputs)), units)
        inputs = units
    return inputs if len(new) >= len(old) else np.full_like(inputs, NEW)


def layers_of(state: State, prefix: str) -> list[Layer]:
    names = [key.removesuffix("weight") for key in state if key.startswith(prefix) and state[key].dim() == 2]
    return [(state[f"{name}weight"], state[f"{name}bias"]) for name in names]


def first(size: int, before: int) -> Array:
    """The places of something that has grown or shrunk at its end."""
    return np.where(np.arange(size) < before, np.arange(size), NEW)


def copy_fitting(new: State, old: State) -> bool:
    """Whether all of them had a namesake of their shape."""
    fitting = [key for key in new if key in old and old[key].shape == new[key].shape]
    for key in fitting:
        new[key].copy_(old[key])
    return len(fitting) == len(new)


def graft_outputs(
    new: Layer, old: Layer, inputs: Array, match: Match, layout: ActionLayout, margin: float
) -> None:
    """A layer with a row for each choice. A new one is `margin` below the mean of its branch's old ones.

    So it is never the best, whatever is observed. A new branch prefers its first choice by as much.
    """
    (weight, bias), (old_weight, old_bias) = new, old
    rows = match.encoded[layout.continuous :]
    rows = shifted(rows, len(old_bias) - sum(len(part.labels) for part in match.old_actions))
    graft(weight, old_weight, rows, inputs)
    graft(bias, old_bias, rows)
    for branch in np.split(np.arange(len(rows)), np.cumsum(layout.branches)[:-1]):
        kept, added = branch[rows[branch] != NEW], branch[rows[branch] == NEW]
        if not len(kept):
            kept, added = added[:1], added[1:]
            weight[kept], bias[kept] = 0, 0
        weight[added] = weight[kept].mean(0)
        bias[added] = bias[kept].mean(0) - margin


def _graft_sensors(new: Network, old: Network, match: Match) -> Array:
    starts = np.cumsum([0, *(sensor.size for sensor in old.sensors.parts)])
    features = []
    for pairing, sensor, leaf in zip(
        match.observations, new.sensors.parts, new.spaces.observation.leaves, strict=True
    ):
        if pairing.old is None:
            features.append(np.full(sensor.size, NEW))
            continue
        number = pairing.old.number
        places = _graft_sensor(
            sensor, old.sensors.parts[number], pairing, leaf, old.spaces.observation.leaves[number]
        )
        features.append(shifted(places, starts[number]))
    own = np.concatenate(features)
    if new.sensors.joint and old.sensors.joint:
        _graft_joint(new.sensors.joint.state_dict(), old.sensors.joint.state_dict(), own, match)
    return np.concatenate(
        [own, shifted(first(new.sensors.size - len(own), old.sensors.size - starts[-1]), starts[-1])]
    )


def _graft_joint(ours: State, theirs: State, features: Array, match: Match) -> None:
    """Entities that are read together are each embedded with the other `features`."""
    graft_layers(layers_of(ours, "agent."), layers_of(theirs, "agent."), features)
    lists = [part for part in match.old_observations if part.unit == "features"]
    new_lists = [pairing for pairing in match.observations if pairing.new.unit == "features"]
    for number, pairing in enumerate(new_lists):
        if pairing.old and (context := ours.get(f"contexts.{number}.weight")) is not None:
            context.copy_(theirs.get(f"contexts.{lists.index(pairing.old)}.weight", torch.zeros(())))


def _graft_sensor(new: Sensor, old: Sensor, pairing: Pairing, leaf: Space, old_leaf: Space) -> Array:
    """Returns the places of its features among the old sensor's."""
    ours, theirs, unknown = new.state_dict(), old.state_dict(), np.full(new.size, NEW)
    if isinstance(new, Encoded):
        return np.arange(new.size) if isinstance(old, Encoded) and copy_fitting(ours, theirs) else unknown
    if pairing.new.unit in ("numbers", "values"):
        for statistic in ours.keys() & theirs.keys():
            graft(ours[statistic], theirs[statistic], pairing.places)
        return pairing.places
    if isinstance(new, Vector) or isinstance(old, Vector):  # an image that is too small for convolutions
        pixels, old_pixels = _pixels(leaf), _pixels(old_leaf)
        if type(new) is type(old) and pixels.shape[1:] == old_pixels.shape[1:]:
            unknown[pixels[pairing.places != NEW]] = old_pixels[pairing.places[pairing.places != NEW]]
        return unknown
    entry = next(iter(ours))  # the layer that reads the channels or the features
    weight, old_weight = ours.pop(entry), theirs.get(entry)
    if old_weight is None or (len(weight), *weight.shape[2:]) != (len(old_weight), *old_weight.shape[2:]):
        return unknown
    if weight.dim() == 2 and leaf.is_image:  # an encoder with no convolutions reads every pixel
        if leaf.channels_first[1:] != old_leaf.channels_first[1:]:
            return unknown
        weight, old_weight = (
            w.unflatten(1, (-1, math.prod(leaf.channels_first[1:]))) for w in (weight, old_weight)
        )
    graft(weight, old_weight, np.arange(len(weight)), pairing.places)
    return np.arange(new.size) if copy_fitting(ours, theirs) else unknown


def _pixels(image: Space) -> Array:
    """The place of each among the image's numbers: [channels, height, width]."""
    places = np.arange(image.width).reshape(image.shape)
    return (np.moveaxis(places, -1, -3) if image.layout == "image_hwc" else places).reshape(
        image.channels_first
    )


def _graft_memory(new: Network, old: Network, hidden: Array, width: int, match: Match) -> Array:
    """Returns the places of what it remembers. `hidden` has the torso's, of which there were `width`."""
    settings, before = new.memory_settings, old.memory_settings
    if not (new.memory and old.memory) or settings.kind != before.kind:
        return np.full(new.memory.size if new.memory else 0, NEW)
    inputs = [hidden]
    if settings.prev_action:
        inputs.append(
            shifted(match.encoded, width) if before.prev_action else np.full_like(match.encoded, NEW)
        )
    if settings.prev_reward:
        inputs.append(
            np.array([width + old.layout.encoded_size * before.prev_action if before.prev_reward else NEW])
        )
    ours, theirs = new.memory.state_dict(), old.memory.state_dict()
    units = first(new.memory.size, old.memory.size)
    if settings.kind != "lstm":
        if new.memory.size != old.memory.size:
            return np.full_like(units, NEW)
        graft(ours["embed.weight"], theirs["embed.weight"], units, np.concatenate(inputs))
        return units
    gates = np.concatenate([shifted(units, gate * old.memory.size) for gate in range(4)])
    columns = {"lstm.weight_ih_l0": np.concatenate(inputs), "lstm.weight_hh_l0": units}
    for key, tensor in ours.items():
        graft(tensor, theirs[key], gates, columns.get(key))
    return units


def _graft_head(new: Network, old: Network, hidden: Array, match: Match) -> None:
    """Its widest layer gives the means, then any log deviations, and last the choices' scores."""
    ours, theirs = new.head.state_dict(), old.head.state_dict()
    layout, count = new.layout, new.layout.continuous
    (weight, bias), *others = sorted(layers_of(ours, ""), key=lambda layer: -len(layer[1]))
    (old_weight, old_bias), *old_others = sorted(layers_of(theirs, ""), key=lambda layer: -len(layer[1]))
    for layer, old_layer in zip(others, old_others, strict=False):  # DQN's value of the situation
        graft_layers([layer], [old_layer], hidden)
    if choices := sum(layout.branches):
        # Where the scores are values, any margin will do, as epsilon has every choice tried.
        margin = 1e-3 if "epsilon" in ours else math.log((max(layout.branches) - 1 or 1) / TRIED)
        graft_outputs(
            (weight[-choices:], bias[-choices:]), (old_weight, old_bias), hidden, match, layout, margin
        )
    if not count:
        return
    numbers = match.encoded[:count]
    weight[: len(bias) - choices], bias[:count], bias[count : len(bias) - choices] = 0, 0, NEW_LOG_STD
    graft(weight, old_weight, numbers, hidden)
    graft(bias, old_bias, numbers)
    if len(bias) > layout.encoded_size and len(old_bias) > old.layout.encoded_size:
        deviations = shifted(numbers, old.layout.continuous)
        graft(weight[count:], old_weight, deviations, hidden)
        graft(bias[count:], old_bias, deviations)
    # Where the bounds have moved, the game is to get the numbers that it got before.
    kept = np.flatnonzero(numbers != NEW)
    scale, offset = layout.split(torch.stack([layout.scale, layout.offset]))[0][:, kept]
    old_scaling = old.layout.split(torch.stack([old.layout.scale, old.layout.offset]))[0]
    old_scale, old_offset = old_scaling[:, numbers[kept]]
    weight[kept] *= (old_scale / scale)[:, None]
    bias[kept] = bias[kept] * (old_scale / scale) + (old_offset - offset) / scale
    if "log_std" in ours:
        ours["log_std"].fill_(NEW_LOG_STD)
        if "log_std" in theirs:
            ours["log_std"][kept] = theirs["log_std"][numbers[kept]] + (old_scale / scale).log()
    new.head.confine()
