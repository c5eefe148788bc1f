"""One run of a sweep. It takes and gives plain data, so it can run on any machine."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any, Literal

import numpy as np

from sideline.config.schema import Config
from sideline.evaluation.comparison import read_curves
from sideline.supervisor.supervisor import Supervisor
from sideline.supervisor.training import run_to_end, started
from sideline.tuning.space import Values
from sideline_client.protocol.errors import SidelineError

PATIENCE = 1.25  # times the steps in which the best trial reached the goal
LEAST_RIVALS = 3  # for a median

State = Literal["reached", "finished", "stopped", "failed"]
Watch = Callable[[Supervisor], contextlib.AbstractContextManager[object]]


@dataclass
class Trial:
    name: str
    values: Values
    state: State = "finished"
    steps: list[int] = field(default_factory=list)
    """Of all its policies together, at each iteration that had a score."""
    scores: list[float] = field(default_factory=list)
    """The mean over its policies."""
    curves: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By policy, for a comparison."""
    failure: str = ""

    @property
    def merit(self) -> tuple[int, float]:
        """The best has the highest."""
        if self.state == "reached":
            return 3, -self.steps[-1]
        return {"finished": 2, "stopped": 1, "failed": 0}[self.state], (self.scores or [-math.inf])[-1]

    def __str__(self) -> str:
        if self.state == "failed" or not self.steps:
            return f"failed. {self.failure or 'It finished no episode.'}"
        verb = {"reached": "reached the goal", "finished": "ended", "stopped": "was stopped"}[self.state]
        return f"{verb} at step {self.steps[-1]:,}, with a return of {self.scores[-1]:.4g}."


def is_hopeless(steps: int, score: float, rivals: Sequence[Trial], budget: int) -> bool:
    """If the best reached the goal far sooner; or if, past halfway, it is under the median at that step."""
    fastest = min((rival.steps[-1] for rival in rivals if rival.state == "reached"), default=math.inf)
    if steps > PATIENCE * fastest:
        return True
    scores = [
        np.interp(steps, rival.steps, rival.scores)
        for rival in rivals
        if rival.steps and (rival.steps[-1] >= steps or rival.state == "reached")
    ]
    return 2 * steps > min(fastest, budget) and len(scores) >= LEAST_RIVALS and score < median(scores)


def run_trial(trial: Trial, config: Config, rivals: Sequence[Trial], budget: int, watch: Watch) -> Trial:
    """What goes wrong before the first iteration is raised, unless rivals show that the game can train."""
    latest: dict[str, dict[str, Any]] = {}  # each policy's line of metrics

    def follow(line: dict[str, Any]) -> bool:
        latest[line["policy"]] = line
        scores = [each["episode_return_mean"] for each in latest.values()]
        if None in scores:
            return False
        trial.steps.append(sum(each["env_steps"] for each in latest.values()))
        trial.scores.append(fmean(scores))
        if is_hopeless(trial.steps[-1], trial.scores[-1], rivals, budget * len(latest)):
            trial.state = "stopped"
        return trial.state == "stopped"

    supervisor = Supervisor(config, has_all_games=True, callback=follow)
    try:
        with started(supervisor, with_games=True) as games, watch(supervisor):
            run_to_end(supervisor, games)
    except SidelineError as error:
        if not (latest or rivals):
            raise
        trial.state, trial.failure = "failed", str(error)
        if not latest:
            return trial
    else:
        if not supervisor.finished:
            raise KeyboardInterrupt
        ends = {each.finished_because for each in supervisor.status().policies if each.state != "frozen"}
        if "" not in ends:  # it may have ended by itself, at the iteration at which it was given up
            trial.state = "reached" if ends == {"stop_reward"} else "finished"
    kept = ("env_steps", "seconds", "episode_return_mean")
    for policy, curve in read_curves(supervisor.run_dir).items():
        lines = [{key: line[key] for key in kept} for line in curve.lines]
        trial.curves[policy] = {"settings": curve.settings, "lines": lines}
    return trial
