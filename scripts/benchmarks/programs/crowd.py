"""A game that costs next to nothing, so that all that is measured is Sideline, of whichever release.

As a program, it takes the name of one of its functions and that one's arguments, and prints the result.
"""

import json
import queue
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
import numpy as np
from gymnasium.spaces import Box, Discrete

from sideline_client import Client, Status, Tick

SIZE, CHOICES = 8, 4
VECTOR = Box(-10, 10, (SIZE,))
IMAGE = Box(0, 255, (84, 84, 3), np.uint8)
EPISODE_TICKS, TICK_RATE, ROUNDS = 100, 60, 3
ROW_BYTES = 8 + 1 + 4 + 8 + 4 * SIZE  # as sent: the agent, status, reward, tick and observation


class Crowd:
    """Agents that all decide at every tick. Making one plays its first tick."""

    def __init__(self, client: Client, agents: int, space: Box = VECTOR, behavior: str = "default") -> None:
        self.agents = agents
        self._client, self._squad = client, client.declare(space, Discrete(CHOICES), behavior)
        random = np.random.default_rng(0)

        def tick(*statuses: Status) -> Tick:
            status: Any = np.repeat(np.array(statuses, np.uint8), agents)
            seen = random.uniform(space.low, space.high, (len(status), *space.shape)).astype(space.dtype)
            return Tick(np.tile(np.arange(agents), len(statuses)), status, random.random(len(status)), seen)

        self._running, self._restart = tick(Status.RUNNING), tick(Status.TERMINATED, Status.FIRST)
        self._age = 0
        client.step({self._squad: tick(Status.FIRST)})

    def step(self) -> None:
        self._age += 1
        self._client.step({self._squad: self._running if self._age % EPISODE_TICKS else self._restart})


def _mean_seconds(call: Callable[[], object], seconds: float) -> float:
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < seconds:
        call()
        calls += 1
    return elapsed / calls


def round_trips(address: str, echo_address: str, agents: int, seconds: float) -> list[list[float]]:
    """For each round, the mean seconds of a remote tick, and then of an echo of as many bytes."""
    outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    with (
        Client(address, "remote") as client,
        grpc.insecure_channel(echo_address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        stream: grpc.StreamStreamMultiCallable[bytes, bytes] = channel.stream_stream("/Bare/Echo")
        answers, message = stream(iter(outbox.get, None)), bytes(agents * ROW_BYTES)

        def echo() -> bytes:
            outbox.put(message)
            return next(answers)

        echo()
        calls = Crowd(client, agents).step, echo
        rounds = [[_mean_seconds(call, seconds) for call in calls] for _ in range(ROUNDS)]
        outbox.put(None)
    return rounds


def paced_rate(address: str, metrics: str, agents: int, seconds: float) -> float:
    """Steps a second, once the learner has made its first update and so sets the pace."""
    with Client(address, "remote") as client:
        crowd = Crowd(client, agents)
        while not Path(metrics).exists():
            _mean_seconds(crowd.step, seconds / 8)
        return agents / _mean_seconds(crowd.step, seconds)


def realtime_waits(address: str, mode: Any, agents: int, seconds: float) -> list[float]:
    with Client(address, mode, realtime=True) as client:
        crowd, waits, began = Crowd(client, agents), [], time.perf_counter()
        for tick in range(round(seconds * TICK_RATE)):
            time.sleep(max(began + tick / TICK_RATE - time.perf_counter(), 0))
            asked = time.perf_counter()
            crowd.step()
            waits.append(time.perf_counter() - asked)
    return waits


if __name__ == "__main__":
    print(json.dumps({"result": globals()[sys.argv[1]](*json.loads(sys.argv[2]))}))
