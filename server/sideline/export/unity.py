"""The `unity` format: a model for an agent's Behavior Parameters, in version 3 of ML-Agents' interface.

Unity only feeds the sensors and applies the outputs, so masking, sampling and scaling are all in the graph.

ML-Agents 2 runs models with Barracuda, and later packages with Sentis. One model serves both, unless it has a
sensor with two sides, such as a buffer sensor. Barracuda stores that input with its sides swapped, and
ML-Agents fills it in the sensor's order all the same. The `unity-barracuda` format undoes that.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from sideline.export.operations import choose
from sideline.export.tracing import serialize_weights, trace
from sideline.export.verifying import Inputs, Play
from sideline.models.network import Network
from sideline.models.sensors import Image
from sideline_client.acting.actor import open_session
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Space, observation_label

OPSET, INTERFACE_VERSION = 9, 3

# What both of Unity's engines, Barracuda and Sentis, run. The last line is not in Unity's own example models.
OPERATORS = frozenset(
    """
    Add ArgMax Cast Clip Concat Constant Conv Div Exp Gemm Identity LeakyRelu Less Log MatMul Mul Multinomial
    RandomNormalLike ReduceMean ReduceSum Relu Reshape Sigmoid Slice Softmax Sqrt Sub Transpose
    Abs Gather Max MaxPool Min Tanh
    """.split()  # noqa: SIM905
)


class UnityStep(nn.Module):
    """It changes the network that it is given."""

    def __init__(self, network: Network, barracuda: bool = False) -> None:
        super().__init__()
        self._barracuda = barracuda
        self.network, layout = network, network.layout
        self._leaves = network.spaces.observation.leaves
        for sensor in network.sensors.parts:
            if isinstance(sensor, Image):  # Unity's pixels are already as the convolutions take them
                sensor.channels_last, sensor.scale = False, 1.0
        self._scaling = [
            layout.split(values[None])[0][0]
            for values in (layout.scale, layout.offset, layout.low, layout.high)
        ]
        self._one_range = all(len(bounds.unique()) == 1 for bounds in self._scaling[2:])
        self.inputs = {f"obs_{index}": shape_in_unity(leaf) for index, leaf in enumerate(self._leaves)}
        self.outputs: dict[str, tuple[int, ...]] = {}
        for kind, count in (("continuous", layout.continuous), ("discrete", len(layout.branches))):
            if count:
                self.outputs |= {f"{kind}_actions": (count,), f"deterministic_{kind}_actions": (count,)}
        if layout.branches:
            self.inputs["action_masks"] = (sum(layout.branches),)
        if network.state_size:
            self.inputs["recurrent_in"] = self.outputs["recurrent_out"] = (1, network.state_size)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        network, given, none = self.network, dict(zip(self.inputs, inputs, strict=True)), torch.zeros(0)
        state = given["recurrent_in"].reshape(-1, network.state_size) if network.state_size else none
        dist_inputs, state = network.step(list(self._observations(inputs)), state, none, none)
        distribution = network.head.distribution(dist_inputs, given.get("action_masks", none))
        outputs = []
        if network.layout.continuous:
            noise = torch.randn_like(distribution.mean)
            outputs += [self._scale(distribution.draw(normal)) for normal in (noise, distribution.mean * 0)]
        if log_probs := distribution.log_probs:
            outputs.append(torch.cat([choose(branch) for branch in log_probs], 1))
            outputs.append(torch.cat([branch.argmax(1, keepdim=True) for branch in log_probs], 1))
        if network.state_size:
            outputs.append(state.reshape(-1, 1, network.state_size))
        return tuple(outputs)

    def constants(self) -> dict[str, Any]:
        layout = self.network.layout
        constants: dict[str, Any] = {
            "version_number": [INTERFACE_VERSION],
            "memory_size": [self.network.state_size],
        }
        if layout.continuous:
            constants["continuous_action_output_shape"] = [layout.continuous]
        if layout.branches:
            constants["discrete_action_output_shape"] = [layout.branches]
        return constants

    def _observations(self, inputs: tuple[Tensor, ...]) -> Iterator[Tensor]:
        for leaf, sensor, column in zip(self._leaves, self.network.sensors.parts, inputs, strict=False):
            if leaf.is_image and not isinstance(sensor, Image):  # too small for convolutions
                column = column.permute(0, 2, 3, 1) if leaf.layout == "image_hwc" else column
                column = column * _brightest(leaf)
            elif self._barracuda and len(leaf.shape) == 2:
                column = column.transpose(1, 2).reshape(-1, *leaf.shape)
            yield column

    def _scale(self, sample: Tensor) -> Tensor:
        scale, offset, low, high = self._scaling
        action = sample * scale + offset
        if self._one_range:
            return action.clamp(float(low[0]), float(high[0]))
        return torch.minimum(torch.maximum(action, low), high)


def build_unity(network: Network, barracuda: bool = False) -> bytes:
    if obstacle := _obstacle(network):
        raise SidelineError(f"Unity cannot run this policy: {obstacle}")
    step = UnityStep(network, barracuda)
    inputs = {name: torch.ones(2, *shape) for name, shape in step.inputs.items()}
    model = trace(step, inputs, list(step.outputs), OPSET)
    model.MergeFromString(serialize_weights(step.state_dict()))
    graph, model.doc_string = model.graph, packages(network, barracuda)
    _spell_out_log_softmax(graph)
    for value in [*graph.input, *graph.output]:
        tensor, shape = value.type.tensor_type, (step.inputs | step.outputs)[value.name]
        value.type.CopyFrom(helper.make_tensor_type_proto(tensor.elem_type, ["batch", *shape]))
    for name, values in step.constants().items():
        # Barracuda looks these up as constants and Sentis runs the graph for them. An Identity suits both.
        constant = numpy_helper.from_array(np.array(values, np.float32), f"{name}.value")
        graph.initializer.append(constant)
        graph.node.append(helper.make_node("Identity", [constant.name], [name], name))
        graph.output.append(helper.make_tensor_value_info(name, constant.data_type, constant.dims))
    if unknown := {node.op_type for node in graph.node} - OPERATORS:
        raise SidelineError(f"Unity cannot run this policy: it needs the operators {sorted(unknown)}.")
    onnx.checker.check_model(model)
    return model.SerializeToString()


def packages(network: Network, barracuda: bool = False) -> str:
    """Which of Unity's packages the model is for."""
    if all(len(leaf.shape) != 2 for leaf in network.spaces.observation.leaves):
        return "It is for ML-Agents 2.0 and later."
    right, wrong, other = (
        ("2.x", "3.0 and later", "unity") if barracuda else ("3.0 and later", "2.x", "unity-barracuda")
    )
    return (
        f"It is for ML-Agents {right} only, because of its buffer sensor. For {wrong}, use `sideline export "
        f"--format {other}`."
    )


def load_unity(data: bytes, network: Network, barracuda: bool = False) -> Play:
    """Feeds the model as Unity does."""
    session, spaces = open_session(data), network.spaces
    taken = [value.name for value in session.get_inputs()]

    def play(given: Inputs, state: Array | None) -> tuple[Array, Array]:
        rows = len(given.mask)
        state = np.zeros((rows, 1, network.state_size)) if state is None else state
        inputs = {"action_masks": given.mask, "recurrent_in": state}
        for index, (leaf, column) in enumerate(
            zip(spaces.observation.leaves, given.observations, strict=True)
        ):
            if barracuda and len(leaf.shape) == 2:
                column = column.reshape(rows, *leaf.shape[::-1]).transpose(0, 2, 1)
            inputs[f"obs_{index}"] = as_unity_feeds(leaf, column)
        results = session.run(None, {name: inputs[name].astype(np.float32) for name in taken})
        outputs = {value.name: result for value, result in zip(session.get_outputs(), results, strict=True)}
        kinds = (outputs.get(f"deterministic_{kind}_actions") for kind in ("continuous", "discrete"))
        actions = network.layout.join([torch.from_numpy(part) for part in kinds if part is not None])
        return actions.numpy(), outputs.get("recurrent_out", state)

    return play


def as_unity_feeds(leaf: Space, column: Array) -> Array:
    column = column.transpose(0, 3, 1, 2) if leaf.layout == "image_hwc" else column
    return column.reshape(-1, *shape_in_unity(leaf)) / _brightest(leaf)


def _obstacle(network: Network) -> str | None:
    memory, spaces = network.memory_settings, network.spaces
    if memory.kind == "attention":
        return f"its attention needs operators that opset {OPSET} lacks. Train with --memory lstm."
    if memory.prev_action or memory.prev_reward:
        return "it cannot be given the last action or reward. Train without --prev-action and --prev-reward."
    for index, leaf in enumerate(spaces.observation.leaves):
        if len(leaf.shape) > 3:
            label = observation_label(index, leaf)
            return f"{label} has the shape {list(leaf.shape)}, but a sensor has at most three dimensions."
    if shifted := [leaf for leaf in spaces.action.leaves if leaf.starts]:
        return f"it has the action {shifted[0]}, but Unity's choices count from 0."
    return None


def _spell_out_log_softmax(graph: onnx.GraphProto) -> None:
    """As Softmax and Log, like Unity's own models. A tiny term keeps a masked choice's log finite."""
    nodes = []
    for node in graph.node:
        if node.op_type != "LogSoftmax":
            nodes.append(node)
            continue
        chances, tiny, positive = (f"{node.output[0]}.{part}" for part in ("chances", "tiny", "positive"))
        nodes += [
            helper.make_node("Softmax", node.input, [chances], chances, axis=1),
            helper.make_node(
                "Constant", [], [tiny], tiny, value=numpy_helper.from_array(np.array(1e-30, np.float32))
            ),
            helper.make_node("Add", [chances, tiny], [positive], positive),
            helper.make_node("Log", [positive], node.output, node.name),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _brightest(leaf: Space) -> float:
    """What stands in the game's own observation for Unity's 1."""
    return leaf.brightest if leaf.is_image else 1


def shape_in_unity(leaf: Space) -> tuple[int, ...]:
    return (leaf.shape[2], *leaf.shape[:2]) if leaf.layout == "image_hwc" else leaf.shape or (1,)
