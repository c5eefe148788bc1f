"""ML-Agents' layers as the settings and the tensors of our own."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sideline.adapt.mlagents.reading import Model, Tensors
from sideline.algorithms.sac import SquashedHead
from sideline.models.sensors import JointEntities

SEQUENCE_LENGTH = 64  # ML-Agents' default. No file records it
STEPS_OBSERVED = 1_000_000  # behind the normalisers of an .onnx, so that the first batches barely move them

_SENSOR = re.compile(r"network_body\.observation_encoder\.processors\.(\d+)\.(.*)")
_TORSO = "network_body._body_endoder.seq_layers."
_GAUSSIAN = "action_model._continuous_distribution."
_BRANCHES = "action_model._discrete_distribution.branches."
_ENCODERS = {16: "small", 32: "nature", 35: "match3"}  # by the filters of the first convolution

# Each prefix of theirs, and ours.
_IN_A_BODY = {
    _TORSO: "torso.",
    "network_body.lstm.lstm.": "memory.lstm.",
    "network_body.observation_encoder.x_self_encoder.seq_layers.": "sensors.joint.agent.",
    "network_body.observation_encoder.rsa.fc_q.": "sensors.joint.query.",
    "network_body.observation_encoder.rsa.fc_k.": "sensors.joint.key.",
    "network_body.observation_encoder.rsa.fc_v.": "sensors.joint.value.",
    "network_body.observation_encoder.rsa.fc_out.": "sensors.joint.mix.",
}
_IN_A_SENSOR = {
    "normalizer.running_mean": "mean",
    "normalizer.deviation": "deviation",
    "conv_layers.": "convolutions.",
    "dense.0.": "output.",
    "dense.": "output.",
    "self_ent_encoder.seq_layers.0.": "embed.",
    # A stage of their resnet has four modules, and one of ours five.
    **{
        f"sequential.{4 * stage + place}.{theirs}": f"convolutions.{5 * stage + place}.{ours}"
        for stage in range(3)
        for place in (0, 2, 3)
        for theirs, ours in ((("layers.1.", "first."), ("layers.3.", "second.")) if place else (("", ""),))
    },
}


def actions_of(model: Model) -> tuple[int, tuple[int, ...]]:
    """How many are continuous, and the size of each branch."""
    branches = _stack(model.actor, _BRANCHES, "bias")
    return len(model.actor.get(f"{_GAUSSIAN}mu.bias", ())), tuple(map(len, branches))


def features_of(model: Model) -> int:
    """How many numbers its sensors give together."""
    return model.actor[f"{_TORSO}0.weight"].shape[1]


def normalized_sizes(model: Model) -> dict[int, int]:
    """Of the vector sensors, by their index, if the model normalises them."""
    return {index: len(tensor) for index, name, tensor in _sensors(model) if name.endswith("running_mean")}


def settings_of(model: Model) -> dict[str, Any]:
    actor, network = model.actor, dict[str, Any]()
    sensed = {name: len(tensor) for _, name, tensor in _sensors(model) if tensor.dim()}
    if "dense.bias" in sensed:
        network = {"encoder": "resnet", "encoder_size": sensed["dense.bias"], "encoder_activation": "swish"}
    elif "dense.0.bias" in sensed:
        network = {
            "encoder": _ENCODERS.get(sensed.get("conv_layers.0.bias", 0), "fully_connected"),
            "encoder_size": sensed["dense.0.bias"],
            "encoder_activation": "leaky_relu",
        }
    network |= {
        "hidden": list(map(len, _stack(actor, _TORSO, "bias"))),
        "activation": "swish",
        "normalize": bool(normalized_sizes(model)),
        "entities": "joint" if any(".rsa." in name for name in actor) else "separate",
    }
    is_sac = f"{_GAUSSIAN}log_sigma.bias" in actor or "Optimizer:q_network" in model.trainer
    settings = {"algo": "sac" if is_sac else "poca" if "Optimizer:adam" in model.trainer else "ppo"}
    memory: dict[str, Any] = {}
    if (recurrent := actor.get("network_body.lstm.lstm.weight_hh_l0")) is not None:
        memory = {"kind": "lstm", "size": recurrent.shape[1], "sequence_length": SEQUENCE_LENGTH}
    return settings | {"network": network, "memory": memory}


def network_tensors(model: Model, indices: Sequence[int]) -> Tensors:
    """`indices` are those of the sensors that are our leaves. What we have no name for keeps its own."""
    tensors = {
        _renamed(name, _IN_A_BODY): tensor
        for name, tensor in model.actor.items()
        if not (_SENSOR.match(name) or name.startswith((_GAUSSIAN, _BRANCHES)))
    }
    lists = 0
    for index, name, tensor in _sensors(model):
        if name.endswith("normalization_steps") or not tensor.numel():
            continue
        name = _renamed(name, _IN_A_SENSOR)
        if name == "embed.weight" and "sensors.joint.agent.0.bias" in tensors:
            context, tensor = tensor.tensor_split([JointEntities.size], 1)
            tensors[f"sensors.joint.contexts.{lists}.weight"] = context
            lists += 1
        tensors[f"sensors.leaves.{indices.index(index) if index in indices else -1}.{name}"] = tensor
    return tensors | _head(model.actor, tensors.get("memory.lstm.weight_ih_l0"))


def trainer_tensors(model: Model) -> Tensors:
    """What an algorithm holds beside its network.

    Each of their critics has sensors and a memory of its own, where ours reads the policy's. So one fits only
    if those have no weights.
    """
    counts = [tensor for _, name, tensor in _sensors(model) if name.endswith("normalization_steps")]
    tensors = {"steps_observed": counts[0] if counts else torch.tensor(STEPS_OBSERVED)}
    if any(".lstm." in name or (_SENSOR.match(name) and ".normalizer." not in name) for name in model.actor):
        return tensors
    if layers := _value_layers(model.trainer.get("Optimizer:critic", {}), ""):
        names = [f"torso.{2 * depth}" for depth in range(len(layers) - 1)] + ["output"]
        for name, (weight, bias) in zip(names, layers, strict=True):
            tensors |= {f"critic.{name}.weight": weight, f"critic.{name}.bias": bias}
        tensors["critic.updates"] = torch.tensor(1)  # so that it keeps its values when its units change
    twins = (_value_layers(model.trainer.get("Optimizer:q_network", {}), f"q{n}_network.") for n in (1, 2))
    for depth, pair in enumerate(zip(*twins, strict=True)):
        for part in ("critics", "target"):
            tensors[f"{part}.weights.{depth}"] = torch.stack([weight.T for weight, _ in pair])
            tensors[f"{part}.biases.{depth}"] = torch.stack([bias[None] for _, bias in pair])
    return tensors


def _value_layers(critic: Tensors, prefix: str) -> list[tuple[Tensor, Tensor]]:
    """Each layer's weight and bias, up to the value of the game's own reward. Another kind has none."""
    output = f"{prefix}value_heads.value_heads.extrinsic."
    hidden = list(zip(*(_stack(critic, prefix + _TORSO, kind) for kind in ("weight", "bias")), strict=True))
    if not hidden or f"{output}bias" not in critic:
        return []
    return [*hidden, (critic[f"{output}weight"], critic[f"{output}bias"])]


def _head(actor: Tensors, of_lstm_input: Tensor | None) -> Tensors:
    head, rows = {}, dict[str, list[Tensor]](weight=[], bias=[])
    slope, intercept = _squashed_log_std()
    for kind, parts in rows.items():
        if (mean := actor.get(f"{_GAUSSIAN}mu.{kind}")) is not None:
            parts.append(mean)
        if (log_std := actor.get(f"{_GAUSSIAN}log_sigma.{kind}")) is not None:
            parts.append(log_std * slope + intercept * (kind == "bias"))
        head[f"head.output.{kind}"] = torch.cat([*parts, *_stack(actor, _BRANCHES, kind)])
    if (log_std := actor.get(f"{_GAUSSIAN}log_sigma")) is not None:
        head["head.log_std"] = log_std.flatten()
    if of_lstm_input is not None:  # their head reads only the memory, and ours the torso too
        unread = (of_lstm_input.shape[1], 0)
        head["head.output.weight"] = torch.nn.functional.pad(head["head.output.weight"], unread)
    return head


def _squashed_log_std() -> tuple[float, float]:
    """Their SAC outputs a log deviation, and ours puts it through a sigmoid. This line nearly undoes that."""
    low, high = SquashedHead.LOG_STD
    log_stds = np.linspace(low + 1, high - 1)
    outputs = np.log((log_stds - low) / (high - log_stds)) - math.log(-low / high)
    slope, intercept = np.polyfit(log_stds, outputs, 1)
    return float(slope), float(intercept)


def _sensors(model: Model) -> list[tuple[int, str, Tensor]]:
    """Each tensor of a sensor, in their order: the sensor's index, the rest of the name, and the tensor."""
    matches = ((_SENSOR.fullmatch(name), tensor) for name, tensor in model.actor.items())
    found = [(int(match[1]), match[2], tensor) for match, tensor in matches if match]
    return sorted(found, key=lambda each: each[0])


def _stack(tensors: Tensors, prefix: str, kind: str) -> list[Tensor]:
    """The weights, or the biases, of the numbered layers under a prefix."""
    numbers = (re.fullmatch(rf"{re.escape(prefix)}(\d+)\.{kind}", name) for name in tensors)
    return [tensors[match[0]] for match in sorted(filter(None, numbers), key=lambda match: int(match[1]))]


def _renamed(name: str, prefixes: dict[str, str]) -> str:
    theirs = next((prefix for prefix in prefixes if name.startswith(prefix)), "")
    return prefixes.get(theirs, "") + name.removeprefix(theirs)
