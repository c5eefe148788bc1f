"""From a cold start to a trained policy, against Stable-Baselines3 and mlagents-learn."""

import math
import time
from collections.abc import Callable, Sequence
from statistics import median

from benchmarks import peers, unity
from benchmarks.commands import train
from benchmarks.speed import bare_trainer
from benchmarks.targets import SEEDS, Target
from benchmarks.timing import PROGRAMS, run

Runner = Callable[..., float]  # from a seed to its seconds, which are infinite if it never got there


def race(name: str, ours: Runner, theirs: Runner, times: float) -> Target:
    """`ours` also takes a version's variables."""

    def measure() -> tuple[str, bool]:
        turns = ([*(ours(seed, **version) for version in peers.versions()), theirs(seed)] for seed in SEEDS)
        own, release, other = zip(*turns, strict=True)
        texts = (
            f"{median(other) / median(side):.1f} times ({_listed(side)} s against {_listed(other)} s)"
            for side in (own, release)
        )
        return peers.beside_release(*texts), median(other) / median(own) >= times

    return Target(name, f"{times:g} times as fast", measure)


def _listed(times: Sequence[float]) -> str:
    return ", ".join(f"{seconds:.1f}" for seconds in times)


def sideline_cartpole(seed: int, **version: str) -> float:
    result = train(
        ["--env=CartPole-v1", "--stop-reward=450", "--stop-timesteps=500000"], seed, None, **version
    )
    return result.seconds if result.reached else math.inf


def sb3_cartpole(seed: int) -> float:
    python = peers.stable_baselines()
    began = time.monotonic()
    result = run(python, PROGRAMS / "sb3_cartpole.py", seed)
    return time.monotonic() - began if result["reached"] else math.inf


def ball(trainer: str) -> Runner:
    return lambda seed, **version: unity.solve(trainer, seed, **version).seconds


def measure_ball_floor() -> tuple[str, bool]:
    ours, _ = unity.middle("local")
    floor = bare_trainer.seconds_for(ours.steps)
    return (
        f"{ours.seconds / floor:.2f} times ({ours.seconds:.1f} s against {floor:.1f})",
        ours.seconds < 2 * floor,
    )


BALL = "Stand-in 3DBall to 90, against mlagents-learn"
TARGETS = [
    race("CartPole-v1 to 450, against Stable-Baselines3", sideline_cartpole, sb3_cartpole, 5),
    race(f"{BALL}: equal settings", ball("local"), ball(unity.PEER), 6),
    race(f"{BALL}: our preset", ball(unity.PRESET), ball(unity.PEER), 12),
    Target("Stand-in 3DBall to 90, against a trainer that does nothing", "twice as long", measure_ball_floor),
]
