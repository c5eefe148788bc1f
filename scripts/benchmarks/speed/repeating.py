"""What --repeatable costs."""

from functools import partial
from statistics import median

from benchmarks.commands import train
from benchmarks.targets import SEEDS, Target

CARTPOLE = ["--env", "CartPole-v1", "--stop-timesteps", "30000"]


def rate(arguments: list[str], seed: int) -> float:
    """Steps a second, once under way."""
    _, first, *_, last = train(arguments, seed).metrics
    return float((last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"]))


def measure(mode: str) -> tuple[str, bool]:
    arguments = [*CARTPOLE, "--inference-mode", mode]
    ratios = [rate([*arguments, "--repeatable"], seed) / rate(arguments, seed) for seed in SEEDS]
    return f"{median(ratios):.2f} ({', '.join(f'{each:.2f}' for each in ratios)})", median(ratios) >= 0.5


TARGETS = [
    Target(f"CartPole-v1 with --repeatable, {mode}", "0.5 of the usual rate", partial(measure, mode))
    for mode in ("local", "remote")
]
