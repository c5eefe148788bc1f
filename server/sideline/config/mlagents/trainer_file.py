"""Every setting of an ML-Agents trainer file, with ML-Agents' defaults.

A setting is marked `Unused` if it is harmless to leave out, and `refused` if that would change what is
learned. All the others are honoured by translation.py.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sideline.config.documents import hint
from sideline.config.schema import Engine, PolicyDocument
from sideline.config.sections import Amount, Count, CountOrZero, Fraction, Section

ScheduleKind = Literal["constant", "linear"]


@dataclass(frozen=True)
class Unused:
    reason: str


def refused(reason: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if value:
            raise ValueError(reason)
        return value

    return BeforeValidator(check)


def unused_settings(section: BaseModel, prefix: str = "") -> Iterator[str]:
    """A sentence for each setting that is written, but has no effect."""
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            yield from unused_settings(value, f"{prefix}{name}.")
        elif name in section.model_fields_set and value != field.default:
            reasons = (mark.reason for mark in field.metadata if isinstance(mark, Unused))
            yield from (f"{prefix}{name} has no effect: {reason}." for reason in reasons)
    for name in section.model_extra or ():
        known = type(section).model_fields
        yield f"{prefix}{name} has no effect: ML-Agents ignores it too. {hint(name, known)}"


class Lenient(Section):
    """A section in which ML-Agents passes over a key that it does not know."""

    model_config = ConfigDict(extra="allow")


class Ppo(Section):
    batch_size: Count = 1024
    buffer_size: Count = 10240
    num_epoch: Count = 3
    learning_rate: Amount = 3e-4
    beta: Amount = 5e-3
    epsilon: Amount = 0.2
    lambd: Fraction = 0.95
    learning_rate_schedule: ScheduleKind = "linear"
    beta_schedule: ScheduleKind = Field(default_factory=lambda given: given["learning_rate_schedule"])
    epsilon_schedule: ScheduleKind = Field(default_factory=lambda given: given["learning_rate_schedule"])
    shared_critic: Annotated[bool, Unused("the critic has its own hidden layers")] = False


class Sac(Section):
    batch_size: Count = 128
    buffer_size: Count = 50_000
    buffer_init_steps: CountOrZero = 0
    steps_per_update: Annotated[Amount, Field(gt=0)] = 1.0
    learning_rate: Amount = 3e-4
    learning_rate_schedule: ScheduleKind = "constant"
    tau: Fraction = 0.005
    init_entcoef: Annotated[Amount, Field(gt=0)] = 1.0
    save_replay_buffer: bool = False  # it always is
    reward_signal_steps_per_update: Annotated[Amount, Field(gt=0)] = Field(
        default_factory=lambda given: given["steps_per_update"]
    )


class Memory(Lenient):
    sequence_length: Count = 64
    memory_size: Annotated[Count, Field(multiple_of=2)] = 128


class Network(Lenient):
    normalize: bool = False
    hidden_units: Count = 128
    num_layers: Annotated[CountOrZero, Field(le=1000)] = 2
    """ML-Agents builds one even for 0."""
    vis_encode_type: Literal["simple", "nature_cnn", "match3", "resnet", "fully_connected"] = "simple"
    memory: Memory | None = None
    goal_conditioning_type: Annotated[
        Literal["hyper", "none"], Unused("a goal is read like any other observation")
    ] = "none"
    deterministic: Annotated[bool, refused("training always explores; `sideline eval` is greedy")] = False


class Extrinsic(Section):
    gamma: Fraction = 0.99
    strength: Amount = 1.0
    network_settings: Annotated[Any, Unused("the game's own reward has no network")] = None


class SignalNetwork(Network):
    memory: Annotated[Memory | None, Unused("a reward signal sees one step at a time")] = None
    deterministic: Annotated[bool, Unused("a reward signal chooses no actions")] = False


class Signal(Section):
    gamma: Fraction = 0.99
    strength: Amount = 1.0
    learning_rate: Amount = 3e-4
    encoding_size: Count | None = Field(None, exclude=True)
    """The older spelling of `hidden_units`, which counts only without `network_settings`."""
    network_settings: SignalNetwork = Field(
        default_factory=lambda given: SignalNetwork(hidden_units=given["encoding_size"] or 128)
    )


class Rnd(Signal):
    learning_rate: Amount = 1e-4


class Gail(Signal):
    demo_path: str
    use_actions: bool = False
    use_vail: bool = False


class RewardSignals(Section):
    extrinsic: Extrinsic | None = None
    curiosity: Signal | None = None
    rnd: Rnd | None = None
    gail: Gail | None = None

    @model_validator(mode="before")
    @classmethod
    def _named_is_on(cls, data: Any) -> Any:
        return (
            {name: {} if own is None else own for name, own in data.items()}
            if isinstance(data, dict)
            else data
        )

    @property
    def active(self) -> dict[str, Extrinsic | Signal]:
        return {name: signal for name, signal in self if signal and signal.strength}

    @property
    def gamma(self) -> float:
        """The first active signal's. They are summed, and so share one."""
        return next(iter(self.active.values()), self.extrinsic or Extrinsic()).gamma


class Cloning(Lenient):
    demo_path: str
    steps: CountOrZero = 0
    strength: Amount = 1.0
    samples_per_update: CountOrZero = 0
    num_epoch: CountOrZero = 0
    """0 stands for 3, whatever the trainer's own."""
    batch_size: CountOrZero = 0
    """0 stands for the trainer's own."""


class SelfPlay(Lenient):
    save_steps: Count = 20_000
    team_change: Count = Field(default_factory=lambda given: 5 * given["save_steps"])
    swap_steps: Count = 2000
    window: Count = 10
    play_against_latest_model_ratio: Fraction = 0.5
    initial_elo: float = 1200.0


class Trainer(Section):
    """What every `trainer_type` has."""

    trainer_type: Literal["ppo", "poca", "sac"] = "ppo"
    hyperparameters: Any = None
    network_settings: Network = Network()
    reward_signals: RewardSignals = RewardSignals(extrinsic=Extrinsic())
    max_steps: Count = 500_000
    checkpoint_interval: Count = 500_000
    even_checkpoints: bool = False
    keep_checkpoints: int = 5
    """Under 1, all are kept."""
    time_horizon: Annotated[Any, Unused("episodes are not cut into pieces")] = None
    summary_freq: Annotated[Any, Unused("metrics are written at every iteration")] = None
    threaded: Annotated[bool, Unused("the learner always runs beside the games")] = False
    framework: Annotated[Any, Unused("the learner always uses PyTorch")] = None
    init_path: str | None = None
    self_play: SelfPlay | None = None
    behavioral_cloning: Cloning | None = None

    @model_validator(mode="after")
    def _check(self) -> "Trainer":
        if not (self.reward_signals.active or self.behavioral_cloning):
            raise ValueError(
                "no signal in reward_signals has any strength, so there is nothing to learn from"
            )
        if self.even_checkpoints and self.keep_checkpoints < 1:
            raise ValueError("even_checkpoints needs a keep_checkpoints of at least 1")
        return self

    @property
    def steps_between_checkpoints(self) -> int:
        even = self.even_checkpoints
        return max(self.max_steps // self.keep_checkpoints, 1) if even else self.checkpoint_interval


class PpoTrainer(Trainer):
    hyperparameters: Ppo = Ppo()


class SacTrainer(Trainer):
    hyperparameters: Sac = Sac()


_RELAUNCH = Unused("a game is launched again unless it keeps ending within a minute")


class EnvSettings(Section):
    env_path: str | None = None
    env_args: tuple[str, ...] = ()
    base_port: Annotated[Count, Field(le=65535)] | None = None
    num_envs: Count | None = None
    num_areas: Count | None = None
    seed: int = -1
    timeout_wait: Amount | None = None
    max_lifetime_restarts: Annotated[Any, _RELAUNCH] = None
    restarts_rate_limit_n: Annotated[Any, _RELAUNCH] = None
    restarts_rate_limit_period_s: Annotated[Any, _RELAUNCH] = None


class EngineSettings(Engine):
    no_graphics: bool = False
    no_graphics_monitor: Annotated[bool, Unused("all copies of a game have graphics, or none")] = False


class CheckpointSettings(Section):
    run_id: str | None = None
    results_dir: str | None = None
    force: bool = False
    resume: bool = False
    load_model: Annotated[bool, Unused("a run always resumes, unless given --no-restore")] = False
    train_model: Annotated[bool, Unused("training is the default")] = False
    inference: Annotated[bool, refused("play without training with `sideline eval`")] = False
    initialize_from: str | None = None


class TorchSettings(Lenient):
    device: str | None = None


class TrainerFile(Section):
    # A behavior's settings are checked once the defaults have been merged into them.
    default_settings: dict[str, Any] | None = None
    behaviors: dict[str, PolicyDocument] = Field(default_factory=dict)
    environment_parameters: dict[str, Any] = Field(default_factory=dict)  # see parameters.py
    env_settings: EnvSettings = EnvSettings()
    engine_settings: EngineSettings = EngineSettings()
    checkpoint_settings: CheckpointSettings = CheckpointSettings()
    torch_settings: TorchSettings = TorchSettings()
    debug: Annotated[bool, Unused("there is one level of logging")] = False
