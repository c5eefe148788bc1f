"""Sideline against what no trainer can beat: a bare echo, bare gradient steps, and a game's own clock."""

import json
import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks import peers, unity
from benchmarks.programs.crowd import CHOICES, SIZE
from benchmarks.servers import listening, serving
from benchmarks.targets import SEEDS, Target
from benchmarks.timing import PROGRAMS, WINDOW, run
from sideline_client.acting.checkpoints import find_checkpoint
from sideline_client.transport.channel import fetch_status

CROWD, REALTIME_AGENTS, TURNS = 1024, 64, 3
FROZEN = "--set=defaults.frozen=true"


def play(version: peers.Version, function: str, *arguments: object) -> Any:
    return run(sys.executable, PROGRAMS / "crowd.py", function, json.dumps(arguments), **version)["result"]


def round_trips(agents: int) -> list[tuple[float, float]]:
    """For each version, the seconds of a frozen tick and of an echo, in the median round. All take turns."""
    versions = peers.versions()
    with (
        serving(FROZEN, **versions[0]) as ours,
        serving(FROZEN, **versions[1]) as release,
        listening([sys.executable, PROGRAMS / "echo_server.py"]) as echo,
    ):
        turns = [
            [
                play(version, "round_trips", server.address, echo.address, agents, WINDOW / 8)
                for version, server in zip(versions, (ours, release), strict=True)
            ]
            for _ in range(TURNS)
        ]
    return np.median(turns, axis=(0, 2)).tolist()


def measure_round_trip() -> tuple[str, bool]:
    times = round_trips(1)
    texts = (
        f"{tick / bare:.2f} times ({tick * 1e6:.0f} µs against {bare * 1e6:.0f})" for tick, bare in times
    )
    return peers.beside_release(*texts), times[0][0] <= 1.7 * times[0][1]


def measure_frozen_crowd() -> tuple[str, bool]:
    rates = CROWD / np.array(round_trips(CROWD))
    texts = (f"{ticks / bare:.2f} ({ticks:,.0f} steps/s against {bare:,.0f})" for ticks, bare in rates)
    return peers.beside_release(*texts), rates[0, 0] >= 0.3 * rates[0, 1]


def training_crowd(version: peers.Version) -> tuple[str, bool]:
    with serving("--set=defaults.epochs=1", **version) as server:
        metrics = server.run / "metrics.jsonl"
        ours = play(version, "paced_rate", server.address, str(metrics), CROWD, 2 * WINDOW)
        server.stop()
        lines = metrics.read_text(encoding="utf-8").splitlines()
        settings = find_checkpoint(server.run, "default").settings
    batch = median(json.loads(line)["batch_steps"] for line in lines)
    rows = round(batch * settings["minibatch_size"] / settings["batch_size"])
    bare = run(sys.executable, PROGRAMS / "gradient_steps.py", SIZE, CHOICES, rows, WINDOW)["rate"]
    text = f"{ours / bare:.2f} ({ours:,.0f} steps/s against {bare:,.0f}, in minibatches of {rows:,})"
    return text, ours >= bare / 2


def realtime(version: peers.Version) -> tuple[str, bool]:
    """With so many passes over each batch, the learner is hardly ever between updates."""
    with serving("--set=defaults.epochs=100", **version) as server:
        waits = {
            mode: play(version, "realtime_waits", server.address, mode, REALTIME_AGENTS, 2.5 * WINDOW)
            for mode in ("remote", "local")
        }
        updates = fetch_status(server.address)["policies"][0]["iteration"]
    figures = {mode: 1e3 * np.percentile(own, [99, 100]) for mode, own in waits.items()}
    text = ", ".join(
        f"{mode} p99 {p99:.1f} ms and longest {most:.1f}" for mode, (p99, most) in figures.items()
    )
    met = updates > 0 and all(p99 < 5 and most <= 50 for p99, most in figures.values())
    return f"{text}, in {updates} updates", met


def both_versions(measure: Callable[[peers.Version], tuple[str, bool]]) -> tuple[str, bool]:
    (ours, met), (release, _) = map(measure, peers.versions())
    return peers.beside_release(ours, release), met


def measure_peer_freeze() -> tuple[str, bool]:
    seconds = unity.solve(unity.PEER, SEEDS[0]).longest_wait
    return f"{seconds * 1e3:,.0f} ms", seconds > 0.05


TARGETS = [
    Target("A remote round trip, one agent, against a bare echo", "1.7 times as long", measure_round_trip),
    Target("1,024 agents, frozen, against a bare echo", "0.3 of its rate", measure_frozen_crowd),
    Target(
        "1,024 agents, one pass, against bare gradient steps",
        "0.5 of their rate",
        partial(both_versions, training_crowd),
    ),
    Target(
        "A realtime game at 60 ticks/s, during updates",
        "p99 under 5 ms, none over 50",
        partial(both_versions, realtime),
    ),
    Target(
        "The longest freeze of a game under mlagents-learn", "longer than those 50 ms", measure_peer_freeze
    ),
]
