"""A row of the benchmark's table, and the commonest kind: reach a return within so many steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.commands import train

SEEDS = (1, 2, 3)


@dataclass(frozen=True)
class Target:
    name: str
    goal: str
    measure: Callable[[], tuple[str, bool]]
    """Gives what was measured, and whether that meets the goal."""


def reach(
    name: str,
    arguments: Sequence[str],
    reward: float,
    steps: int,
    seconds: float = math.inf,
    seeds: Sequence[int] = SEEDS,
) -> Target:
    """Every policy's last 100 episodes average `reward`. Seconds run from the command's start to its exit."""

    def measure() -> tuple[str, bool]:
        stops = ["--stop-reward", str(reward), "--stop-timesteps", str(steps)]
        runs = [train([*arguments, *stops], seed) for seed in seeds]
        taken = [run.steps if run.reached else math.inf for run in runs]
        each = [f"{run.steps:,}" if run.reached else f"only {run.final_return:.4g}" for run in runs]
        clock = median(run.seconds for run in runs)
        middle = f"{median(taken):,.0f} steps" if median(taken) < math.inf else "not reached"
        spread = f" ({'; '.join(each)})" if len(runs) > 1 or not runs[0].reached else ""
        return f"{middle}{spread}, {clock:.0f} s", median(taken) <= steps and clock <= seconds

    in_time = f" and {seconds:g} s" if seconds < math.inf else ""
    return Target(name, f"{reward:g} within {steps:,} steps{in_time}", measure)
