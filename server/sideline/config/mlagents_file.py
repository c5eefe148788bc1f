"""Every setting of an ML-Agents trainer file, with ML-Agents' defaults.

A setting is marked `Unused` if it is harmless to leave out, and `refused` if that would change what is
learned. All the others are honoured by `mlagents.translate`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from sideline.config.policy import Amount, Count, CountOrZero, Fraction, Section
from sideline.config.schema import Engine, PolicyDocument

ScheduleKind = Literal["constant", "linear"]


@dataclass(frozen=True)
class Unused:
    reason: str


def refused(reason: str, *, unless: tuple[Any, ...] = (False,)) -> BeforeValidator:
    def check(value: Any) -> Any:
        if value not in unless:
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


class Ppo(Section):
    batch_size: Count = 1024
    buffer_size: Count = 10240
    num_epoch: Count = 3
    learning_rate: Amount = 3e-4
    beta: Amount = 5e-3
    epsilon: Amount = 0.2
    lambd: Fraction = 0.95
    learning_rate_schedule: ScheduleKind = "linear"
    beta_schedule: ScheduleKind | None = None
    epsilon_schedule: ScheduleKind | None = None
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
    save_replay_buffer: Annotated[bool, Unused("a resumed run fills its replay again")] = False
    reward_signal_steps_per_update: Annotated[Any, Unused("the game's own reward is not trained")] = None


class Memory(Section):
    sequence_length: Count = 64
    memory_size: Annotated[Count, Field(multiple_of=2)] = 128


class Network(Section):
    normalize: bool = False
    hidden_units: Count = 128
    num_layers: Count = 2
    vis_encode_type: Annotated[
        str, refused("only simple and nature_cnn are supported", unless=("simple", "nature_cnn"))
    ] = "simple"
    memory: Memory | None = None
    goal_conditioning_type: Annotated[
        Literal["hyper", "none"], Unused("a goal is read like any other observation")
    ] = "none"
    deterministic: Annotated[bool, refused("training always explores; `sideline eval` is greedy")] = False


class Extrinsic(Section):
    gamma: Fraction = 0.99
    strength: Annotated[
        Amount, Field(gt=0), Unused("advantages are normalised, so the scale of the only reward is lost")
    ] = 1.0
    network_settings: Annotated[Any, Unused("the game's own reward has no network")] = None


class RewardSignals(Section):
    extrinsic: Extrinsic = Extrinsic()
    curiosity: Annotated[Any, refused("curiosity is not supported")] = None
    rnd: Annotated[Any, refused("random network distillation is not supported")] = None
    gail: Annotated[Any, refused("imitation by GAIL is not supported")] = None


class Trainer(Section):
    """What every `trainer_type` has."""

    trainer_type: Annotated[str, refused("only ppo and sac are supported", unless=("ppo", "sac"))] = "ppo"
    hyperparameters: Any = None
    network_settings: Network = Network()
    reward_signals: RewardSignals = RewardSignals()
    max_steps: Count = 500_000
    checkpoint_interval: Count | None = None
    even_checkpoints: bool = False
    keep_checkpoints: Count = 5
    time_horizon: Annotated[Any, Unused("episodes are not cut into pieces")] = None
    summary_freq: Annotated[Any, Unused("metrics are written at every iteration")] = None
    threaded: Annotated[bool, Unused("the learner always runs beside the games")] = False
    framework: Annotated[Any, Unused("the learner always uses PyTorch")] = None
    init_path: Annotated[Any, refused("starting from another run's weights is not supported")] = None
    self_play: Annotated[Any, refused("self-play is not supported")] = None
    behavioral_cloning: Annotated[Any, refused("behavioral cloning is not supported")] = None


class PpoTrainer(Trainer):
    hyperparameters: Ppo = Ppo()


class SacTrainer(Trainer):
    hyperparameters: Sac = Sac()

    @model_validator(mode="after")
    def _check(self) -> "SacTrainer":
        # Unlike PPO, SAC weighs the reward against the entropy.
        if self.reward_signals.extrinsic.strength != 1:
            raise ValueError("an extrinsic strength other than 1 is not supported with sac")
        return self


_RELAUNCH = Unused("a game is launched again unless it keeps ending within a minute")


class EnvSettings(Section):
    env_path: str | None = None
    env_args: tuple[str, ...] = ()
    base_port: Annotated[Count, Field(le=65535)] | None = None
    num_envs: Count | None = None
    num_areas: Count | None = None
    seed: int = -1
    timeout_wait: Annotated[Any, Unused("a silent game is reported, and never given up")] = None
    max_lifetime_restarts: Annotated[Any, _RELAUNCH] = None
    restarts_rate_limit_n: Annotated[Any, _RELAUNCH] = None
    restarts_rate_limit_period_s: Annotated[Any, _RELAUNCH] = None


class EngineSettings(Engine):
    no_graphics: bool = False
    no_graphics_monitor: Annotated[bool, Unused("all copies of a game have graphics, or none")] = False


_RESUMES = Unused("a run always resumes, unless given --no-restore")


class CheckpointSettings(Section):
    run_id: str | None = None
    results_dir: str | None = None
    force: bool = False
    resume: Annotated[bool, _RESUMES] = False
    load_model: Annotated[bool, _RESUMES] = False
    train_model: Annotated[bool, Unused("training is the default")] = False
    inference: Annotated[bool, refused("play without training with `sideline eval`")] = False
    initialize_from: Annotated[Any, refused("starting from another run's weights is not supported")] = None


class TorchSettings(Section):
    device: Annotated[Any, Unused("it is not read from this file")] = None


def _constant(parameter: Any) -> Any:
    if not isinstance(parameter, Mapping):
        return parameter
    sampled = parameter.get("sampler_parameters")
    if parameter.get("sampler_type") == "constant" and isinstance(sampled, Mapping) and "value" in sampled:
        return sampled["value"]
    raise ValueError(f"{'a curriculum' if 'curriculum' in parameter else 'a sampler'} is not supported")


class TrainerFile(Section):
    # A behavior's settings are checked once the defaults have been merged into them.
    default_settings: dict[str, Any] | None = None
    behaviors: dict[str, PolicyDocument] = Field(default_factory=dict)
    environment_parameters: dict[str, Annotated[float, BeforeValidator(_constant)]] = Field(
        default_factory=dict
    )
    env_settings: EnvSettings = EnvSettings()
    engine_settings: EngineSettings = EngineSettings()
    checkpoint_settings: CheckpointSettings = CheckpointSettings()
    torch_settings: TorchSettings = TorchSettings()
    debug: Annotated[bool, Unused("there is one level of logging")] = False
