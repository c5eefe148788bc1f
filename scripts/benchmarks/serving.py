"""What the stream costs: a remote client's rate, and a local client's footprint."""

import subprocess
import time
from statistics import median

import numpy as np
import psutil
from gymnasium.spaces import Box, Discrete

from benchmarks.commands import SIDELINE
from benchmarks.servers import serving
from benchmarks.targets import Target
from sideline_client import Client, Status, Tick


def measure_remote_rate(agents: int = 64, seconds: float = 3.0) -> tuple[str, bool]:
    random, rates = np.random.default_rng(0), []
    observations = random.normal(size=(agents, 8)).astype(np.float32)
    tick = Tick(np.arange(agents), np.full(agents, Status.FIRST), np.ones(agents), observations)
    with serving("--set=defaults.frozen=true") as server, Client(server.address, "remote") as client:
        squad = client.declare(Box(-np.inf, np.inf, (8,)), Discrete(4))
        client.step({squad: tick})
        tick.status = np.full(agents, Status.RUNNING)
        for _ in range(3):
            started, ticks = time.perf_counter(), 0
            while (elapsed := time.perf_counter() - started) < seconds:
                client.step({squad: tick})
                ticks += 1
            rates.append(ticks * agents / elapsed)
    return f"{median(rates):,.0f} steps/s", median(rates) >= 50_000


def measure_local_footprint() -> tuple[str, bool]:
    peak, loaded_torch = 0, False
    with serving("--stop-timesteps=100000") as server:
        command = [*SIDELINE, "play", "--env", "CartPole-v1", "--server", server.address]
        game = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while game.poll() is None:
            try:
                peak = max(peak, game.memory_info().rss)
                loaded_torch |= any("libtorch" in region.path for region in game.memory_maps())
            except psutil.NoSuchProcess:
                break
            time.sleep(0.2)
    met = game.wait() == 0 and peak < 150e6 and not loaded_torch
    return f"{peak / 1e6:.0f} MB at most, torch {'loaded' if loaded_torch else 'never loaded'}", met


TARGETS = [
    Target("One remote client with 64 agents, frozen policy", "50,000 steps/s", measure_remote_rate),
    Target(
        "A local client, over 100,000 steps of CartPole",
        "under 150 MB, without torch",
        measure_local_footprint,
    ),
]
