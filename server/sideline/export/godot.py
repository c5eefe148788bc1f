"""The `godot` format: a model for the Onnx Model Path of godot_rl_agents' Sync node or an AIController."""

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, nn

from sideline.export.tracing import serialize_weights, trace
from sideline.export.verifying import Inputs, Play
from sideline.models.network import Network
from sideline_client.acting.actor import open_session
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Space, Spaces, observation_label

OPSET = 17
# The plugin passes a state in and asks for one back, but carries nothing from one step to the next.
STATE_IN, STATE_OUT = "state_ins", "state_outs"


class GodotStep(nn.Module):
    """Its output joins the heads in declared order: logits for a choice, and means for continuous numbers.

    Beside any choice, the plugin skips as many numbers again after each head's means.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Tensor:
        network, layout, none = self.network, self.network.layout, torch.zeros(0)
        pairs = zip(network.spaces.observation.leaves, inputs, strict=True)
        observations = [column.reshape(-1, *leaf.shape) for leaf, column in pairs]
        dist_inputs, _ = network.step(observations, none, none, none)
        scores = dist_inputs[:, dist_inputs.shape[1] - sum(layout.branches) :]
        distribution = network.head.distribution(dist_inputs, torch.ones_like(scores))
        action = layout.play(distribution.sample(torch.zeros_like(dist_inputs[:, : layout.encoded_size])))
        parts, start, branches = [], 0, iter(layout.by_branch(scores))
        for leaf in network.spaces.action.leaves:
            if leaf.kind == "box":
                means = action[:, start : start + leaf.width]
                parts += [means, torch.zeros_like(means)] if layout.branches else [means]
            else:
                for column in range(start, start + leaf.width):
                    # The best is raised to 1, since some versions of the plugin overlook negative logits.
                    logits = next(branches)
                    parts.append(logits - logits.gather(1, action[:, column : column + 1].long()) + 1)
            start += leaf.width
        return torch.cat(parts, 1)


def build_godot(network: Network) -> bytes:
    if obstacle := _obstacle(network):
        raise SidelineError(f"Godot cannot run this policy: {obstacle}")
    step, spaces = GodotStep(network), network.spaces
    inputs = {_key(leaf): torch.zeros(2, leaf.width) for leaf in spaces.observation.leaves}
    model = trace(step, inputs, ["output"], OPSET)
    model.MergeFromString(serialize_weights(step.state_dict()))
    graph, real = model.graph, onnx.TensorProto.FLOAT
    # The plugin reads the output's width from the file, to learn whether it has only means.
    width = sum(spaces.branches) + spaces.continuous * (2 if spaces.branches else 1)
    graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(real, ["rows", width]))
    graph.input.append(helper.make_tensor_value_info(STATE_IN, real, ["rows"]))
    graph.output.append(helper.make_tensor_value_info(STATE_OUT, real, ["rows"]))
    graph.node.append(helper.make_node("Identity", [STATE_IN], [STATE_OUT]))
    onnx.checker.check_model(model)
    return model.SerializeToString()


def load_godot(data: bytes, network: Network) -> Play:
    """Feeds the model as the plugin does."""
    session, spaces = open_session(data), network.spaces

    def play(given: Inputs, state: Array | None) -> tuple[Array, Array]:
        rows = len(given.mask)
        pairs = zip(spaces.observation.leaves, given.observations, strict=True)
        inputs = {_key(leaf): column.reshape(rows, -1).astype(np.float32) for leaf, column in pairs}
        output, state_out = session.run(["output", STATE_OUT], inputs | {STATE_IN: np.ones(rows, np.float32)})
        return _read_heads(output, given.mask, spaces), state_out

    return play


def _read_heads(output: Array, mask: Array, spaces: Spaces) -> Array:
    """Godot has no masks. One is applied here, since the checkpoint is tried with it."""
    parts = []
    for leaf in spaces.action.leaves:
        if leaf.kind == "box":
            parts.append(output[:, : leaf.width].clip(-1, 1))
            output = output[:, leaf.width * (2 if spaces.branches else 1) :]
            continue
        for size in leaf.choices[1]:
            parts.append(np.where(mask[:, :size], output[:, :size], -np.inf).argmax(1, keepdims=True))
            output, mask = output[:, size:], mask[:, size:]
    return np.concatenate(parts, axis=1)


def _key(leaf: Space) -> str:
    return leaf.name or "obs"


def _obstacle(network: Network) -> str | None:
    spaces = network.spaces
    if network.state_size:
        return "the plugin keeps no memory between steps. Train with --memory none."
    keys = [*map(_key, spaces.observation.leaves), STATE_IN, STATE_OUT, "output"]
    if repeated := [key for key in keys if keys.count(key) > 1]:
        return f"two of its tensors would be named {repeated[0]!r}. Give each observation a key of its own."
    for index, leaf in enumerate(spaces.observation.leaves):
        if leaf.dtype == "uint8" or leaf.layout != "flat":
            return f"{observation_label(index, leaf)} is {leaf}, but the plugin feeds only flat numbers."
    for leaf in spaces.action.leaves:
        if leaf.starts:
            return f"it has the action {leaf}, but the plugin's choices count from 0."
        if leaf.kind == "box" and np.abs(leaf.bounds).max() > 1:
            return f"it has the action {leaf}, but the plugin clamps actions between -1 and 1."
    return None
