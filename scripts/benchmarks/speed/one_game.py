"""One PolicyClient on CartPole while the server trains: its rate, the start and the memory."""

import sys
import time
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from benchmarks import peers
from benchmarks.servers import Running, listening, serving
from benchmarks.targets import Target
from benchmarks.timing import ONE_THREAD, PROGRAMS, WINDOW, run

PLAYER = PROGRAMS / "cartpole_player.py"
TURNS, STARTS = 3, 5


class Outing(NamedTuple):
    rate: float
    start_seconds: float  # the server starts, then the game does, and gets an action
    megabytes: float


def _outing(began: float, server: Running, player: list[object], **variables: str) -> Outing:
    played = run(*player, **variables)
    return Outing(played["rate"], played["first_action"] - began, server.proportional_megabytes())


def sideline(mode: str, version: peers.Version, seconds: float = WINDOW) -> Outing:
    began = time.time()
    with serving(**version) as server:
        player: list[object] = [sys.executable, PLAYER, "sideline", server.address, mode, seconds]
        return _outing(began, server, player, **version)


def rllib(mode: str) -> Outing:
    python = peers.rllib()
    # A cluster config in its home keeps Ray from asking which cloud it is in.
    prepare = ["sh", "-c", 'echo "max_workers: 0" > ray_bootstrap_config.yaml && exec "$@" "$PWD"', "sh"]
    command = [*peers.ONLY_LOOPBACK, *prepare, python, PROGRAMS / "rllib_server.py"]
    began = time.time()
    with listening(command, RAY_USAGE_STATS_ENABLED="0", **ONE_THREAD) as server:
        beside = ["nsenter", f"--target={server.process.pid}", "--user", "--net", "--preserve-credentials"]
        seconds = 3 * WINDOW  # its updates are rare and long
        return _outing(began, server, [*beside, python, PLAYER, "rllib", server.address, mode, seconds])


def import_torch() -> float:
    """Seconds from an interpreter's launch to the end of that import."""
    began = time.time()
    return (
        run(sys.executable, "-c", "import json, time, torch; print(json.dumps({'at': time.time()}))")["at"]
        - began
    )


@cache
def typical(mode: str) -> list[Outing]:
    """This version's, the release's and RLlib's, each figure the median of a few turns."""
    turns = [[*(sideline(mode, version) for version in peers.versions()), rllib(mode)] for _ in range(TURNS)]
    return list(map(Outing._make, np.median(turns, axis=0)))


def measure_rate(mode: str, times: float) -> tuple[str, bool]:
    *rates, theirs = (outing.rate for outing in typical(mode))
    texts = (f"{rate / theirs:.1f} times ({rate:,.0f} steps/s against {theirs:,.0f})" for rate in rates)
    return peers.beside_release(*texts), rates[0] >= times * theirs


def measure_start() -> tuple[str, bool]:
    turns = [
        [*(sideline("remote", version, 0).start_seconds for version in peers.versions()), import_torch()]
        for _ in range(STARTS)
    ]
    *starts, bare = np.median(turns, axis=0)
    texts = (f"{start / bare:.2f} times ({start:.2f} s against {bare:.2f})" for start in starts)
    return peers.beside_release(*texts), starts[0] <= 1.5 * bare


def measure_memory() -> tuple[str, bool]:
    ours, release, theirs = typical("remote")
    text = peers.beside_release(f"{ours.megabytes:.0f} MB", f"{release.megabytes:.0f} MB")
    text += f"<br>RLlib: {theirs.megabytes:.0f} MB, and {theirs.start_seconds:.1f} s to its first action"
    return text, ours.megabytes <= 500


TARGETS = [
    *(
        Target(
            f"One `PolicyClient`, {mode}, against RLlib",
            f"{times} times as fast",
            partial(measure_rate, mode, times),
        )
        for mode, times in (("remote", 10), ("local", 15))
    ),
    Target("Start to first action, against a bare `import torch`", "1.5 times as long", measure_start),
    Target("Server memory, all processes, beside RLlib's", "500 MB", measure_memory),
]
