"""Playing an imported network beside the .onnx that it was read from, so that a misread graph is refused."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from sideline.adapt.mlagents.imported import Unusable
from sideline.adapt.mlagents.reading import Model
from sideline.export.unity import as_unity_feeds
from sideline.export.verifying import random_inputs
from sideline.models.actions import PolicyGradientHead
from sideline.models.network import Network
from sideline_client.acting.actor import Actor, open_session
from sideline_client.protocol.spaces import Array, Spaces

EPISODES, STEPS = 8, 4  # short, since a memory may magnify rounding
TOLERANCE = 1e-4  # for outputs up to 1. Rounding grows with them
NEVER = -20.0  # a log-probability under which all are alike


def verify(model: Model, indices: Sequence[int], network: Network, actor: Actor) -> None:
    """`indices` are those of the model's sensors that are the network's leaves."""
    spaces, random = network.spaces, np.random.default_rng(0)
    original, count = _Original(model.data, spaces, indices), spaces.continuous
    for _ in range(EPISODES):
        state, memory = np.zeros((1, actor.state_size), np.float32), None
        for _ in range(STEPS):
            observations, mask, _ = random_inputs(network, 1, random)
            noise = np.zeros((1, spaces.noise_width), np.float32)
            if isinstance(network.head, PolicyGradientHead):  # a SAC's spread is only near the original's
                noise[:, :count] = random.normal(size=count)
            inputs = dict(zip(actor.observation_names, observations, strict=True))
            inputs |= {"mask": mask.astype(np.uint8), "noise": noise, "state": state}
            action, dist_inputs = actor.run(inputs, ["action", "dist_inputs"])
            (state,) = actor.run(inputs, ["next_state"]) if actor.state_size else (state,)
            logits = np.where(mask, dist_inputs[:, 2 * count :], -np.inf)
            found = np.hstack([action[:, :count], *_log_probs(logits, spaces.branches)])
            expected, memory = original.step(observations, mask, noise[:, :count], memory)
            gap = np.abs(found.clip(NEVER) - expected.clip(NEVER)).max()
            if not gap <= TOLERANCE * max(np.abs(dist_inputs).max(), 1):
                cause = f"its graph is not one that Sideline knows. As read, its output is off by {gap:.2g}"
                raise Unusable(model.path, cause)


def _log_probs(logits: Array, branches: Sequence[int]) -> list[Array]:
    each = np.split(logits, np.cumsum(branches, dtype=int), axis=1)[:-1]
    return [branch - np.logaddexp.reduce(branch, axis=1, keepdims=True) for branch in each]


class _Original:
    """The model with its noise as an input and its chances as outputs, since older ones cannot be greedy."""

    def __init__(self, data: bytes, spaces: Spaces, indices: Sequence[int]) -> None:
        model, real = onnx.load_from_string(data), onnx.TensorProto.FLOAT
        graph, chances = model.graph, {}
        for node in graph.node:
            if node.op_type == "RandomNormalLike":
                node.CopyFrom(helper.make_node("Identity", ["noise"], node.output))
                graph.input.append(helper.make_tensor_value_info("noise", real, [1, spaces.continuous]))
            elif node.op_type == "Multinomial":
                chances[node.output[0]] = node.input[0]
                graph.output.append(helper.make_tensor_value_info(node.input[0], real, None))
        choices = next((node.input for node in graph.node if "discrete_actions" in node.output), ())
        self._outputs = ["continuous_actions"] * bool(spaces.continuous) + [chances[each] for each in choices]
        self._leaves = dict(zip(indices, spaces.observation.leaves, strict=True))
        self._session = open_session(model.SerializeToString())

    def step(
        self, observations: Sequence[Array], mask: Array, noise: Array, memory: Array | None
    ) -> tuple[Array, Array | None]:
        """For one agent: its continuous actions and then each choice's log-probability, and its memory."""
        given = {"action_masks": mask, "noise": noise} | ({} if memory is None else {"recurrent_in": memory})
        for (index, leaf), column in zip(self._leaves.items(), observations, strict=True):
            given[f"obs_{index}"] = as_unity_feeds(leaf, column)
        inputs = {  # what is not given is an empty memory, or an empty sensor
            each.name: given.get(each.name, np.zeros((1, *each.shape[1:]))).astype(np.float32)
            for each in self._session.get_inputs()
        }
        (memory,) = self._session.run(["recurrent_out"], inputs) if "recurrent_in" in inputs else (None,)
        return np.hstack(self._session.run(self._outputs, inputs)), memory
