"""A sweep: trials, and then a check of the best on fresh seeds. Each result is a file, so it can resume."""

import contextlib
import importlib.util
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import filelock
import yaml

from sideline.config.changes import changes
from sideline.config.documents import Document, merge
from sideline.config.schema import Config
from sideline.evaluation.comparison import Curve, compare_curves
from sideline.runs.files import move_aside, write_whole
from sideline.tuning.space import Space, Values, training
from sideline.tuning.trial import Trial, Watch, run_trial
from sideline_client.games import check_game
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

FOLDER, GIVEN, BEST = "sweep", "given.json", "best.yaml"
SEEDS_APART = 1000  # a game's copies count up from a run's seed
FIRST_TRIAL_SEED = 100  # the checks have those before it

Task = Callable[[], Trial]


class Sweep:
    def __init__(self, config: Config, watch: Watch = contextlib.nullcontext) -> None:
        """`watch` shows a run that is on this machine."""
        _check(config)
        self._config, self._space = config, Space(config)
        self._watch: Watch = contextlib.nullcontext if config.ray else watch
        self._folder = config.run_dir / FOLDER
        self._budget = max(settings.stop_timesteps or 0 for settings in training(config))
        self._done: dict[str, Trial] = {}

    def run(self) -> dict[str, Any]:
        """What `sideline sweep --json` prints."""
        with contextlib.ExitStack() as stack:
            with self._using_folder():
                self._folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(filelock.FileLock(self._folder / ".lock", timeout=0))
                self._resume()
            self._carry_out(self._trials())
            return self._conclude(self._ranked()[0])

    @contextlib.contextmanager
    def _using_folder(self) -> Iterator[None]:
        try:
            yield
        except filelock.Timeout:
            raise SidelineError(f"Another sweep is using {self._folder}. Choose another --run-dir.") from None
        except OSError as error:
            raise SidelineError(f"Cannot use the sweep's folder {self._folder}: {error}") from None

    def _write(self, name: str, text: str) -> None:
        with self._using_folder():
            write_whole(self._folder / name, text.encode())

    def _resume(self) -> None:
        given, now = self._folder / GIVEN, self._space.given
        if not self._config.restore and given.exists():
            earlier = [path for path in self._folder.iterdir() if path.name not in (".lock", "earlier")]
            log.info("Starting afresh. The earlier sweep is now in %s", move_aside(earlier))
        try:
            for path in self._folder.glob("*.result"):
                self._done[path.stem] = Trial(**json.loads(path.read_bytes()))
            before = dict(json.loads((path := given).read_bytes())) if self._done and given.exists() else now
        except (ValueError, TypeError) as error:
            raise SidelineError(f"{path} is damaged: {error}. Remove it, or add --no-restore.") from None
        unset = _unset(merge(before, now))
        if changed := "; ".join(changes(merge(unset, before), merge(unset, now)).values()):
            raise SidelineError(
                f"The trials in {self._folder} are of another config: {changed}.\n"
                "Undo that, or add --no-restore."
            )
        self._write(GIVEN, json.dumps(now, indent=1))
        if self._done:
            log.info("The sweep in %s resumes. Trials done: %d.", self._folder, len(self._ranked()))

    def _ranked(self) -> list[Trial]:
        trials = (self._done[name] for name in sorted(self._done) if name.startswith("trial-"))
        return sorted(trials, key=lambda trial: trial.merit, reverse=True)

    def _trials(self) -> Iterator[Task]:
        """Each is chosen only when it is about to start. The first is the config as it was given."""
        for number in range(1, (count := self._config.sweep.trials) + 1):
            if (name := f"trial-{number:02}") not in self._done:
                rivals, seed = self._ranked(), self._seed(FIRST_TRIAL_SEED + number)
                values = self._space.suggest([each.values for each in rivals], seed) if number > 1 else {}
                log.info("Trial %d of %d: %s", number, count, in_words(values))
                try:
                    task = self._task(
                        Trial(name, values), seed, [replace(each, curves={}) for each in rivals]
                    )
                except SidelineError as error:  # values that are each valid need not go together
                    self._note(Trial(name, values, "failed", failure=str(error)))
                else:
                    yield task

    def _checks(self, checks: dict[str, tuple[Values, int]]) -> Iterator[Task]:
        for number, (name, (values, seed)) in enumerate(checks.items(), 1):
            if name not in self._done:
                log.info("Check %d of %d: %s", number, len(checks), in_words(values))
                yield self._task(Trial(name, values), seed, [])

    def _conclude(self, best: Trial) -> dict[str, Any]:
        """The best trial owes something to its seed, so it meets the given config on new ones."""
        if best.state == "failed" or not best.steps:
            raise SidelineError(f"No trial has a return to judge by. {best.name} {best}")
        # Without a run folder of its own, every sweep's config would train into runs/best-ALGO.
        config = self._space.config(best.values, run_dir=(self._folder / BEST).with_suffix(""))
        document = config.model_dump(mode="json", exclude_defaults=True)
        self._write(BEST, yaml.safe_dump(document, sort_keys=False))
        log.info("The best is %s, which is checked on %d fresh seeds.", best.name, self._config.sweep.seeds)
        contenders: dict[str, Values] = {"given": {}} | ({best.name: best.values} if best.values else {})
        checks = {
            f"check-{name}-{number + 1}": (values, self._seed(number))
            for name, values in contenders.items()
            for number in range(self._config.sweep.seeds)
        }
        self._carry_out(self._checks(checks))
        curves: dict[str, list[Curve]] = {}
        for name in checks:
            for policy, curve in self._done[name].curves.items():
                curves.setdefault(policy, []).append(Curve(self._folder / name, **curve))
        policies = [{"policy": policy} | compare_curves(own) for policy, own in curves.items()]
        return {
            "config": str(self._folder / BEST),
            "trial": best.name,
            "values": best.values,
            "policies": policies,
        }

    def _seed(self, number: int) -> int:
        return ((self._config.seed or 0) + SEEDS_APART * number) % (1 << 31)

    def _task(self, trial: Trial, seed: int, rivals: list[Trial]) -> Task:
        flags: Document = {"run_dir": self._folder / trial.name, "restore": False, "port": 0, "seed": seed}
        if self._config.ray:  # a task keeps to the cores that it has reserved
            flags["game"] = {"num_processes": self._config.game.num_processes or 1}
        config = self._space.config(trial.values | {"keep_checkpoints": 1}, **flags)
        return partial(run_trial, trial, config, rivals, self._budget, self._watch)

    def _carry_out(self, tasks: Iterator[Task]) -> None:
        config, results = self._config, (task() for task in tasks)
        if config.ray:
            from sideline.cluster.tasks import spread_tasks  # Ray is an extra

            cpus = (config.num_cpus or 1) + (config.game.num_processes or 1)
            results = spread_tasks(config.ray, tasks, config.sweep.parallel, cpus)
        with contextlib.closing(results):
            for trial in results:
                self._note(trial)

    def _note(self, trial: Trial) -> None:
        if trial.state != "failed":  # its cause may have been mended by the time that the sweep resumes
            self._write(f"{trial.name}.result", json.dumps(asdict(trial)))
        self._done[trial.name] = trial
        log.info("%s %s", trial.name, trial)


def in_words(values: Values) -> str:
    return ", ".join(f"{key} {value}" for key, value in values.items()) or "the config as it was given"


def _unset(document: Document) -> Document:
    """Its keys with no values, so that one that was added or dropped shows as a change."""
    return {key: _unset(own) if own and isinstance(own, dict) else None for key, own in document.items()}


def _check(config: Config) -> None:
    if not importlib.util.find_spec("optuna"):
        raise SidelineError("`sweep` needs the extra `sweep`: pip install optuna")
    check_game(config.game)
    policies = training(config)
    obstacles = (
        (not policies, "a policy that trains"),
        (not all(each.stop_timesteps for each in policies), "a budget for each trial. Add --stop-timesteps"),
        (
            config.game.engine and not config.game.game,
            "a build to launch for each trial. Name it with --game",
        ),
        (config.security.tls_cert, "a server without TLS, as `train` does"),
        (any(each.self_play for each in policies), "a return to judge by, and in self-play that says little"),
    )
    if needs := [need for applies, need in obstacles if applies]:
        raise SidelineError(f"A sweep needs {needs[0]}.")
