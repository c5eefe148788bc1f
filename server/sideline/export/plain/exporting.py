"""The plain actor as an export format."""

import numpy as np

from sideline.export.actor import actor_graph, actor_weights
from sideline.export.plain.running import PlainActor
from sideline.export.plain.translating import translate
from sideline.export.verifying import Inputs, Play
from sideline.models.network import Network
from sideline_client.protocol.spaces import Array


def build_plain(network: Network) -> bytes:
    return b"".join(translate(actor_graph(network) + actor_weights(network)))


def load_plain(data: bytes, network: Network) -> Play:
    actor, size = PlainActor(data), network.state_size

    def play(given: Inputs, carried: Array | None) -> tuple[Array, Array]:
        """It carries each agent's state, and after that its last action."""
        rows = len(given.reward)
        carried = np.zeros((rows, size + network.layout.width)) if carried is None else carried
        inputs = {f"obs_{index}": column for index, column in enumerate(given.observations)} | {
            "mask": given.mask,
            "noise": np.zeros((rows, network.spaces.noise_width)),
            "state": carried[:, :size],
            "prev_action": carried[:, size:],
            "prev_reward": given.reward,
        }
        outputs = actor.run(inputs)
        return outputs["action"], np.hstack([outputs["next_state"], outputs["action"]])

    return play
