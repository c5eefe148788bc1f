"""An actor, an intake and an algorithm joined directly, for tests that are about learning, not sockets."""

import numpy as np
import torch

from sideline.algorithms.assembly import assemble, examples_of
from sideline.config.algorithms import SETTINGS
from sideline.experience.intake import Intake
from sideline.export.actor import actor_graph, actor_weights
from sideline_client import Tick
from sideline_client.acting.actor import Actor, Ask, decide
from sideline_client.acting.memories import Memories
from sideline_client.acting.squad import to_rows
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Spaces

torch.set_num_threads(1)


class Rehearsal:
    def __init__(self, observation_space, action_space, algo="ppo", seed=0, **settings):
        torch.manual_seed(seed)
        self.spaces = Spaces.from_proto(
            Spaces(as_space(observation_space), as_space(action_space)).to_proto()
        )
        self.settings = SETTINGS[algo].model_validate({"algo": algo, **settings})
        self.algorithm = assemble(self.spaces, self.settings)
        self.network = self.algorithm.network
        self.intake = Intake(self.algorithm.batch_spec, self.settings.return_window, orphan_ticks=1000)
        self.intake.watchers += examples_of(self.algorithm)
        self.graph = actor_graph(self.network)
        self.random = np.random.default_rng(seed)
        self.memories = Memories(orphan_ticks=1000)
        self.version = self.ticks = 0
        self.publish()
        self.codec = Codec(self.spaces, self.actor.logged_state_size)

    def publish(self):
        self.version += 1
        self.actor = Actor(self.graph + actor_weights(self.network), self.version, self.random)

    def perturb(self):
        """Move every weight and statistic, so that one that is lost on its way to the actor shows."""
        for name, tensor in self.network.state_dict().items():
            scale = 0.5 if tensor.dim() < 2 else tensor[0].numel() ** -0.5 / 2
            noise = torch.randn_like(tensor) * scale
            tensor.add_(noise.abs() if name.endswith("deviation") else noise)
        self.publish()

    def step(self, *columns, **options):
        """Takes what `Tick` takes, and returns the actions. The rows pass through the wire's encoding."""
        self.ticks += 1
        rows = to_rows(Tick(*columns, **options), self.codec, self.ticks)
        (decision,) = decide(self.actor, [Ask(rows, self.memories)])
        block = pb.Block(sequence=self.ticks)
        decision.logged.fill(block)
        self.intake.receive("game", 0, self.ticks, self.ticks, self.codec.decode(block))
        return self.spaces.action_batch(decision.actions)

    def take(self):
        self.intake.digest()
        return self.intake.take(self.version)

    def learn(self):
        """Update and publish if there is a batch. Returns the metrics if so."""
        if not self.intake.is_urgent and self.intake.queue.lacking > 0:
            return None
        if (segments := self.take()) is None:
            return None
        metrics = self.algorithm.iterate(segments, self.intake.env_steps)
        self.publish()
        return metrics
