"""The addon's Hover in the real Godot 4, which must be on the PATH or named by the variable GODOT."""

import json
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.commands import SCRIPTS
from benchmarks.targets import SEEDS, Target, reach
from sideline import Server
from sideline_client.games.builds import Build
from sideline_client.games.godot.addon.finding import game_command

PROJECT = SCRIPTS.parent / "clients" / "godot"
HOVER = str(PROJECT / "examples" / "hover" / "drones.tscn")
STOPWATCH = str(SCRIPTS / "benchmarks" / "programs" / "godot_frames.gd")
REWARD, STEPS = 85, 150_000
QUARTER_FRAME_MS = 1000 / 60 / 4
DECISION_PERIOD = 4


@contextmanager
def serving(seed: int, **defaults: Any) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as run,
        Server({"run_dir": run, "port": 0, "http_port": 0, "seed": seed, "defaults": defaults}) as server,
    ):
        yield server


@contextmanager
def playing(game: str, server: Server | None, *arguments: str) -> Iterator[Build]:
    """The game dials the server itself, with no command beside it."""
    url = [f"--sideline-url=ws://{server.http_address}/v1/play"] if server else []
    with tempfile.TemporaryDirectory() as logs:
        command = [*game_command(game), "--headless", "--fixed-fps", "60", *url, *arguments]
        build = Build(command, Path(logs, "hover.log"))
        try:
            yield build
        finally:
            build.end(patience=5)


def learn(mode: str, seed: int, **defaults: Any) -> dict[str, Any]:
    """The policy's last status."""
    with (
        serving(seed, stop_reward=REWARD, stop_timesteps=STEPS, **defaults) as server,
        playing(HOVER, server, f"--sideline-inference={mode}", f"--sideline-seed={seed}") as game,
    ):
        while not server.wait(1):
            if not (game.is_running() or game.succeeded):
                raise SystemExit(f"Godot {game.fate}.\n{game.last_lines()}")
        (status,) = server.status()["policies"]
    return dict(status)


def measure_learning(mode: str, **defaults: Any) -> tuple[str, bool]:
    runs = [learn(mode, seed, **defaults) for seed in SEEDS]
    reached = [run["finished_because"] == "stop_reward" for run in runs]
    each = [
        f"{run['env_steps']:,}" if has else f"only {run['episode_return_mean']:.4g}"
        for run, has in zip(runs, reached, strict=True)
    ]
    return f"{median(run['env_steps'] for run in runs):,} steps ({'; '.join(each)})", all(reached)


def measure_control() -> tuple[str, bool]:
    """The scene has a trained model, which must not be what earns the return."""
    earned = learn("local", SEEDS[0], learning_rate=0)["episode_return_mean"]
    return f"a return of {earned:.1f}", earned < REWARD / 4


def time_frames(server: Server | None) -> tuple[str, bool]:
    with playing(str(PROJECT), server, "--script", STOPWATCH) as game:
        while game.is_running():
            time.sleep(0.1)
        if not (found := re.search(r"Microseconds: (.*)", game.output.read_text(encoding="utf-8"))):
            raise SystemExit(f"Godot {game.fate}.\n{game.last_lines()}")
    deciding = np.reshape(json.loads(found[1]), (-1, DECISION_PERIOD)).max(axis=1) / 1000
    typical, slow = np.percentile(deciding, [50, 99])
    return f"{typical:.2f} ms, and {slow:.2f} at the 99th percentile", typical <= QUARTER_FRAME_MS


def measure_training_frames() -> tuple[str, bool]:
    with serving(SEEDS[0], batch_size=100_000) as server:  # so that the game never waits for an update
        return time_frames(server)


_IN_STEPS, _IN_TIME = f"{REWARD} within {STEPS:,} steps", f"{QUARTER_FRAME_MS:.2f} ms, a quarter of a frame"
TARGETS = [
    Target("The addon's Hover, local", _IN_STEPS, partial(measure_learning, "local")),
    Target("The addon's Hover, remote", _IN_STEPS, partial(measure_learning, "remote")),
    *(
        Target(
            f"The addon's Hover, {mode}, gamma 0.95", _IN_STEPS, partial(measure_learning, mode, gamma=0.95)
        )
        for mode in ("local", "remote")
    ),
    Target("The addon's Hover, with a learning rate of 0", "It fails", measure_control),
    reach("The addon's Hover, launched by train", ["--game", HOVER], REWARD, STEPS),
    Target("16 agents decide with a model", _IN_TIME, partial(time_frames, None)),
    Target("16 agents decide in local training", _IN_TIME, measure_training_frames),
]
