"""From a cold start to a trained policy, against Stable-Baselines3 and mlagents-learn."""

import math
import time
from collections.abc import Callable
from statistics import median

from benchmarks import peers, unity
from benchmarks.commands import train
from benchmarks.targets import SEEDS, Target
from benchmarks.timing import PROGRAMS, run

Runner = Callable[[int], float]  # from a seed to its seconds, which are infinite if it never got there


def race(name: str, ours: Runner, theirs: Runner, times: float) -> Target:
    def measure() -> tuple[str, bool]:
        own, other = zip(*((ours(seed), theirs(seed)) for seed in SEEDS), strict=True)  # in turns
        each = [", ".join(f"{seconds:.1f}" for seconds in side) for side in (own, other)]
        ratio = median(other) / median(own)
        return f"{ratio:.1f} times ({each[0]} s against {each[1]} s)", ratio >= times

    return Target(name, f"{times:g} times as fast", measure)


def sideline_cartpole(seed: int) -> float:
    result = train(["--env=CartPole-v1", "--stop-reward=450", "--stop-timesteps=500000"], seed)
    return result.seconds if result.reached else math.inf


def sb3_cartpole(seed: int) -> float:
    python = peers.stable_baselines()
    began = time.monotonic()
    result = run(python, PROGRAMS / "sb3_cartpole.py", seed)
    return time.monotonic() - began if result["reached"] else math.inf


TARGETS = [
    race("CartPole-v1 to 450, against Stable-Baselines3", sideline_cartpole, sb3_cartpole, 1.5),
    race(
        "Stand-in 3DBall to 90, against mlagents-learn",
        lambda seed: unity.solve(unity.PRESET, seed).seconds,
        lambda seed: unity.solve(unity.PEER, seed).seconds,
        4,
    ),
]
