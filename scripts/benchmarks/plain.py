"""What the WebSocket and the plain actor cost a gateway, in processor time."""

import sys
import time
from functools import partial
from statistics import median

import numpy as np
from gymnasium.spaces import Box, Discrete

from benchmarks.commands import SCRIPTS
from benchmarks.servers import serving
from benchmarks.targets import Target
from sideline.export.actor import actor_weights
from sideline.export.plain.translating import translate

sys.path.append(str(SCRIPTS.parent))
from tests.rehearsal import Rehearsal
from tests.wire import RawGame, declare, tick

AGENTS, ROUNDS, TICKS = 16, 3, 1000
VECTOR, CAMERA = Box(-1, 1, (32,)), Box(0, 255, (84, 84, 3), np.uint8)


def measure_ticks() -> tuple[str, bool]:
    """The transports take turns, so that a change in the machine's load falls on both."""
    with serving("--http-port=0", "--set=defaults.frozen=true") as server:

        def cost(address: str) -> float:
            with RawGame(address, str(time.monotonic())) as game:
                game.send(declare("default", VECTOR))
                game.read("assignment")
                before = server.cpu_seconds("gateway")
                for sequence in range(1, TICKS + 1):
                    game.send(tick(sequence, range(AGENTS), [sequence == 1] * AGENTS, np.zeros((AGENTS, 32))))
                    game.read("actions")
                return (server.cpu_seconds("gateway") - before) / TICKS * 1000

        addresses = server.expect(r"WebSocket is (\S+)"), server.address
        websocket, grpc = np.median([list(map(cost, addresses)) for _ in range(ROUNDS)], axis=0)
    return f"WebSocket {websocket:.2f} ms, gRPC {grpc:.2f} ms", websocket <= grpc


def measure_translation(observation: Box, encoder: str) -> tuple[str, bool]:
    rehearsal = Rehearsal(observation, Discrete(4), network={"encoder": encoder})
    actor, times = rehearsal.graph + actor_weights(rehearsal.network), []
    for _ in range(5):
        began = time.thread_time()
        block = translate(actor).block
        times.append((time.thread_time() - began) * 1000)
    return f"{median(times):.0f} ms, for a block of {len(block) / 1000:,.0f} KB", median(times) <= 100


TARGETS = [
    Target(f"A tick of {AGENTS} agents", "no dearer than over gRPC", measure_ticks),
    *(
        Target(f"A plain version, {label}", "100 ms", partial(measure_translation, observation, encoder))
        for label, observation, encoder in (
            ("32 numbers", VECTOR, "small"),
            ("a camera", CAMERA, "small"),
            ("a camera with `nature`", CAMERA, "nature"),
        )
    ),
]
