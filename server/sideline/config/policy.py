"""The settings that every policy has. algorithms.py has each algorithm's own."""

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sideline_client.paths import at_home


class Section(BaseModel):
    """A part of the config. An unknown key is an error, and a key with nothing after it is left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _skip_empty(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


def _number(value: Any) -> Any:
    """YAML reads 1e7 and 3e-4 as text."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    with contextlib.suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _check_path(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character. In double quotes, write each \\ twice")
    return at_home(path)


UserPath = Annotated[Path, AfterValidator(_check_path)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
CountOrZero = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Amount = Annotated[float, Field(ge=0), BeforeValidator(_number)]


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
    activation: Literal["tanh", "relu", "swish"] = "tanh"
    normalize: bool = True
    encoder: Literal["small", "nature", "match3", "resnet", "fully_connected"] = "small"
    encoder_size: Count | None = None
    """The features that an image becomes. By default, the encoder's own number."""
    encoder_activation: Literal["relu", "leaky_relu", "swish"] = "relu"
    entities: Literal["separate", "joint"] = "separate"
    """Whether each list of entities is read by itself, or all together and with the other observations."""


def _check_callable(path: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", path):
        raise ValueError(f"expected MODULE:CLASS, such as my_networks:Trunk, but got {path!r}")
    return path


CallablePath = Annotated[str, AfterValidator(_check_callable)]


class ModuleSettings(Section):
    """The user's own torch modules."""

    trunk: CallablePath | None = None
    """In place of the policy's hidden layers."""
    encoders: dict[str, CallablePath] = Field(default_factory=dict)
    """By the name or the number of the observation that each reads."""

    @property
    def paths(self) -> list[str]:
        return sorted({*self.encoders.values(), *filter(None, [self.trunk])})


MemoryKind = Literal["none", "lstm", "attention"]


class MemorySettings(Section):
    kind: MemoryKind = "none"
    size: Count = 64
    sequence_length: Count = 16
    prev_action: bool = False
    prev_reward: bool = False
    window: Count = 16
    layers: Count = 1
    heads: Count = 4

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
    network: NetworkSettings = NetworkSettings()
    learning_rate: Amount = 1e-3
    epochs: Count = 3
    minibatch_size: Count = 256


class ImitationSettings(Section):
    demonstrations: UserPath | None = None
    """A recording, or a folder of them."""
    live_rows: CountOrZero = 20_000
    """How much of the latest outside play is imitated too."""


class GailNetworkSettings(NetworkSettings):
    # Layers of tanh start nearly linear, and so cannot tell which actions go with which observations.
    activation: Literal["tanh", "relu", "swish"] = "relu"


class GailSettings(SignalSettings, ImitationSettings):
    network: GailNetworkSettings = GailNetworkSettings()
    strength: Amount = 1.0
    use_actions: bool = False
    use_vail: bool = False


class RewardSettings(Section):
    """What the policy learns from. A signal is on if it is named, even as `curiosity: {}`."""

    game: Amount = 1.0
    curiosity: SignalSettings | None = None
    rnd: SignalSettings | None = None
    gail: GailSettings | None = None


class CloningSettings(ImitationSettings):
    strength: Schedule = constant(1.0)
    """Multiplies the learning rate that the policy starts with."""
    epochs: Count = 1
    minibatch_size: Count = 128
    steps_per_epoch: Count | None = None
    """By default, all."""


class SelfPlaySettings(Section):
    save_steps: Count = 20_000
    """The policy's own steps between two snapshots."""
    swap_steps: Count = 2000
    """Its snapshots' steps between two draws of an opponent."""
    team_change: Count = 100_000
    """Its own steps in a turn."""
    window: Count = 10
    latest_ratio: Fraction = 0.5
    initial_elo: float = 1200.0
    opponents: tuple[UserPath, ...] = ()
    """Other runs, or checkpoints in them, that stay in the pool."""


class Origin(Section):
    """Where an observation or an action was in the policy at `init_path`. A name or a number is `was`."""

    was: str | None = None
    """The old one's name or number, or `new`."""
    places: tuple[Annotated[str, Field(pattern=r"^(new|\d{1,9}(-\d{1,9})?)$")], ...] | None = None
    """For each of its numbers or choices, the old place: as in [0-3, new, 4]. Any further ones are new."""
    stack: tuple[Count, Count] | None = None
    """How many frames it had and has, with the newest last. `places` is then for one frame."""

    @model_validator(mode="before")
    @classmethod
    def _short(cls, data: Any) -> Any:
        if isinstance(data, dict) and isinstance(data.get("stack"), int):
            return data | {"stack": [data["stack"]] * 2}
        return {"was": data} if isinstance(data, str | int) else data


class InitMatch(Section):
    """By the name or number that each has in the game as it is."""

    observations: dict[str, Origin] = Field(default_factory=dict)
    actions: dict[str, Origin] = Field(default_factory=dict)


class PolicySettings(Section):
    algo: Annotated[str, BeforeValidator(lambda name: str(name).lower())] = "ppo"
    frozen: bool = False
    checkpoint: UserPath | None = None
    """For a frozen policy: another run, or one checkpoint in it, to take the weights from."""
    init_path: UserPath | None = None
    """The same for a policy that trains, unless it has a checkpoint of its own to resume from."""
    init_match: InitMatch = InitMatch()
    init_steps: Count | None = None
    """The steps in which the policy at `init_path` lets go of the new one."""
    record: UserPath | None = None
    """A folder for recordings of what is played from outside."""

    network: NetworkSettings = NetworkSettings()
    modules: ModuleSettings = ModuleSettings()
    memory: MemorySettings = MemorySettings()
    gamma: Fraction = 0.99
    learning_rate: Schedule = constant(3e-4)
    max_grad_norm: Annotated[Amount, Field(gt=0)] = 0.5
    batch_size: Count = 2048
    """An iteration waits for at least this many new steps."""
    rewards: RewardSettings = RewardSettings()
    cloning: CloningSettings | None = None
    self_play: SelfPlaySettings | None = None

    stop_iters: Count | None = None
    stop_timesteps: Count | None = None
    stop_reward: float | None = None
    return_window: Count = 100
    eval_freq: Count | None = None
    """Iterations between the checkpoints that are scored in greedy play, on other copies of the game."""
    eval_episodes: Count = 10
    checkpoint_freq: Count = 20
    keep_checkpoints: Count = 3
    history_bytes: CountOrZero = 500_000_000
    """The room for older checkpoints, which `export --levels` chooses from."""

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
