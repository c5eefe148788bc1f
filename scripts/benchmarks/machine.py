"""What more of a machine gives: processes for a slow game, and a GPU for a camera."""

import shutil
from statistics import median

from benchmarks.commands import Run, train
from benchmarks.targets import SEEDS, Target

CATCH = ["--env-fn=benchmarks.games:Catch", "--num-envs=32", "--num-processes=4"]


def steps_per_second(run: Run) -> float:
    """From its first iteration to its last, so without the start."""
    first, last = run.metrics[0], run.metrics[-1]
    return (last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"])


def measure_processes() -> tuple[str, bool]:
    game = ["--env-fn=benchmarks.games:Waiting", "--set=defaults.batch_size=512", "--stop-iters=6"]
    one, four = (steps_per_second(train([*game, f"--num-processes={count}"], seed=1)) for count in (1, 4))
    return f"{four / one:.1f} times: {four:,.0f} steps/s against {one:,.0f}", four / one >= 3


def measure_gpu() -> tuple[str, bool]:
    """The CPU is timed over a few iterations, since its learner is no faster later."""
    stops = ["--stop-reward=0.9", "--stop-timesteps=300000"]
    runs = [train([*CATCH, "--device=cuda", *stops], seed) for seed in SEEDS]
    on_gpu = median(map(steps_per_second, runs))
    on_cpu = steps_per_second(train([*CATCH, "--device=cpu", "--stop-iters=5"], seed=1))
    each = "; ".join(f"{run.steps:,}" if run.reached else f"only {run.final_return:.2f}" for run in runs)
    measured = (
        f"{on_gpu / on_cpu:.1f} times: {on_gpu:,.0f} steps/s against {on_cpu:,.0f}. 0.9 at {each} steps"
    )
    return measured, on_gpu > on_cpu and all(run.reached for run in runs)


TARGETS = [
    Target("Four processes against one, on a game that waits 5 ms", "3 times the steps", measure_processes)
]
if shutil.which("nvidia-smi"):
    TARGETS.append(Target("A camera game on a GPU, against the CPU", "faster, and it learns", measure_gpu))
