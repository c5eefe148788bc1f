"""Each algorithm's own settings, and its defaults for those that every policy has."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from sideline.config.policy import (
    CloningSettings,
    NetworkSettings,
    PolicySettings,
    RewardSettings,
    Schedule,
    constant,
)
from sideline.config.sections import Amount, Count, CountOrZero, Fraction, Section, UserPath


class PpoSettings(PolicySettings):
    learning_rate: Schedule = constant(1e-3)
    """With attention, PPO's default is 0.0005."""
    minibatch_size: Count = 256
    """The steps in each gradient step. Without a replay, it grows in proportion when an iteration takes more
    than `batch_size` steps, as far as memory allows."""
    epochs: Count = 10
    """Passes over each batch. With attention, which would fit each batch's noise, the default is 4."""
    gae_lambda: Fraction = 0.95
    """How far an action is judged by the rewards that followed it, and not by the critic's estimate."""
    clip: Schedule = constant(0.2)
    """Limits how much one update changes the chance of an action, as a share of that chance."""
    entropy: Schedule = constant(0.0)
    """The weight of a bonus for varied play. Raise it if the agent settles too early."""
    value_weight: Amount = 0.5
    """The weight of the critic's loss."""
    max_lag: CountOrZero = 8
    """A realtime game's steps that were chosen more versions ago than this are dropped."""
    horizon: Count = 8
    """An iteration also waits for this many steps for each open episode, which matters with a crowd."""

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
    trace_lambda: Fraction = 0.95
    """How far V-trace trusts rewards over the critic."""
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
    """The memory for each policy's replay."""
    rows: Count = 1_000_000
    """The most rows that it holds."""
    demonstrations: UserPath | None = None
    """A recording, or a folder of them, that a new replay starts with. Its steps count as new ones, and need
    the game's rewards."""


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
    """The store of past steps. The oldest rows go when either of its limits is reached."""
    replay_ratio: Amount = 16.0
    """How many steps are replayed for each new one. Divided by `minibatch_size`, it gives the gradient steps
    for each new step."""
    max_replay_ratio: Amount = 0.0
    """While the games are still playing the next batch, the learner goes on, up to this ratio."""
    minibatch_size: Count = 256
    warmup: CountOrZero = 1000
    """The steps to gather before learning begins."""
    n_step: Count = 1
    """How many rewards are summed before the target network takes over. The entropy of the steps in between
    is not counted."""
    priority: Fraction = 0.0
    """Steps are drawn in proportion to their error, raised to this power. 0 draws evenly."""
    priority_correction: Fraction = 0.5
    """How much of the bias of drawing by priority is undone."""
    burn_in: bool = True
    """An LSTM starts one sequence early, to refresh a state that older weights made. That sequence gives no
    loss."""
    tau: Fraction = 0.02
    """How far the target moves towards the learned weights, at each gradient step."""
    max_reward: Amount | None = None
    """Learn from rewards clipped to this size. Returns are still reported as the game paid them."""


class DqnSettings(ReplaySettings):
    epsilon: Schedule = Schedule(start=1.0, end=0.02, steps=20_000)
    """The chance that a branch's choice is made at random. Lengthen its schedule for a larger game."""
    double: bool = True
    """The learned network picks the next action, and the target network values it."""
    dueling: bool = True
    """A value is the sum of the state's value and the choice's advantage."""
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
    """Where the weight of the entropy starts. It is then tuned to meet the two targets for entropy."""
    continuous_entropy: float = -1.0
    """The target for the entropy of each continuous number, with its bounds taken as -1 and 1."""
    discrete_entropy: Fraction = 0.2
    """The target for the entropy of choices, as a share of the most that the legal ones allow."""


class FrugalSettings(SacSettings):
    critics: tuple[Count, ...] = Field(default=(128, 128), min_length=1)
    """The hidden layers of each critic. `network` is the actor's."""
    learning_rate: Schedule = constant(2e-3)
    batch_size: Count = 32
    minibatch_size: Count = 128
    replay_ratio: Amount = 128.0
    max_replay_ratio: Amount = 512.0
    warmup: CountOrZero = 250
    n_step: Count = 4
    tau: Fraction = 0.03
    temperature: Annotated[Amount, Field(gt=0, le=1)] = 0.003
    """Frugal's is far smaller, since its values run from 0 to 1."""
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
