"""A trained policy in use: in Python, over HTTP, frozen and in Unity."""

import contextlib
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import fmean, median

import numpy as np
from gymnasium.spaces import Box, Discrete

from benchmarks import peers
from benchmarks.commands import SCRIPTS, train
from benchmarks.servers import Running, serving
from benchmarks.targets import Target
from benchmarks.timing import PROGRAMS, repeat, run
from sideline_client import Client, Policy, Status, Tick
from sideline_client.acting.actor import open_session

sys.path.append(str(SCRIPTS.parent))
from tests.games.unity.standin import build
from tests.games.unity.standin.ball import mean_return

OBSERVATION = np.array([0.02, -0.1, 0.03, 0.2], np.float32)
ROUNDS = 5
_scratch = tempfile.TemporaryDirectory()


@cache
def cartpole_run() -> Path:
    folder = Path(_scratch.name, "cartpole")
    train(["--env", "CartPole-v1", "--stop-iters", "5"], seed=1, run_dir=folder)
    return folder


@contextlib.contextmanager
def frozen_server() -> Iterator[tuple[Running, http.client.HTTPConnection]]:
    with serving("--frozen", f"--run-dir={cartpole_run()}", "--http-port=0") as server:
        connection = http.client.HTTPConnection(server.expect(r"http://(\S+),"))
        with contextlib.closing(connection):
            yield server, connection


def ask(connection: http.client.HTTPConnection) -> int:
    body = json.dumps({"observation": OBSERVATION.tolist()})
    connection.request("POST", "/v1/policies/default/act", body, {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["action"]


def measure_single_action() -> tuple[str, bool]:
    """The two take turns."""
    policy, peer = Policy.from_checkpoint(cartpole_run()), peers.stable_baselines()
    rounds = [
        (
            fmean(repeat(lambda: policy.compute_single_action(OBSERVATION), 1)),
            1 / run(peer, PROGRAMS / "sb3_predict.py", 1)["rate"],
        )
        for _ in range(ROUNDS)
    ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    text = f"{theirs / ours:.1f} times ({ours * 1e6:.0f} µs against {theirs * 1e6:.0f} µs)"
    return text, theirs / ours >= 3


def measure_http() -> tuple[str, bool]:
    with frozen_server() as (_, connection):
        rate = 1 / median(fmean(repeat(lambda: ask(connection), 1)) for _ in range(ROUNDS))
    return f"{rate:,.0f} answers/s", rate >= 1000


def measure_start() -> tuple[str, bool]:
    cartpole_run()
    seconds = []
    for _round in range(ROUNDS):
        started = time.monotonic()
        with frozen_server() as (_, connection):
            ask(connection)
            seconds.append(time.monotonic() - started)
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})", median(seconds) <= 2


def measure_memory() -> tuple[str, bool]:
    peak, agents = 0.0, np.arange(64)
    tick = Tick(agents, np.full(64, Status.FIRST), np.ones(64), np.tile(OBSERVATION, (64, 1)))
    with frozen_server() as (server, connection), Client(server.address, "remote") as client:
        squad, deadline = client.declare(Box(-1, 1, (4,)), Discrete(2)), time.monotonic() + 10
        while time.monotonic() < deadline:
            for _ in range(100):
                client.step({squad: tick})
                ask(connection)
                tick.status = np.full(64, Status.RUNNING)
            peak = max(peak, server.resident_megabytes())
    return f"{peak:.0f} MB", peak < 200


def measure_unity_model() -> tuple[str, bool]:
    folder = Path(_scratch.name)
    game = [f"--game={build(folder, 'Ball')}", f"--game-logs={folder}"]
    trained = train(["--preset=3DBall", *game, "--stop-timesteps=200000"], seed=1, run_dir=folder / "ball")
    session = open_session((folder / "ball" / "3DBall.onnx").read_bytes())

    def score(output: str) -> float:
        return mean_return(
            lambda observations: session.run([output], {"obs_0": observations})[0], episodes=100
        )

    sampled, greedy = score("continuous_actions"), score("deterministic_continuous_actions")
    text = f"{sampled:.1f} sampled, {greedy:.1f} deterministic, after {trained.steps:,} steps"
    return text, min(sampled, greedy) >= 90


def measure_agreement() -> tuple[str, bool]:
    command = [sys.executable, "-m", "pytest", "-q", "tests/export/test_agreement.py"]
    variables = os.environ | {"SIDELINE_WHOLE_GRID": "1"}
    result = subprocess.run(command, cwd=SCRIPTS.parent, env=variables, capture_output=True, encoding="utf-8")
    return result.stdout.splitlines()[-1].partition(" in ")[0], result.returncode == 0


TARGETS = [
    Target(
        "`compute_single_action` against Stable-Baselines3's `predict`",
        "3 times as fast",
        measure_single_action,
    ),
    Target("One keep-alive HTTP client, CartPole", "1,000 answers/s", measure_http),
    Target("`serve --frozen`, from its start to a first action", "2 s", measure_start),
    Target("`serve --frozen`, all processes, under gRPC and HTTP load", "under 200 MB", measure_memory),
    Target("The Unity model of a 3DBall run, in the stand-in", "90", measure_unity_model),
    Target(
        "Greedy actions on every path, for each algorithm, memory and action",
        "within 1e-4",
        measure_agreement,
    ),
]
