"""The actor's graph, as the contract's `WeightsChunk` describes it."""

import copy

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from sideline.export.tracing import serialize_weights, trace
from sideline.models.network import Network

OPSET = 17


class ActorStep(nn.Module):
    """All that turns raw observations into a game's actions."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        *observations, mask, noise, state, prev_action, prev_reward = inputs
        network = self.network
        dist_inputs, next_state = network.step(observations, state, prev_action, prev_reward)
        distribution = network.head.distribution(dist_inputs, mask)
        sample = distribution.sample(noise)
        logp = distribution.log_prob(sample)
        outputs = network.layout.play(sample), network.layout.renumber(sample), logp, dist_inputs
        return (*outputs, next_state) if network.state_size else outputs

    def output_names(self) -> list[str]:
        return ["action", "sample", "logp", "dist_inputs"] + ["next_state"] * bool(self.network.state_size)

    def example_inputs(self, rows: int = 2) -> dict[str, Tensor]:
        network, layout = self.network, self.network.layout
        observations = {
            f"obs_{index}": torch.from_numpy(np.zeros((rows, *leaf.shape), leaf.column_dtype))
            for index, leaf in enumerate(network.spaces.observation.leaves)
        }
        return observations | {
            "mask": torch.ones(rows, sum(layout.branches), dtype=torch.uint8),
            "noise": torch.zeros(rows, layout.encoded_size),
            "state": torch.zeros(rows, network.state_size),
            "prev_action": torch.zeros(rows, layout.width),
            "prev_reward": torch.zeros(rows),
        }


def actor_graph(network: Network) -> bytes:
    """Made once for a policy. Each version adds only `actor_weights`."""
    step = ActorStep(copy.deepcopy(network).cpu())
    model = trace(step, step.example_inputs(), step.output_names(), OPSET)
    metadata = {
        "spaces": network.spaces.to_json(),
        "state_size": str(network.state_size),
        "state_interval": str(network.state_interval),
    }
    onnx.helper.set_model_props(model, metadata)
    return model.SerializeToString()


def actor_weights(network: Network) -> bytes:
    return serialize_weights(ActorStep(network).state_dict())
