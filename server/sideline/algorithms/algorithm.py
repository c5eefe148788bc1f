"""What the learner asks of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from sideline.algorithms.imitation.cloning import Cloning
from sideline.algorithms.rewards.signal import Rewards
from sideline.config.policy import Schedule
from sideline.experience.queue import Demand
from sideline.experience.segments import BatchSpec, Segments
from sideline.models.batch import Batch
from sideline.models.network import Network
from sideline_client.protocol.spaces import Spaces


class Algorithm(nn.Module, ABC):
    """Its `state_dict` is all that a checkpoint keeps of it, so counters and optimisers belong in there.

    The constructor raises `Mismatch` for spaces that the algorithm cannot learn. Reward signals and cloning
    go with any algorithm, and `assemble` adds them: `update` has only to take its rewards from `rewards`.
    """

    network: Network
    """The part that is published to the actors."""
    batch_spec: BatchSpec
    steps_observed: Tensor

    def __init__(self, spaces: Spaces, settings: Any) -> None:
        super().__init__()
        self.register_buffer("steps_observed", torch.zeros((), dtype=torch.int64))
        self.settings = settings
        self.rewards = Rewards(settings.rewards.game)
        self.cloning: Cloning | None = None
        self.demand: Callable[[], Demand] = lambda: Demand.WAITING
        """For an update that can be longer or shorter. Unless the learner sets it, the clock has no say."""

    def iterate(self, segments: Segments | None, env_steps: int) -> dict[str, float]:
        """All the learning of one iteration. With no segments, that is only the cloning."""
        metrics: dict[str, float] = {}
        if segments and not self.rewards.signals:
            metrics = self.update(segments, env_steps)
        elif segments:
            batch = Batch.of(segments, self.network.layout)
            # In this order, so that a step is paid for as it was before the signals had learned it.
            metrics = (
                self.rewards.prepare(batch) | self.update(segments, env_steps) | self.rewards.learn(batch)
            )
        if self.cloning:
            metrics |= self.cloning.teach(self.network, self.observe, env_steps)
        return metrics

    def set_learning_rate(self, schedule: Schedule) -> None:
        """From the next update on. Only the optimiser reads it, so no recorded step holds the old one."""
        self.settings = self.settings.model_copy(update={"learning_rate": schedule})
        if self.cloning:
            self.cloning.learning_rate = schedule.start

    def saved_network(self) -> Network:
        """The one that a checkpoint plays, and that is exported."""
        return self.network

    def rewarded_batch(self, segments: Segments) -> Batch:
        """The segments as a batch, whose rewards are those to learn from."""
        batch = Batch.of(segments, self.network.layout)
        return replace(batch, reward=self.rewards(batch))

    def observe(self, batch: Batch) -> None:
        """Update the network's normalisers with a batch's new steps."""
        self.network.sensors.observe(batch.observations, batch.learn, int(self.steps_observed))
        self.steps_observed += batch.learn.sum()

    @abstractmethod
    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        """Learn from new segments, and return metrics. `env_steps` drives the schedules."""
