"""The learner's processor time for a gradient step, in turns with release 621deb4, at the same settings."""

import functools
import json
import os
import subprocess
import sys
from statistics import median
from typing import Any

from benchmarks import peers
from benchmarks.targets import Target
from benchmarks.timing import ONE_THREAD, PROGRAMS

WARM_UP = 2  # iterations
UNITYS_3DBALL = {
    "network": {"hidden": [128, 128], "activation": "swish"},
    "batch_size": 12_000,
    "minibatch_size": 64,
    "epochs": 3,
    "entropy": 0.001,
}


@functools.cache
def _learner(of_release: bool) -> "subprocess.Popen[str]":
    """It ends when this process does, and so closes its input."""
    return subprocess.Popen(
        [sys.executable, PROGRAMS / "learner_iterations.py"],
        env={**os.environ, **ONE_THREAD, **(peers.release() if of_release else {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    )


def _microseconds(of_release: bool, kind: str, work: str) -> float:
    learner = _learner(of_release)
    assert learner.stdin and learner.stdout
    print(kind, work, file=learner.stdin, flush=True)
    return 1e6 * float(learner.stdout.readline() or sys.exit("A learner failed."))


def faster(name: str, times: float, sees: str, acts: str, turns: int = 15, **settings: Any) -> Target:
    work = json.dumps([sees, acts, {"algo": "ppo"} | settings])

    def measure() -> tuple[str, bool]:
        pairs = [
            [_microseconds(side, "time", work) for side in (False, True)] for _ in range(WARM_UP + turns)
        ]
        ours, theirs = map(median, zip(*pairs[WARM_UP:], strict=True))
        floor = _microseconds(True, "floor", work)
        measured = f"{theirs / ours:.1f} times: {ours:,.0f} µs against {theirs:,.0f}; floor {floor:,.0f}"
        return measured, theirs / ours >= times

    return Target(name, f"{times:g} times as fast", measure)


TARGETS = [
    faster("PPO on vectors, discrete", 3, "vector", "discrete"),
    faster("PPO on vectors, continuous", 3, "vector", "continuous"),
    faster("PPO on vectors, hybrid", 3, "vector", "hybrid"),
    faster("PPO on vectors, two masked branches", 3, "vector", "branches"),
    faster("PPO on vectors, with Unity's settings for 3DBall", 3, "vector", "continuous", 5, **UNITYS_3DBALL),
    faster("SAC", 2.5, "vector", "continuous", algo="sac", warmup=0),
    faster("DQN", 2.5, "vector", "discrete", algo="dqn", warmup=0),
    faster("PPO with a camera", 1.5, "camera", "discrete", 3, batch_size=512),
    faster("PPO with an LSTM", 1.5, "vector", "discrete", 7, memory="lstm"),
]
