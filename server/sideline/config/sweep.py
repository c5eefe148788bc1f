"""What `sideline sweep` searches, and each algorithm's usual search space."""

from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from sideline.config.sections import Count, Section

_YARDSTICKS = ("stop_iters", "stop_timesteps", "stop_reward", "return_window")


class Axis(Section):
    """One key's candidates: a list, in which neighbours are taken to be alike, or a range."""

    values: tuple[Any, ...] = ()
    """The candidates, in which neighbours are taken to be alike. A plain list is short for this."""
    low: float | None = None
    """The low end of a range."""
    high: float | None = None
    """Its high end."""
    log: bool = False
    """Search the range on a logarithmic scale."""

    @model_validator(mode="before")
    @classmethod
    def _list_alone(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Axis) else {"values": data}

    @model_validator(mode="after")
    def _check(self) -> "Axis":
        if self.low is None or self.high is None:
            if not self.values or self.low is not None or self.high is not None:
                raise ValueError("expected a list, or a range such as {low: 0.001, high: 0.1, log: true}")
        elif self.values or self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("a range has no values, and its low is under its high, and above 0 with log")
        return self


class Sweep(Section):
    trials: Count = 20
    """How many settings are tried."""
    seeds: Annotated[Count, Field(ge=2, le=100)] = 3
    """The fresh seeds on which the best trial's settings meet the config's own."""
    parallel: Count = 4
    """How many trials run at once, on Ray."""
    space: dict[str, Axis] = Field(default_factory=dict)
    """The candidates, by the dotted key of a policy. It takes the place of the algorithm's usual space."""

    @field_validator("space", mode="before")
    @classmethod
    def _dot_keys(cls, space: Any) -> Any:
        return _dotted(space) if isinstance(space, dict) else space

    @model_validator(mode="after")
    def _check(self) -> "Sweep":
        if fixed := [key for key in _YARDSTICKS if key in self.space]:
            raise ValueError(f"trials are judged by {fixed[0]}, so it cannot be in the space")
        return self


def _dotted(space: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`--set` nests a key at each dot."""
    flat: dict[str, Any] = {}
    for key, value in space.items():
        is_section = isinstance(value, dict) and value and not value.keys() & Axis.model_fields
        flat |= _dotted(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat


_EVERY = {"learning_rate": {"low": 1e-4, "high": 1e-2, "log": True}, "gamma": [0.9, 0.95, 0.98, 0.99, 0.995]}
_PPO = _EVERY | {
    "batch_size": [256, 512, 1024, 2048, 4096],
    "minibatch_size": [64, 128, 256],
    "epochs": [4, 10, 20],
    "gae_lambda": [0.8, 0.9, 0.95, 0.98],
    "clip": [0.1, 0.2, 0.3, 0.4],
    "entropy": [0.0, 0.001, 0.01],
}
_REPLAY = _EVERY | {"n_step": [1, 2, 3, 4, 6], "tau": [0.005, 0.01, 0.02, 0.03, 0.05]}
_EPSILONS = [{"start": 1.0, "end": 0.02, "steps": steps} for steps in (2000, 5000, 20_000, 100_000)]

USUAL_SPACES: dict[str, dict[str, Any]] = {
    "ppo": _PPO,
    "poca": _PPO,
    "impala": _EVERY
    | {
        "batch_size": [128, 256, 512, 1024],
        "minibatch_size": [32, 64, 128, 256],
        "trace_lambda": [0.8, 0.9, 0.95, 1.0],
        "entropy": [0.0, 0.001, 0.005, 0.02],
    },
    "dqn": _REPLAY | {"replay_ratio": [8, 16, 32, 64], "epsilon": _EPSILONS, "priority": [0.0, 0.5, 0.7]},
    "sac": _REPLAY | {"replay_ratio": [16, 32, 64, 128], "temperature": [0.02, 0.05, 0.2, 0.5]},
    "frugal": _REPLAY | {"replay_ratio": [64, 128, 256], "temperature": [0.001, 0.003, 0.01]},
}
