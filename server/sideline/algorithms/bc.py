"""Behavioural cloning alone. What the policy itself plays is scored, but not learned from."""

from dataclasses import replace

from sideline.algorithms.algorithm import Algorithm
from sideline.config.algorithms import BcSettings
from sideline.experience.segments import Segments
from sideline.models.actions import PolicyGradientHead
from sideline.models.network import Network
from sideline_client.protocol.spaces import Spaces


class Bc(Algorithm):
    def __init__(self, spaces: Spaces, settings: BcSettings) -> None:
        super().__init__(spaces, settings)
        self.network = Network(spaces, settings, PolicyGradientHead)
        self.batch_spec = replace(self.network.batch_spec(settings.batch_size, 1, max_lag=None), own=False)

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        """All of its learning is the cloning that follows any algorithm's update."""
        return {}
