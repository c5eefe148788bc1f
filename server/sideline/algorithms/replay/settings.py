"""The settings that every algorithm with a replay has."""

from typing import Annotated, Literal

from pydantic import Field

from sideline.config.policy import (
    Amount,
    Count,
    CountOrZero,
    Fraction,
    NetworkSettings,
    PolicySettings,
    Schedule,
    Section,
    constant,
)


class ReplaySize(Section):
    """The oldest rows go when either limit is reached."""

    bytes: Count = 1 << 30
    rows: Count = 1_000_000


class ReplayNetworkSettings(NetworkSettings):
    hidden: tuple[Count, ...] = Field(default=(128, 128), min_length=1)
    activation: Literal["tanh", "relu", "swish"] = "relu"


class ReplaySettings(PolicySettings):
    network: ReplayNetworkSettings = ReplayNetworkSettings()
    learning_rate: Schedule = constant(1e-3)
    max_grad_norm: Annotated[Amount, Field(gt=0)] = 10.0
    batch_size: Count = 256
    checkpoint_freq: Count = 200

    replay: ReplaySize = ReplaySize()
    replay_ratio: Amount = 16.0
    """How many steps are replayed for each new one."""
    minibatch_size: Count = 256
    warmup: CountOrZero = 1000
    """Steps to gather before learning, also after resuming: a checkpoint does not keep the replay."""
    n_step: Count = 1
    priority: Fraction = 0.0
    """Steps are drawn in proportion to their error, raised to this power."""
    priority_correction: Fraction = 0.5
    burn_in: bool = True
    """An LSTM starts one sequence early, to refresh a state that older weights made."""
    tau: Fraction = 0.02
    """How far the target moves towards the learned weights, at each gradient step."""
    max_reward: Amount | None = None
    """Learn from rewards clipped to this size. Returns are still reported as the game paid them."""
