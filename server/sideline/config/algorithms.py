"""Each algorithm's own settings, and its defaults for those that every policy has."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from sideline.config.policy import (
    Amount,
    CloningSettings,
    Count,
    CountOrZero,
    Fraction,
    NetworkSettings,
    PolicySettings,
    RewardSettings,
    Schedule,
    Section,
    UserPath,
    constant,
)


class PpoSettings(PolicySettings):
    learning_rate: Schedule = constant(1e-3)
    minibatch_size: Count = 256
    """Grows in proportion when an update takes more than `batch_size` steps."""
    epochs: Count = 10
    gae_lambda: Fraction = 0.95
    clip: Schedule = constant(0.2)
    entropy: Schedule = constant(0.0)
    value_weight: Amount = 0.5
    max_lag: CountOrZero = 8
    horizon: Count = 8

    @model_validator(mode="before")
    @classmethod
    def _gentler_with_attention(cls, data: Any) -> Any:
        """At the usual pace, a transformer fits each batch's noise through its window."""
        memory = data.get("memory") if isinstance(data, dict) else None
        kind = memory.get("kind") if isinstance(memory, dict) else memory
        return {"epochs": 4, "learning_rate": 5e-4} | data if kind == "attention" else data


class ImpalaSettings(PolicySettings):
    learning_rate: Schedule = constant(1e-3)
    batch_size: Count = 512
    minibatch_size: Count = 128
    """Grows in proportion when an update takes more than `batch_size` steps."""
    trace_lambda: Fraction = 0.95
    entropy: Schedule = constant(0.005)
    value_weight: Amount = 0.5
    max_lag: CountOrZero = 32
    horizon: Count = 8
    checkpoint_freq: Count = 100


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


class ReplaySize(Section):
    """The oldest rows go when either limit is reached."""

    bytes: Count = 1 << 30
    rows: Count = 1_000_000
    demonstrations: UserPath | None = None
    """A recording, or a folder of them, for a new replay to start with."""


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
    max_replay_ratio: Amount = 0.0
    """While the games are still playing the next batch, the learner goes on, up to this ratio."""
    minibatch_size: Count = 256
    warmup: CountOrZero = 1000
    """Steps to gather before learning."""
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


class DqnSettings(ReplaySettings):
    epsilon: Schedule = Schedule(start=1.0, end=0.02, steps=20_000)
    """The chance that a branch's choice is made at random."""
    double: bool = True
    dueling: bool = True
    n_step: Count = 3
    priority: Fraction = 0.5

    @field_validator("epsilon")
    @classmethod
    def _is_a_chance(cls, epsilon: Schedule) -> Schedule:
        if max(epsilon.start, epsilon.end) > 1:
            raise ValueError("a chance cannot be above 1")
        return epsilon


class SacSettings(ReplaySettings):
    replay_ratio: Amount = 32.0
    temperature: Annotated[Amount, Field(gt=0)] = 0.2
    """Where the entropy's weight starts. It is then tuned to meet the two targets below."""
    continuous_entropy: float = -1.0
    """For each continuous number, with its bounds taken as -1 and 1."""
    discrete_entropy: Fraction = 0.2
    """As a share of the most that the legal choices allow."""


class FrugalSettings(SacSettings):
    critics: tuple[Count, ...] = Field(default=(128, 128), min_length=1)
    """The hidden layers of each critic."""
    learning_rate: Schedule = constant(2e-3)
    batch_size: Count = 32
    minibatch_size: Count = 128
    replay_ratio: Amount = 128.0
    max_replay_ratio: Amount = 512.0
    warmup: CountOrZero = 250
    n_step: Count = 4
    tau: Fraction = 0.03
    temperature: Annotated[Amount, Field(gt=0, le=1)] = 0.003
    """Against values that run from 0 to 1."""
    discrete_entropy: Fraction = 0.3


SETTINGS: dict[str, type[PolicySettings]] = {
    "ppo": PpoSettings,
    "dqn": DqnSettings,
    "impala": ImpalaSettings,
    "sac": SacSettings,
    "poca": PpoSettings,
    "bc": BcSettings,
    "frugal": FrugalSettings,
}
