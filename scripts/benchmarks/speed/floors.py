"""Sideline against what no trainer can beat: a bare echo, bare gradient steps, and a game's own clock."""

import contextlib
import json
import queue
import sys
import time
from collections.abc import Callable, Iterator
from statistics import fmean, median

import grpc
import numpy as np

from benchmarks import unity
from benchmarks.servers import listening, serving
from benchmarks.speed.crowd import CHOICES, SIZE, Crowd
from benchmarks.targets import SEEDS, Target
from benchmarks.timing import PROGRAMS, WINDOW, repeat, run
from sideline_client import Client
from sideline_client.acting.checkpoints import find_checkpoint
from sideline_client.client import InferenceMode
from sideline_client.transport.channel import fetch_status

CROWD, ROUNDS = 1024, 8
TICK_RATE, REALTIME_AGENTS = 60, 64


@contextlib.contextmanager
def echoing(message: bytes) -> Iterator[Callable[[], object]]:
    """A call that makes one round trip to a bare grpcio server in another process."""
    outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    with (
        listening([sys.executable, PROGRAMS / "echo_server.py"]) as server,
        grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        echo: grpc.StreamStreamMultiCallable[bytes, bytes] = channel.stream_stream("/Bare/Echo")
        answers = echo(iter(outbox.get, None))

        def round_trip() -> bytes:
            outbox.put(message)
            return next(answers)

        round_trip()
        yield round_trip
        outbox.put(None)


def round_trips(agents: int) -> tuple[float, float]:
    """The mean seconds of a frozen tick and of an echo of its bytes, in the median round. They take turns."""
    with serving("--set=defaults.frozen=true") as server, Client(server.address, "remote") as client:
        crowd = Crowd(client, agents)
        with echoing(crowd.message()) as echo:
            rounds = [
                [fmean(repeat(call, WINDOW / ROUNDS)) for call in (crowd.step, echo)] for _ in range(ROUNDS)
            ]
    ours, bare = map(median, zip(*rounds, strict=True))
    return ours, bare


def measure_round_trip() -> tuple[str, bool]:
    ours, bare = round_trips(1)
    return f"{ours / bare:.2f} times ({ours * 1e6:.0f} µs against {bare * 1e6:.0f} µs)", ours <= 1.8 * bare


def measure_frozen_crowd() -> tuple[str, bool]:
    ours, bare = (CROWD / seconds for seconds in round_trips(CROWD))
    return f"{ours / bare:.2f} ({ours:,.0f} steps/s against {bare:,.0f})", ours >= bare / 4


def measure_training_crowd() -> tuple[str, bool]:
    with serving("--set=defaults.epochs=1") as server:
        with Client(server.address, "remote") as client:
            crowd, folder = Crowd(client, CROWD), server.run
            while not (folder / "metrics.jsonl").exists():
                repeat(crowd.step, WINDOW / 4)
            ours = CROWD / fmean(repeat(crowd.step, 2 * WINDOW))  # the game is paced by the learner
        server.stop()
        lines = (folder / "metrics.jsonl").read_text(encoding="utf-8").splitlines()
        settings = find_checkpoint(folder, "default").settings
    batch = median(json.loads(line)["batch_steps"] for line in lines)
    rows = round(batch * settings["minibatch_size"] / settings["batch_size"])
    bare = run(sys.executable, PROGRAMS / "gradient_steps.py", SIZE, CHOICES, rows, WINDOW)["rate"]
    text = f"{ours / bare:.2f} ({ours:,.0f} steps/s against {bare:,.0f}, in minibatches of {rows:,})"
    return text, ours >= bare / 2


def realtime_waits(address: str, mode: InferenceMode) -> list[float]:
    with Client(address, mode, realtime=True) as client:
        crowd, waits, began = Crowd(client, REALTIME_AGENTS), [], time.perf_counter()
        for tick in range(round(2.5 * WINDOW * TICK_RATE)):
            time.sleep(max(began + tick / TICK_RATE - time.perf_counter(), 0))
            asked = time.perf_counter()
            crowd.step()
            waits.append(time.perf_counter() - asked)
    return waits


def measure_realtime() -> tuple[str, bool]:
    """With so many passes over each batch, the learner is hardly ever between updates."""
    with serving("--set=defaults.epochs=100") as server:
        waits = {mode: realtime_waits(server.address, mode) for mode in ("remote", "local")}
        updates = fetch_status(server.address)["policies"][0]["iteration"]
    figures = {mode: 1e3 * np.percentile(own, [99, 100]) for mode, own in waits.items()}
    text = "; ".join(
        f"{mode} p99 {p99:.1f} ms, longest {most:.1f} ms" for mode, (p99, most) in figures.items()
    )
    met = updates > 0 and all(p99 < 5 and most <= 50 for p99, most in figures.values())
    return f"{text}; {updates} updates", met


def measure_peer_freeze() -> tuple[str, bool]:
    seconds = unity.solve(unity.PEER, SEEDS[0]).longest_wait
    return f"{seconds * 1e3:,.0f} ms", seconds > 0.05


TARGETS = [
    Target("A remote round trip, one agent, against a bare echo", "1.8 times as long", measure_round_trip),
    Target("1,024 agents, frozen, against a bare echo", "0.25 of its rate", measure_frozen_crowd),
    Target(
        "1,024 agents, one pass, against bare gradient steps", "0.5 of their rate", measure_training_crowd
    ),
    Target("A realtime game at 60 ticks/s, during updates", "p99 under 5 ms, none over 50", measure_realtime),
    Target(
        "The longest freeze of a game under mlagents-learn", "longer than those 50 ms", measure_peer_freeze
    ),
]
