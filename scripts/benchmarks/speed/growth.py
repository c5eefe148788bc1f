"""How costs grow with agents, connections and images. docs/scaling.md builds on these."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from gymnasium.spaces import Box

from benchmarks.programs.crowd import IMAGE, VECTOR, Crowd
from benchmarks.servers import Running, every_policy, serving
from benchmarks.swarm import Step, lone_game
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


def cost(server: Running, play: Callable[[float], int]) -> Cost:
    """`play` plays for so many seconds, as fast as it is answered, and gives its steps."""

    def spent() -> list[float]:
        return [time.perf_counter(), server.cpu_seconds("gateway"), server.cpu_seconds("learner")]

    play(WINDOW / 8)
    before, steps, after = spent(), play(WINDOW), spent()
    clock, gateway, learner = ((now - then) / steps for then, now in zip(before, after, strict=True))
    return Cost(1 / clock, gateway * 1e6, learner * 1e6, server.proportional_megabytes("gateway"))


def cost_of_agents(server: Running, agents: int, space: Box, mode: InferenceMode) -> Cost:
    with Client(server.address, mode) as client:
        crowd = Crowd(client, agents, space)
        return cost(server, lambda seconds: agents * len(repeat(crowd.step, seconds)))


def cost_of_connections(server: Running, count: int) -> Cost:
    async def play_one(step: Step, end: float) -> int:
        steps = 0
        while time.perf_counter() < end:
            steps += await step()
        return steps

    async def play_all(seconds: float) -> int:
        end = time.perf_counter() + seconds
        return sum(await asyncio.gather(*(play_one(step, end) for step in games)))

    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        opening = (lone_game(server.address, f"{number} of {count}") for number in range(count))
        games = [runner.run(stack.enter_async_context(game)) for game in opening]
        measured = cost(server, lambda seconds: runner.run(play_all(seconds)))
        runner.run(stack.aclose())
    return measured


def _table(sizes: Sequence[int], costs: Sequence[Cost]) -> str:
    return "<br>".join(f"{size:,}: {cost}" for size, cost in zip(sizes, costs, strict=True))


def measure_agents(sizes: Sequence[int], space: Box, mode: InferenceMode, *settings: str) -> tuple[str, bool]:
    with serving(*every_policy(*settings)) as server:
        costs = [cost_of_agents(server, agents, space, mode) for agents in sizes]
    return _table(sizes, costs), costs[-1].gateway + costs[-1].learner < costs[0].gateway + costs[0].learner


def measure_connections() -> tuple[str, bool]:
    sizes = (1, 4, 16, 64, 256)
    with serving("--set=defaults.frozen=true") as server:
        costs = [cost_of_connections(server, count) for count in sizes]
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
