"""An ML-Agents model's tensors, from either of its files, under the names that its trainer gives them."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor

from sideline.adapt.mlagents.imported import Unusable, in_brief

Tensors = dict[str, Tensor]
Shapes = dict[int, tuple[int, ...]]
"""Of each sensor by its index, as Unity feeds a model: an image has its channels first."""

_ACTOR = ("network_body.", "action_model.")
_OWN = "network.head."  # as in every export of Sideline's


@dataclass(frozen=True)
class Model:
    path: Path
    data: bytes
    actor: Tensors
    shapes: Shapes | None = None
    """A .pt does not record them."""
    trainer: dict[str, Tensors] = field(default_factory=dict)
    """The modules that only a .pt has, such as its critics."""
    steps: int = 0


def read_model(path: Path) -> Model:
    readers = {".onnx": _read_onnx, ".pt": _read_pt}
    if path.suffix.lower() not in readers:
        raise Unusable(path, "it is no .onnx or .pt file. For a checkpoint of Sideline's, name its folder")
    try:
        model = readers[path.suffix.lower()](path, path.read_bytes())
    except OSError as error:
        raise Unusable(path, f"it cannot be read ({error.strerror or error})") from None
    except Unusable:
        raise
    except Exception as error:  # the readers of both formats raise nearly every kind, for damaged bytes
        raise Unusable(path, f"it is cut off, damaged or of another format ({in_brief(error)})") from None
    if any("._body_endoder.layers." in name for name in model.actor):
        raise Unusable(
            path,
            "it reads a goal sensor through a hypernetwork, which Sideline's networks lack. Start a new run "
            "without it, which reads a goal like any other observation, or bring a model that was trained "
            "with `goal_conditioning_type: none`",
        )
    if not any("._body_endoder." in name for name in model.actor):
        raise Unusable(path, "it has none of the layers of a model for ML-Agents 2.0 or later")
    for name, tensor in model.actor.items():
        if not tensor.isfinite().all():
            raise Unusable(path, f"its {name} has numbers that are not finite")
    return model


def _read_pt(path: Path, data: bytes) -> Model:
    if damaged := zipfile.ZipFile(io.BytesIO(data)).testzip():  # torch does not look at the checksums
        raise Unusable(path, f"its part {damaged} is damaged")
    if others := torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(data)):
        raise Unusable(path, f"it holds more than weights, and loading it would run {', '.join(others)}")
    saved = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    if not (isinstance(saved, dict) and "Policy" in saved):
        raise Unusable(path, "it is not a checkpoint of mlagents-learn, since it has no Policy")
    modules = {
        name: {key: value for key, value in module.items() if isinstance(value, Tensor)}
        for name, module in saved.items()
    }
    # Each sensor's tensors are listed twice.
    actor = {
        name: tensor
        for name, tensor in modules.pop("Policy").items()
        if name.startswith(_ACTOR) and not name.startswith("network_body.processors.")
    }
    for name in [name for name in actor if name.endswith(".running_variance")]:
        normalizer = name.removesuffix("running_variance")
        variance = actor.pop(name) / actor[f"{normalizer}normalization_steps"]
        actor[f"{normalizer}deviation"] = variance.sqrt()
    (steps,) = modules.pop("global_step").values()
    return Model(path, data, actor, trainer=modules, steps=int(steps))


def _read_onnx(path: Path, data: bytes) -> Model:
    graph = onnx.load_from_string(data).graph
    if any(_OWN in tensor.name for tensor in graph.initializer):
        raise Unusable(path, "it is an export of Sideline's. Name the run that it came from")
    if any(onnx.external_data_helper.uses_external_data(tensor) for tensor in graph.initializer):
        raise Unusable(path, "it keeps its weights in other files")
    onnx.checker.check_model(data)
    constants = {tensor.name: torch.tensor(numpy_helper.to_array(tensor)) for tensor in graph.initializer}
    for node in graph.node:  # which is how equal tensors are stored once
        if node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    named = {name: tensor for name, tensor in constants.items() if name.startswith(_ACTOR)}
    actor = {
        name.replace("network_body.processors.", "network_body.observation_encoder.processors."): tensor
        for name, tensor in (*named.items(), *_folded(graph, constants))
    }
    shapes = {
        int(value.name.removeprefix("obs_")): tuple(
            side.dim_value for side in value.type.tensor_type.shape.dim[1:]
        )
        for value in graph.input
        if value.name.startswith("obs_")
    }
    return Model(path, data, actor, dict(sorted(shapes.items())))


def _folded(graph: onnx.GraphProto, constants: Tensors) -> Iterator[tuple[str, Tensor]]:
    """The exporter works out some tensors beforehand, and drops their names. A neighbour's tells them."""
    maker = {output: node for node in graph.node for output in node.output}
    for node in graph.node:
        inputs = node.input
        if node.op_type == "Add" and inputs[0].endswith(".bias"):
            yield inputs[0].removesuffix("bias") + "weight", constants[maker[inputs[1]].input[1]].T
        elif node.op_type == "Div" and inputs[0] in maker:
            for mean in (name for name in maker[inputs[0]].input if name.endswith(".running_mean")):
                yield mean.removesuffix("running_mean") + "deviation", constants[inputs[1]]
        elif node.op_type == "LSTM":
            of_input, of_state, biases = (constants[name][0] for name in inputs[1:4])
            names = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
            for name, gates in zip(names, (of_input, of_state, *biases.chunk(2)), strict=True):
                write, show, keep, new = gates.chunk(4)  # ONNX's order, which is not torch's
                yield f"network_body.lstm.lstm.{name}_l0", torch.cat([write, keep, new, show])
