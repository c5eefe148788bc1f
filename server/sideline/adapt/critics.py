"""Carrying over the parts of an algorithm that never act: its critics, targets and reward signals."""

import numpy as np
import torch
from torch import nn

from sideline.adapt.grafting import (
    Layer,
    Places,
    State,
    copy_fitting,
    graft_layers,
    graft_outputs,
    layers_of,
)
from sideline.adapt.matching import NEW, Match, shifted
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.categorical import CLASSES, CategoricalCritics
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.rewards.signal import Signal
from sideline.algorithms.sac import TwinCritics
from sideline.models.actions import ActionLayout
from sideline.models.critic import Critic
from sideline_client.protocol.spaces import Array


@torch.no_grad()
def graft_critics(new: Algorithm, old: Algorithm, match: Match, places: Places | None) -> dict[str, bool]:
    """Whether each part was kept, by its name. Optimisers never are, and a target follows its leader.

    There are no `places` if a critic's weights would mean something else here.
    """
    theirs, kept, is_same_game = _parts(old), {}, match.changes_nothing
    is_same_situation = places and np.array_equal(places.situation, np.arange(old.network.situation_size))
    for name, part in _parts(new).items():
        before = theirs.get(name)
        reads_nothing = not list(part.parameters())
        reads_the_same = reads_nothing or (is_same_game and (is_same_situation or isinstance(part, Signal)))
        if before is None or type(before) is not type(part) or _is_untrained(before):
            kept[name] = False
        elif reads_the_same and shapes(_learned(part)) == shapes(_learned(before)):
            kept[name] = copy_fitting(_learned(part), _learned(before))
        elif places and isinstance(part, Critic):
            kept[name] = _graft_critic(part.state_dict(), before.state_dict(), places)
        elif places and isinstance(part, TwinCritics | CategoricalCritics):
            numbers = shifted(match.encoded[: new.network.layout.continuous], old.network.situation_size)
            inputs = np.concatenate([places.situation, numbers])
            kept[name] = _graft_twins(part, before, inputs, match, new.network.layout)
        else:
            kept[name] = False
    if type(new) is type(old):  # such as its temperatures
        copy_fitting(
            {key: tensor for key, tensor in new.state_dict().items() if "." not in key}, old.state_dict()
        )
    new.steps_observed.copy_(old.steps_observed)
    for target in filter(_is_target, new.children()):
        leaders = (part for part in new.children() if type(part) is type(target) and part is not target)
        copy_fitting(target.state_dict(), next(leaders).state_dict())
    return kept


def shapes(tensors: State) -> dict[str, torch.Size]:
    return {key: tensor.shape for key, tensor in tensors.items()}


def _parts(algorithm: Algorithm) -> dict[str, nn.Module]:
    parts = {f"rewards.{name}": signal for name, signal in algorithm.rewards.named_children()}
    for name, part in algorithm.named_children():
        if name not in ("network", "rewards", "cloning", "average") and not (
            isinstance(part, Adam) or _is_target(part)
        ):
            parts[name] = part
    return parts


def _is_target(part: nn.Module) -> bool:
    return {parameter.requires_grad for parameter in part.parameters()} == {False}


def _is_untrained(part: nn.Module) -> bool:
    """As is the critic of a model that came without one. Every bias starts as a constant."""
    biases = [tensor for key, tensor in part.state_dict().items() if "bias" in key]
    return bool(biases) and all(bias.min() == bias.max() for bias in biases)


def _learned(part: nn.Module) -> State:
    optimizers = tuple(f"{name}." for name, module in part.named_modules() if isinstance(module, Adam))
    return {key: tensor for key, tensor in part.state_dict().items() if not key.startswith(optimizers)}


def _graft_critic(ours: State, theirs: State, places: Places) -> bool:
    """What it reads beside the situation, as a group's critic does, starts without effect."""
    torso, old_torso = layers_of(ours, "torso."), layers_of(theirs, "torso.")
    inputs = np.pad(places.situation, (0, torso[0][0].shape[1] - len(places.situation)), constant_values=NEW)
    hidden = graft_layers(torso, old_torso, inputs)
    graft_layers(layers_of(ours, "output."), layers_of(theirs, "output."), hidden)
    copy_fitting({key: tensor for key, tensor in ours.items() if "." not in key}, theirs)
    return len(torso) >= len(old_torso)


def _graft_twins(new: nn.Module, old: nn.Module, inputs: Array, match: Match, layout: ActionLayout) -> bool:
    """Their outputs are one that all actions share, or one for each choice, or both."""
    choices, had_choices = sum(layout.branches), any(part.unit == "choices" for part in match.old_actions)
    for twin in range(2):
        (*torso, output), (*old_torso, old_output) = _twin(new, twin), _twin(old, twin)
        if isinstance(new, CategoricalCritics):
            if [len(bias) for _, bias in torso] != [len(bias) for _, bias in old_torso]:
                return False  # a layer's norm is over all its units
            output, old_output = _by_class(output), _by_class(old_output)
        elif bool(choices) != had_choices:
            return False
        (weight, bias), hidden = output, graft_layers(torso, old_torso, inputs)
        shared = len(bias) - choices
        graft_layers([(weight[:shared], bias[:shared])], [old_output], hidden)
        if choices:
            graft_outputs((weight[shared:], bias[shared:]), old_output, hidden, match, layout, margin=0)
    return len(torso) >= len(old_torso)


def _twin(critics: nn.Module, twin: int) -> list[Layer]:
    state = critics.state_dict()
    return [(state[f"weights.{i}"][twin].T, state[f"biases.{i}"][twin, 0]) for i in range(len(state) // 2)]


def _by_class(layer: Layer) -> Layer:
    """With the classes of each output along a last side."""
    weight, bias = (tensor.unflatten(0, (-1, CLASSES)) for tensor in layer)
    return weight.transpose(1, 2), bias
