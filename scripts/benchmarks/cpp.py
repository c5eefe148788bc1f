"""The C++ client, built for release in build/cpp. docs/cpp.md says what that needs."""

import re
import subprocess
import time
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.commands import SCRIPTS
from benchmarks.servers import serving
from benchmarks.targets import SEEDS, Target
from sideline_client import Client, Space, Status, Tick

REWARD, STEPS = 0.95, 100_000
ROUNDS, TICKS = 5, 500


@cache
def built() -> Path:
    folder = SCRIPTS.parent / "build" / "cpp"
    for arguments in (["-S", SCRIPTS.parent / "clients" / "cpp", "-B", folder], ["--build", folder, "-j2"]):
        subprocess.run(["cmake", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return folder


def learn_catch(seed: int) -> float:
    """The step at which the run met its reward."""
    program, stops = built() / "catch", ["--stop-reward", str(REWARD), "--stop-timesteps", str(STEPS)]
    with serving(*stops, f"--seed={seed}") as server:
        game = subprocess.run([program, server.address], check=True, capture_output=True, encoding="utf-8")
    met = re.search(r"met stop_reward at step ([\d,]*\d)", game.stderr)
    return float(met[1].replace(",", "")) if met else float("inf")


def measure_catch() -> tuple[str, bool]:
    steps = [learn_catch(seed) for seed in SEEDS]
    each = "; ".join(f"{taken:,.0f}" for taken in steps)
    return f"{median(steps):,.0f} steps ({each})", median(steps) <= STEPS


def cpp_trips(address: str, agents: int) -> list[float]:
    command = [str(built() / "round_trip"), address, str(agents), str(TICKS)]
    return list(map(float, subprocess.check_output(command).split()))


def python_trips(address: str, agents: int) -> list[float]:
    """The same rows as round_trip.cc sends."""
    trips, seen = [], np.zeros((agents, 8), np.float32)
    first, running = (np.full(agents, status, np.uint8) for status in (Status.FIRST, Status.RUNNING))
    tick = Tick(np.arange(agents), first, np.zeros(agents, np.float32), seen)
    with Client(address, "remote") as client:
        squad = client.declare(Space("box", (8,)), Space("discrete", sizes=(2,)), "RoundTrip")
        for _ in range(TICKS):
            started = time.perf_counter()
            client.step({squad: tick})
            trips.append(time.perf_counter() - started)
            tick.status = running
    return trips


def measure_round_trip(agents: int) -> tuple[str, bool]:
    """The clients take turns, so that a change in the machine's load falls on both."""
    built()
    with serving("--set=defaults.frozen=true") as server:
        address = server.address
        rounds = [(cpp_trips(address, agents), python_trips(address, agents)) for _ in range(ROUNDS)]
    cpp, python = np.median(rounds, axis=(0, 2)) * 1000
    return f"C++ {cpp:.2f} ms, Python {python:.2f} ms", cpp <= python


TARGETS = [
    Target("Catch through the C++ client", f"{REWARD} within {STEPS:,} steps", measure_catch),
    *(
        Target(f"C++ round trip, {label}", "no slower than Python's", partial(measure_round_trip, agents))
        for agents, label in ((1, "1 agent"), (64, "64 agents"))
    ),
]
