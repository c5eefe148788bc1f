"""What the learner asks of an algorithm."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sideline.config.policy import PolicySettings
from sideline.experience.segments import Appetite, Segments
from sideline.models.batch import Batch
from sideline.models.network import Network
from sideline_client.protocol.spaces import Spaces


class Algorithm(nn.Module, ABC):
    """Its `state_dict` is all that a checkpoint keeps of it, so counters and optimisers belong in there.

    The constructor raises `Mismatch` for spaces that the algorithm cannot learn.
    """

    Settings: ClassVar[type[PolicySettings]]
    network: Network
    """The part that is published to the actors."""
    appetite: Appetite
    steps_observed: Tensor

    def __init__(self, spaces: Spaces, settings: Any) -> None:
        super().__init__()
        self.register_buffer("steps_observed", torch.zeros((), dtype=torch.int64))

    def observe(self, batch: Batch) -> None:
        """Update the network's normalisers with a batch's new steps."""
        self.network.sensors.observe(batch.observations, batch.learn, int(self.steps_observed))
        self.steps_observed += batch.learn.sum()

    @abstractmethod
    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        """Learn from new segments, and return metrics. `env_steps` drives the schedules."""
