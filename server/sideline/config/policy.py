"""The settings that every policy has. algorithms.py has each algorithm's own."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sideline.config.sections import Amount, Count, CountOrZero, Fraction, Section, UserPath


class Schedule(Section):
    """A value that moves in a line from `start` to `end`, and stays there. A plain number is a constant."""

    start: Amount
    end: Amount
    steps: Count | None = None
    """How long it takes. By default, the policy's `stop_timesteps`."""

    @model_validator(mode="before")
    @classmethod
    def _constant(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Schedule) else {"start": data, "end": data}


def constant(value: float) -> Schedule:
    return Schedule(start=value, end=value)


class NetworkSettings(Section):
    hidden: tuple[Count, ...] = Field(default=(64, 64), min_length=1)
    """The sizes of the hidden layers."""
    activation: Literal["tanh", "relu", "swish"] = "tanh"
    """The function that follows each hidden layer."""
    normalize: bool = True
    """Shift and scale vector observations by their running statistics."""
    encoder: Literal["small", "nature", "match3", "resnet", "fully_connected"] = "small"
    """How images are read. `small` needs 20 pixels a side, `nature` 36, `resnet` 15, and `match3`, which is
    for boards, 5. A smaller image gets `small` if that fits, or else is read as a vector."""
    encoder_size: Count | None = None
    """The features that an image becomes. Default: 512 for `nature`, 256 for `resnet`, and otherwise 128."""
    encoder_activation: Literal["relu", "leaky_relu", "swish"] = "relu"
    """The function that follows convolutions. The encoder's last layer ends in a ReLU, which leaks with
    `leaky_relu`. Only `relu` also comes between the stages of `resnet`."""
    entities: Literal["separate", "joint"] = "separate"
    """`separate` reads each list of entities by itself. `joint` reads them all in one attention, each with
    the agent's other observations, as ML-Agents does."""


def _check_callable(path: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", path):
        raise ValueError(f"expected MODULE:CLASS, such as my_networks:Trunk, but got {path!r}")
    return path


CallablePath = Annotated[str, AfterValidator(_check_callable)]


class ModuleSettings(Section):
    """The user's own torch modules."""

    trunk: CallablePath | None = None
    """A module in place of the policy's hidden layers."""
    encoders: dict[str, CallablePath] = Field(default_factory=dict)
    """A module for each observation, by the observation's name or number."""

    @property
    def paths(self) -> list[str]:
        return sorted({*self.encoders.values(), *filter(None, [self.trunk])})


MemoryKind = Literal["none", "lstm", "attention"]


class MemorySettings(Section):
    kind: MemoryKind = "none"
    """The kind of memory. `memory: lstm` is short for `memory: {kind: lstm}`."""
    size: Count = 64
    """The LSTM's units, or the width of attention."""
    sequence_length: Count = 16
    """The steps that the learner unrolls together. An LSTM's state is logged at this interval."""
    prev_action: bool = False
    prev_reward: bool = False
    window: Count = 16
    """How many earlier steps attention sees."""
    layers: Count = 1
    """The layers of attention."""
    heads: Count = 4
    """The heads of attention. `size` must be a multiple of this."""

    @model_validator(mode="before")
    @classmethod
    def _kind_alone(cls, data: Any) -> Any:
        return {"kind": data} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _check(self) -> "MemorySettings":
        if self.kind == "none" and (self.prev_action or self.prev_reward):
            raise ValueError("prev_action and prev_reward feed a memory; add --memory lstm")
        if self.kind == "attention" and self.size % self.heads:
            raise ValueError(f"size ({self.size}) must be a multiple of heads ({self.heads})")
        return self


class SignalSettings(Section):
    strength: Amount = 0.002
    """What the signal's reward is multiplied by."""
    network: NetworkSettings = NetworkSettings()
    """The signal's own encoders and layers."""
    learning_rate: Amount = 1e-3
    """The size of the signal's own gradient steps."""
    epochs: Count = 3
    """Its passes over each iteration's new steps."""
    minibatch_size: Count = 256
    """The steps in each of its gradient steps."""


class ImitationSettings(Section):
    demonstrations: UserPath | None = None
    """A recording to imitate, or a folder of them."""
    live_rows: CountOrZero = 20_000
    """How many of the latest steps that were shown live are imitated too. 0 turns live teaching off."""


class GailNetworkSettings(NetworkSettings):
    # Layers of tanh start nearly linear, and so cannot tell which actions go with which observations.
    activation: Literal["tanh", "relu", "swish"] = "relu"


class GailSettings(SignalSettings, ImitationSettings):
    network: GailNetworkSettings = GailNetworkSettings()
    strength: Amount = 1.0
    use_actions: bool = False
    """The discriminator also sees the action, and whether the step ended the episode."""
    use_vail: bool = False
    """A variational bottleneck limits what the discriminator can know, which steadies it (Peng et al.,
    2019)."""


class RewardSettings(Section):
    """What the policy learns from. A signal is on if it is named, even as `curiosity: {}`."""

    game: Amount = 1.0
    """What the game's own reward is multiplied by."""
    curiosity: SignalSettings | None = None
    """Reward the agent for being surprised, which helps where the game's own rewards are rare."""
    rnd: SignalSettings | None = None
    """Reward it for situations unlike those seen so far, by random network distillation."""
    gail: GailSettings | None = None
    """Reward it for play like that of a person or a script."""


class CloningSettings(ImitationSettings):
    strength: Schedule = constant(1.0)
    """Multiplies the learning rate that the policy starts with. If it falls to 0, the policy can outgrow its
    teacher."""
    epochs: Count = 1
    """Passes over the demonstrations in each iteration."""
    minibatch_size: Count = 128
    """The steps in each gradient step."""
    steps_per_epoch: Count | None = None
    """Shortens each pass to a random part of this size. Default: all."""


class SelfPlaySettings(Section):
    save_steps: Count = 20_000
    """Take a snapshot after every so many of the policy's own steps."""
    swap_steps: Count = 2000
    """Draw another opponent after its snapshots have played so many steps."""
    team_change: Count = 100_000
    """A team's turn lasts this many of the policy's own steps."""
    window: Count = 10
    """How many snapshots the pool keeps. The first is of the untrained policy."""
    latest_ratio: Fraction = 0.5
    """The chance that a draw gives the present weights. Otherwise all in the pool are equally likely."""
    initial_elo: float = 1200.0
    """The rating that the policy and its `opponents` start with."""
    opponents: tuple[UserPath, ...] = ()
    """Other runs, or checkpoints in them, that stay in the pool."""


class Origin(Section):
    """Where an observation or an action was in the policy at `init_path`. A name or a number is `was`."""

    was: str | None = None
    """The old one's name or number, or `new`. A plain name or number is short for this. Several may have
    come from one."""
    places: tuple[Annotated[str, Field(pattern=r"^(new|\d{1,9}(-\d{1,9})?)$")], ...] | None = None
    """For each number or choice in turn, its old place, as in `[0-3, new, 4]`. Any further ones are new."""
    stack: tuple[Count, Count] | None = None
    """How many frames a vector has, or `[before, after]`, with the newest last. `places` is then for one
    frame."""

    @model_validator(mode="before")
    @classmethod
    def _short(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("stack"), int):
            return data | {"stack": [data["stack"]] * 2}
        return {"was": data} if isinstance(data, str | int) else data


class InitMatch(Section):
    """By the name or number that each has in the game as it is."""

    observations: dict[str, Origin] = Field(default_factory=dict)
    """Where each observation came from, by its name or number in the game as it is."""
    actions: dict[str, Origin] = Field(default_factory=dict)
    """The same for each action."""


class PolicySettings(Section):
    algo: Annotated[str, BeforeValidator(lambda name: str(name).lower())] = "ppo"
    frozen: bool = False
    """Play from the run's checkpoint, and do not train. With no checkpoint, the policy plays untrained."""
    checkpoint: UserPath | None = None
    """For a frozen policy: another run, or one checkpoint in it, to take the weights from."""
    init_path: UserPath | None = None
    """A policy that has a checkpoint of its own to resume from ignores it."""
    init_match: InitMatch = InitMatch()
    """Which old observation or action each new one was. By default, names, order and shape decide."""
    init_steps: Count | None = None
    """For how many steps the policy at `init_path` holds the new one near. Default: 3 batches or more."""
    record: UserPath | None = None
    """A folder in which to record what a person or a script plays."""

    network: NetworkSettings = NetworkSettings()
    """The shape of the policy's network."""
    modules: ModuleSettings = ModuleSettings()
    """Torch modules of your own, each named as `MODULE:CLASS`."""
    memory: MemorySettings = MemorySettings()
    gamma: Fraction = 0.99
    """The discount: what a reward is worth if it comes one step later. Raise it if rewards come long after
    the actions that earned them."""
    learning_rate: Schedule = constant(3e-4)
    """The size of each gradient step."""
    max_grad_norm: Annotated[Amount, Field(gt=0)] = 0.5
    """Longer gradients are scaled down to this length."""
    batch_size: Count = 2048
    """An iteration waits for this many new steps, and takes all that are waiting."""
    rewards: RewardSettings = RewardSettings()
    """What the policy learns from. A signal is on if it is named, even as `curiosity: {}`."""
    cloning: CloningSettings | None = None
    """Learn to choose the actions that were shown. `cloning: {}` turns it on."""
    self_play: SelfPlaySettings | None = None
    """Learn against past selves. `self_play: {}` turns it on."""

    stop_iters: Count | None = None
    stop_timesteps: Count | None = None
    stop_reward: float | None = None
    """`return_window` says how many episodes."""
    return_window: Count = 100
    """How many episodes the score, `episode_return_mean`, covers."""
    eval_freq: Count | None = None
    eval_episodes: Count = 10
    """How many greedy episodes make up each score of `eval_freq`."""
    checkpoint_freq: Count = 20
    keep_checkpoints: Count = 3
    """How many of the newest checkpoints to keep, beside the best."""
    history_bytes: CountOrZero = 500_000_000
    """The disk space for older checkpoints, which `export --levels` chooses from. It is 0 if the config sets
    `keep_checkpoints` and not this."""

    @model_validator(mode="before")
    @classmethod
    def _keep_no_more_than_asked(cls, data: Any) -> Any:
        is_asked = isinstance(data, dict) and data.get("keep_checkpoints") is not None
        return {"history_bytes": 0} | data if is_asked else data

    @model_validator(mode="after")
    def _check(self) -> "PolicySettings":
        for name, value in [*self, ("cloning.strength", self.cloning and self.cloning.strength)]:
            if isinstance(value, Schedule) and value.start != value.end:  # noqa: SIM102
                if not (value.steps or self.stop_timesteps):
                    raise ValueError(f"the schedule of {name} needs `steps`, or the policy a stop_timesteps")
        if not (self.cloning or any(value for _, value in self.rewards)):
            raise ValueError("with `rewards.game: 0` and no other signal, there is nothing to learn from")
        if self.eval_freq and self.self_play:
            raise ValueError("eval_freq would score a policy against itself. See `sideline eval --against`")
        if self.checkpoint and not self.frozen:
            raise ValueError("`checkpoint` is for a policy with `frozen: true`")
        return self

    @property
    def needs_a_game(self) -> bool:
        """If not, the policy takes its spaces from its recordings, and iterates without a pause."""
        return True

    def is_milestone(self, iteration: int) -> bool:
        """Whether it is evaluated, or is 1, 2, 3, 4, 6, 8, 12 and so on, since much is learned early."""
        if self.eval_freq and iteration % self.eval_freq == 0:
            return True
        is_wanted = "history_bytes" in self.model_fields_set or "checkpoint_freq" not in self.model_fields_set
        return is_wanted and self.history_bytes > 0 and f"{iteration:b}".rstrip("0") in ("1", "11")

    def scheduled(self, schedule: Schedule, env_steps: int) -> float:
        done = min(env_steps / (schedule.steps or self.stop_timesteps or 1), 1.0)
        return schedule.start + (schedule.end - schedule.start) * done
