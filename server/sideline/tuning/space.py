"""The settings that a sweep may try, and Optuna's choice of the next."""

import contextlib
import functools
import logging
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from sideline.config.documents import Document, merge
from sideline.config.loading import load_config
from sideline.config.policy import PolicySettings
from sideline.config.resolving import all_settings
from sideline.config.schema import Config
from sideline.config.sweep import USUAL_SPACES, Axis, Sweep
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

Values = dict[str, Any]  # by dotted key

RANDOM_TRIALS = 6  # before there is enough to learn from


def training(config: Config) -> list[PolicySettings]:
    return [] if config.frozen else [each for each in all_settings(config).values() if not each.frozen]


class Space:
    def __init__(self, config: Config) -> None:
        """Tries each key's every choice, or both its ends, so that a mistake shows before any trial."""
        places = {"run_dir", "restore", "port", "http_port", "ray", "sweep"}
        self.given = config.model_dump(mode="json", exclude_defaults=True, exclude=places)
        # Not the usual run folder, where another run may remember its own arguments and wrappers.
        self._run_dir = config.run_dir
        self._said: set[str] = set()
        algos = {settings.algo for settings in training(config)}
        usual = USUAL_SPACES.get(min(algos), {}) if len(algos) == 1 else {}
        self._axes = config.sweep.space or Sweep(space=usual).space
        if not self._axes:
            named = " with ".join(sorted(algos))
            raise SidelineError(f"There is no usual search space for {named}. Write a `sweep.space`.")
        self.config({}, is_news=False)  # whoever loaded the config has given its warnings
        self._whole: set[str] = set()
        self._own = {key: _at(training(config)[0].model_dump(mode="json"), key) for key in self._axes}
        for key, axis in self._axes.items():
            for value in axis.values or (axis.low, axis.high):
                try:
                    tried = training(self.config({key: value}))
                except SidelineError as error:
                    raise SidelineError(f"sweep.space.{key} does not fit the config. {error}") from None
                if any(isinstance(_at(each.model_dump(), key), int) for each in tried):
                    self._whole.add(key)

    def config(self, values: Values, is_news: bool = True, **flags: Any) -> Config:
        """The given one, with these values for every policy. Each warning about it is given once."""

        def is_new(record: logging.LogRecord) -> bool:
            was_said = record.getMessage() in self._said
            self._said.add(record.getMessage())
            return is_news and not was_said

        parts = (
            functools.reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), value)
            for key, value in values.items()
        )
        log.addFilter(is_new)
        try:
            flags = {"run_dir": self._run_dir} | flags
            return load_config(self.given, flags=flags, policy_flags=merge({}, *parts))
        finally:
            log.removeFilter(is_new)

    def suggest(self, ranked: Sequence[Values], seed: int) -> Values:
        """`ranked` is what was tried, best first. The study is made anew, so there is none to lose."""
        import optuna  # an extra

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore"):  # `multivariate` is marked as experimental in Optuna 4
            sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, multivariate=True, seed=seed)
        study, distributions = optuna.create_study(sampler=sampler), dict[str, Any]()
        whole, real = optuna.distributions.IntDistribution, optuna.distributions.FloatDistribution
        for key, axis in self._axes.items():
            low, high = (0, len(axis.values) - 1) if axis.values else (axis.low, axis.high)
            kind: Any = whole if axis.values or key in self._whole else real
            distributions[key] = kind(low, high, log=axis.log and not axis.values)
        for rank, values in enumerate(ranked):
            with contextlib.suppress(ValueError, TypeError):  # it lies outside the space
                tried = self._own | values
                places = {key: _place(axis, tried[key]) for key, axis in self._axes.items()}
                study.add_trial(optuna.create_trial(params=places, distributions=distributions, value=rank))
        return {key: self._value(key, place) for key, place in study.ask(distributions).params.items()}

    def _value(self, key: str, place: Any) -> Any:
        if (axis := self._axes[key]).values:
            return axis.values[place]
        rounded = place if key in self._whole else float(f"{place:.3g}")
        return rounded if axis.low <= rounded <= axis.high else place  # type: ignore[operator]


def _place(axis: Axis, value: Any) -> Any:
    return axis.values.index(value) if axis.values else value


def _at(document: Document, key: str) -> Any:
    value: Any = document
    for name in key.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    is_constant = isinstance(value, Mapping) and "start" in value and value["start"] == value["end"]
    return value["start"] if is_constant else value
