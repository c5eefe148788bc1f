"""Behavioural cloning alone. What the policy itself plays is scored, but not learned from."""

from dataclasses import replace

from pydantic import model_validator

from sideline.algorithms.algorithm import Algorithm
from sideline.config.policy import CloningSettings, Count, PolicySettings, RewardSettings, Schedule, constant
from sideline.experience.segments import Segments
from sideline.models.actions import PolicyGradientHead
from sideline.models.network import Network
from sideline_client.protocol.spaces import Spaces


class BcSettings(PolicySettings):
    learning_rate: Schedule = constant(1e-3)
    batch_size: Count = 64
    cloning: CloningSettings = CloningSettings()

    @model_validator(mode="after")
    def _learns_from_no_reward(self) -> "BcSettings":
        if self.rewards != RewardSettings():
            raise ValueError("bc learns from no reward, so `rewards` needs another algo")
        if self.learning_rate.start != self.learning_rate.end:
            raise ValueError(
                "bc takes its schedule from cloning.strength, so learning_rate is a plain number"
            )
        return self

    @property
    def needs_a_game(self) -> bool:
        return False


class Bc(Algorithm):
    Settings = BcSettings

    def __init__(self, spaces: Spaces, settings: BcSettings) -> None:
        super().__init__(spaces, settings)
        self.network = Network(spaces, settings, PolicyGradientHead)
        self.appetite = replace(self.network.appetite(settings.batch_size, 1, max_lag=None), own=False)

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        """All of its learning is the cloning that follows any algorithm's update."""
        return {}
