"""A trained policy in use: in Python, over HTTP, frozen and in Unity. One row needs stable-baselines3."""

import contextlib
import http.client
import importlib.util
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from statistics import median
from typing import IO, NamedTuple, cast

import numpy as np
import psutil
from gymnasium.spaces import Box, Discrete

from benchmarks.commands import SCRIPTS, SIDELINE, train
from benchmarks.targets import Target
from sideline_client import Client, Policy, Status, Tick
from sideline_client.actor import open_session

sys.path.append(str(SCRIPTS.parent))
from tests.games.unity.standin import build
from tests.games.unity.standin.ball import mean_return

OBSERVATION = np.array([0.02, -0.1, 0.03, 0.2], np.float32)
ROUNDS = 5
_scratch = tempfile.TemporaryDirectory()


class Frozen(NamedTuple):
    process: psutil.Popen
    address: str
    http: http.client.HTTPConnection


@cache
def cartpole_run() -> Path:
    run = Path(_scratch.name, "cartpole")
    train(["--env", "CartPole-v1", "--stop-iters", "5"], seed=1, run_dir=run)
    return run


@contextlib.contextmanager
def frozen_server(run: Path) -> Iterator[Frozen]:
    command = [*SIDELINE, "serve", "--frozen", "--run-dir", str(run), "--port=0", "--http-port=0"]
    with psutil.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            output = cast(IO[str], process.stdout)
            http_address, address = re.findall(r"[\d.]+:\d+", output.readline() + output.readline())
            with contextlib.closing(http.client.HTTPConnection(http_address)) as connection:
                yield Frozen(process, address, connection)
        finally:
            process.terminate()
            process.wait()


def ask(connection: http.client.HTTPConnection) -> int:
    body = json.dumps({"observation": OBSERVATION.tolist()})
    connection.request("POST", "/v1/policies/default/act", body, {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["action"]


def seconds_each(call: Callable[[], object], count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - started) / count


def measure_single_action() -> tuple[str, bool]:
    if not importlib.util.find_spec("stable_baselines3"):
        return "stable-baselines3 is not installed", False
    importlib.import_module("torch").set_num_threads(1)
    peer = importlib.import_module("stable_baselines3").PPO("MlpPolicy", "CartPole-v1", device="cpu")
    policy = Policy.from_checkpoint(cartpole_run())
    calls: list[Callable[[], object]] = [
        lambda: policy.compute_single_action(OBSERVATION),
        lambda: peer.predict(OBSERVATION, deterministic=True),
    ]
    rounds = [[seconds_each(call, 2000) for call in calls] for _ in range(3 * ROUNDS)]  # in turns
    ours, theirs = map(median, zip(*rounds, strict=True))
    return (
        f"{theirs / ours:.1f} times ({ours * 1e6:.0f} µs against {theirs * 1e6:.0f} µs)",
        theirs / ours >= 3,
    )


def measure_http() -> tuple[str, bool]:
    with frozen_server(cartpole_run()) as server:
        rate = 1 / median(seconds_each(lambda: ask(server.http), 2000) for _ in range(ROUNDS))
    return f"{rate:,.0f} answers/s", rate >= 1000


def measure_start() -> tuple[str, bool]:
    run, seconds = cartpole_run(), []
    for _ in range(ROUNDS):
        started = time.monotonic()
        with frozen_server(run) as server:
            ask(server.http)
            seconds.append(time.monotonic() - started)
    return f"{median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})", median(seconds) <= 2


def measure_memory() -> tuple[str, bool]:
    peak, agents = 0, np.arange(64)
    tick = Tick(agents, np.full(64, Status.FIRST), np.ones(64), np.tile(OBSERVATION, (64, 1)))
    with frozen_server(cartpole_run()) as server, Client(server.address, "remote") as client:
        squad, deadline = client.declare(Box(-1, 1, (4,)), Discrete(2)), time.monotonic() + 10
        processes = [server.process, *server.process.children(recursive=True)]
        while time.monotonic() < deadline:
            for _ in range(100):
                client.step({squad: tick})
                ask(server.http)
                tick.status = np.full(64, Status.RUNNING)
            peak = max(peak, sum(process.memory_info().rss for process in processes))
    return f"{peak / 1e6:.0f} MB", peak < 200e6


def measure_unity_model() -> tuple[str, bool]:
    folder = Path(_scratch.name)
    game = [f"--game={build(folder, 'Ball')}", f"--game-logs={folder}"]
    run = train(["--preset=3DBall", *game, "--stop-timesteps=200000"], seed=1, run_dir=folder / "ball")
    session = open_session((folder / "ball" / "3DBall.onnx").read_bytes())

    def score(output: str) -> float:
        return mean_return(
            lambda observations: session.run([output], {"obs_0": observations})[0], episodes=100
        )

    sampled, greedy = score("continuous_actions"), score("deterministic_continuous_actions")
    return f"{sampled:.1f} sampled, {greedy:.1f} deterministic, after {run.steps:,} steps", min(
        sampled, greedy
    ) >= 90


def measure_agreement() -> tuple[str, bool]:
    command = [sys.executable, "-m", "pytest", "-q", "tests/shipping/test_agreement.py"]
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
