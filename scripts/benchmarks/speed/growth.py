"""How costs grow with agents, connections and images. docs/scaling.md builds on these."""

import contextlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from gymnasium.spaces import Box

from benchmarks.servers import Running, every_policy, serving
from benchmarks.speed.crowd import IMAGE, VECTOR, Crowd
from benchmarks.targets import Target
from benchmarks.timing import WINDOW, repeat
from sideline_client import Client
from sideline_client.client import InferenceMode


class Cost(NamedTuple):
    steps_per_second: float
    gateway: float  # microseconds of processor time for each step
    learner: float
    gateway_megabytes: float

    def __str__(self) -> str:
        each = f"gateway {self.gateway:,.1f} µs and learner {self.learner:,.1f} µs a step"
        return f"{self.steps_per_second:,.0f} steps/s, {each}, gateway {self.gateway_megabytes:.0f} MB"


def cost(
    server: Running, games: int, agents: int, space: Box = VECTOR, mode: InferenceMode = "remote"
) -> Cost:
    """Each game has a connection and a thread in this process, and plays as fast as it is answered."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(games) as threads:
        crowds = [
            Crowd(stack.enter_context(Client(server.address, mode)), agents, space) for _ in range(games)
        ]

        def play(seconds: float) -> int:
            end = time.perf_counter() + seconds
            played = threads.map(lambda crowd: repeat(crowd.step, end - time.perf_counter()), crowds)
            return agents * sum(map(len, played))

        def spent() -> list[float]:
            return [time.perf_counter(), server.cpu_seconds("gateway"), server.cpu_seconds("learner")]

        play(WINDOW / 8)
        before, steps, after = spent(), play(WINDOW / 2), spent()
        clock, gateway, learner = ((now - then) / steps for then, now in zip(before, after, strict=True))
        return Cost(1 / clock, gateway * 1e6, learner * 1e6, server.proportional_megabytes("gateway"))


def _table(sizes: Sequence[int], costs: Sequence[Cost]) -> str:
    return "<br>".join(f"{size:,}: {cost}" for size, cost in zip(sizes, costs, strict=True))


def measure_agents(sizes: Sequence[int], space: Box, mode: InferenceMode, *settings: str) -> tuple[str, bool]:
    with serving(*every_policy(*settings)) as server:
        costs = [cost(server, 1, agents, space, mode) for agents in sizes]
    return _table(sizes, costs), costs[-1].gateway + costs[-1].learner < costs[0].gateway + costs[0].learner


def measure_connections() -> tuple[str, bool]:
    sizes = (1, 4, 16, 64, 256)
    with serving("--set=defaults.frozen=true") as server:
        costs = [cost(server, games, 1) for games in sizes]
    return _table(sizes, costs), costs[-1].gateway < costs[0].gateway


CHEAPER = "a step gets cheaper"
AGENTS, CAMERAS = (1, 16, 256, 1024, 4096), (1, 16, 64)
TARGETS = [
    Target(
        "Growth with agents: remote, frozen",
        CHEAPER,
        partial(measure_agents, AGENTS, VECTOR, "remote", "frozen=true"),
    ),
    Target("Growth with agents: local, training", CHEAPER, partial(measure_agents, AGENTS, VECTOR, "local")),
    Target("Growth with connections of one agent: remote, frozen", CHEAPER, measure_connections),
    Target(
        "Growth with agents that see 84x84 images: remote, frozen",
        CHEAPER,
        partial(measure_agents, CAMERAS, IMAGE, "remote", "frozen=true"),
    ),
]
