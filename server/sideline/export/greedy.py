"""The `onnx` and `torch` formats: the greedy policy, with inputs and outputs named after its spaces."""

import io
import json
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from sideline.export.actor import OPSET, ActorStep
from sideline.export.tracing import serialize_weights, trace
from sideline.export.verifying import Inputs, Play
from sideline.models.network import Network
from sideline_client.acting.actor import open_session
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Space

TORCH_METADATA = "sideline.json"


class GreedyStep(nn.Module):
    """Its state ends with the last action if the network needs that, so a caller has one thing to carry."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network
        spaces, memory = network.spaces, network.memory_settings
        self.state_size = network.state_size + network.layout.width * memory.prev_action
        self.observation_names = _leaf_names(spaces.observation, "observation")
        self.action_names = _leaf_names(spaces.action, "action")
        optional = {"mask": spaces.branches, "state": self.state_size, "prev_reward": memory.prev_reward}
        self.input_names = self.observation_names + [name for name, taken in optional.items() if taken]
        self.output_names = self.action_names + ["dist_inputs"] + ["next_state"] * bool(self.state_size)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        network, given = self.network, dict(zip(self.input_names, inputs, strict=True))
        none = inputs[0].new_zeros(0)
        state = given.get("state", none.reshape(0, 0))
        dist_inputs, next_state = network.step(
            inputs[: len(self.observation_names)],
            state[:, : network.state_size],
            state[:, network.state_size :],
            given.get("prev_reward", none),
        )
        distribution = network.head.distribution(dist_inputs, given.get("mask", none))
        no_noise = torch.zeros_like(dist_inputs[:, : network.layout.encoded_size])
        action = network.layout.play(distribution.sample(no_noise))
        if network.memory_settings.prev_action:
            next_state = torch.cat([next_state, action], 1)
        return (*self._by_leaf(action), dist_inputs, next_state)[: len(self.output_names)]

    def example_inputs(self) -> dict[str, Tensor]:
        actor = ActorStep(self.network).example_inputs()
        inputs = dict(zip(self.observation_names, actor.values(), strict=False)) | {
            "mask": actor["mask"].bool(),
            "state": torch.zeros(len(actor["state"]), self.state_size),
            "prev_reward": actor["prev_reward"],
        }
        return {name: inputs[name] for name in self.input_names}

    def metadata(self) -> dict[str, str]:
        return {"spaces": self.network.spaces.to_json(), "state_size": str(self.state_size)}

    def play_with(self, run: Callable[[Mapping[str, Array]], list[Array]]) -> Play:
        """`run` takes this step's inputs, in order, and gives its outputs."""

        def play(given: Inputs, state: Array | None) -> tuple[Array, Array]:
            rows = len(given.mask)
            inputs = dict(zip(self.observation_names, given.observations, strict=True)) | {
                "mask": given.mask,
                "state": np.zeros((rows, self.state_size), np.float32) if state is None else state,
                "prev_reward": given.reward,
            }
            outputs = run({name: inputs[name] for name in self.input_names})
            leaves = [leaf.reshape(rows, -1) for leaf in outputs[: len(self.action_names)]]
            return np.concatenate(leaves, axis=1), outputs[-1]

        return play

    def _by_leaf(self, action: Tensor) -> Iterator[Tensor]:
        start = 0
        for leaf in self.network.spaces.action.leaves:
            values = action[:, start : start + leaf.width].reshape(-1, *leaf.shape)
            yield values if leaf.kind == "box" else values.long()
            start += leaf.width


def build_onnx(network: Network) -> bytes:
    step = GreedyStep(network)
    model = trace(step, step.example_inputs(), step.output_names, OPSET)
    onnx.helper.set_model_props(model, step.metadata())
    model.MergeFromString(serialize_weights(step.state_dict()))
    return model.SerializeToString()


def load_onnx(data: bytes, network: Network) -> Play:
    session = open_session(data)
    return GreedyStep(network).play_with(lambda inputs: session.run(None, inputs))


def build_torch(network: Network) -> bytes:
    step, file = GreedyStep(network).requires_grad_(False), io.BytesIO()
    rows = torch.export.Dim("rows", max=2**31 - 1)  # older releases cannot slice a side with no bound
    inputs = tuple(step.example_inputs().values())
    program = torch.export.export(
        step, inputs, dynamic_shapes=(tuple({0: rows} for _ in inputs),), strict=False
    )
    program.example_inputs = None  # they would be saved as a pickle
    names = {"inputs": step.input_names, "outputs": step.output_names, "state_size": step.state_size}
    metadata = json.dumps(names | {"spaces": json.loads(network.spaces.to_json())})
    torch.export.save(program, file, extra_files={TORCH_METADATA: metadata})
    return file.getvalue()


def load_torch(data: bytes, network: Network) -> Play:
    module = torch.export.load(io.BytesIO(data)).module()
    return GreedyStep(network).play_with(
        lambda inputs: [output.detach().numpy() for output in module(*map(torch.tensor, inputs.values()))]
    )


def _leaf_names(space: Space, root: str) -> list[str]:
    """`root` alone for a plain space, and otherwise a path for each leaf, such as `action.move`."""
    if not space.parts:
        return [root]
    keys = [part.name if space.kind == "dict" else index for index, part in enumerate(space.parts)]
    parts = zip(keys, space.parts, strict=True)
    names = [name for key, part in parts for name in _leaf_names(part, f"{root}.{key}")]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise SidelineError(
            f"Two parts of a space would both be named {repeated[0]!r}. Take the dot out of a key."
        )
    return names
