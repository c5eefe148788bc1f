"""One PolicyClient on CartPole while the server trains, against RLlib's: rate, start-up and memory."""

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
TURNS = 3


class Outing(NamedTuple):
    rate: float
    start_seconds: float  # the server starts, then the game does, and gets an action
    megabytes: float


def _outing(began: float, server: Running, player: list[object]) -> Outing:
    played = run(*player)
    return Outing(played["rate"], played["first_action"] - began, server.proportional_megabytes())


def sideline(mode: str) -> Outing:
    began = time.time()
    with serving() as server:
        return _outing(began, server, [sys.executable, PLAYER, "sideline", server.address, mode, WINDOW])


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


@cache
def typical(mode: str) -> tuple[Outing, Outing]:
    """Sideline's and RLlib's, each figure the median of a few turns."""
    turns = [(sideline(mode), rllib(mode)) for _ in range(TURNS)]
    ours, theirs = np.median(turns, axis=0)
    return Outing(*ours), Outing(*theirs)


def measure_rate(mode: str) -> tuple[str, bool]:
    ours, theirs = (outing.rate for outing in typical(mode))
    return f"{ours / theirs:.1f} times ({ours:,.0f} steps/s against {theirs:,.0f})", ours >= 10 * theirs


def measure_start() -> tuple[str, bool]:
    ours, theirs = (outing.start_seconds for outing in typical("remote"))
    return f"{ours:.1f} s; RLlib takes {theirs / ours:.1f} times as long ({theirs:.1f} s)", ours <= 6


def measure_memory() -> tuple[str, bool]:
    ours, theirs = (outing.megabytes for outing in typical("remote"))
    return f"{ours:.0f} MB; RLlib takes {theirs / ours:.1f} times as much ({theirs:.0f} MB)", ours <= 500


TARGETS = [
    *(
        Target(f"One `PolicyClient`, {mode}, against RLlib", "10 times as fast", partial(measure_rate, mode))
        for mode in ("remote", "local")
    ),
    Target("Start to first action", "6 s", measure_start),
    Target("Server memory, all processes", "500 MB", measure_memory),
]
