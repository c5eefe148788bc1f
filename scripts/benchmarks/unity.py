"""The Unity bridge, on the tests' stand-in player."""

import math
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

import yaml

from benchmarks import peers
from benchmarks.commands import SCRIPTS, SIDELINE
from benchmarks.servers import running, serving
from benchmarks.targets import SEEDS, Target
from sideline_client.transport.channel import fetch_status

sys.path.append(str(SCRIPTS.parent))
from tests.games.unity.outside import UNITY_FILES
from tests.games.unity.standin import build as build
from tests.games.unity.standin import read_log
from tests.games.unity.standin.ball import TRAINER_FILE

REWARD, EPISODES, STEPS = 90, 24, 250_000
ONWARD_STEPS, CONTROL_STEPS = 120_000, 12_000
MEGABYTES, WATCH_SECONDS = 200, 15
PEER, PRESET = "mlagents-learn", "preset"
MODES = ("local", "remote")


class Solved(NamedTuple):
    steps: float
    seconds: float
    longest_wait: float = math.inf  # of the game, for an answer


def trainer_command(trainer: str, game: Path, seed: int) -> list[str]:
    shared = ["--preset=3DBall" if trainer == PRESET else "3DBall.yaml", "--no-graphics", "--seed", str(seed)]
    if trainer == PEER:
        return [*peers.ONLY_LOOPBACK, str(peers.mlagents_learn()), *shared, "--env", str(game)]
    return [
        *SIDELINE,
        "train",
        *shared,
        f"--game={game}",
        *([f"--inference-mode={trainer}"] if trainer in MODES else []),
        "--game-logs=.",
        "--port=0",
    ]


@cache
def solve(trainer: str, seed: int, **variables: str) -> Solved:
    """Judged by the game's own log, so that every trainer is measured alike. Seconds count from its start."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        command, started = trainer_command(trainer, build(folder, "Ball", "--note-waits"), seed), time.time()
        (folder / "3DBall.yaml").write_text(yaml.safe_dump(TRAINER_FILE), encoding="utf-8")
        with running(command, folder, **variables) as trainer_run:
            while trainer_run.process.poll() is None:
                time.sleep(2)
                lines = [line for log in folder.rglob("*.log") for line in read_log(log)]
                episodes = [line for line in lines if "steps" in line]
                returns = [episode["episode_return"] for episode in episodes]
                for end, last in enumerate(episodes[EPISODES - 1 :], EPISODES):
                    if last["steps"] > STEPS:
                        return Solved(math.inf, math.inf)
                    if fmean(returns[end - EPISODES : end]) >= REWARD:
                        longest_wait = max(line.get("waited", 0) for line in lines)
                        return Solved(last["steps"], last["time"] - started, longest_wait)
            sys.exit(f"{' '.join(command)} failed:\n{trainer_run.output}")


def middle(trainer: str) -> tuple[Solved, str]:
    runs = [solve(trainer, seed) for seed in SEEDS]
    typical = Solved(*map(median, zip(*runs, strict=True)))
    each = "; ".join(f"{run.steps:,} in {run.seconds:.0f} s" for run in runs)
    return typical, f"{typical.steps:,} steps, {typical.seconds:.0f} s ({each})"


def measure_steps(mode: str) -> tuple[str, bool]:
    typical, text = middle(mode)
    return text, typical.steps <= STEPS


def measure_peer() -> tuple[str, bool]:
    peer, text = middle(PEER)
    return text, all(middle(mode)[0].seconds < peer.seconds for mode in MODES)


def running_means(seed: int, steps: int, *flags: str) -> list[float]:
    """Of every `EPISODES` episodes in a row, in the game's own log of a run with Unity's settings."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "3DBall.yaml").write_text(yaml.safe_dump(TRAINER_FILE), encoding="utf-8")
        command = [
            *trainer_command("local", build(folder, "Ball"), seed),
            f"--stop-timesteps={steps}",
            *flags,
        ]
        with running(command, folder) as run:
            if run.process.wait():
                sys.exit(f"{' '.join(command)} failed:\n{run.output}")
        returns = [
            line["episode_return"]
            for log in folder.glob("*.log")
            for line in read_log(log)
            if "steps" in line
        ]
    return [fmean(returns[end - EPISODES : end]) for end in range(EPISODES, len(returns) + 1)]


def measure_import() -> tuple[str, bool]:
    if not (model := UNITY_FILES / "models" / "3DBall.onnx").exists():
        return f"needs Unity's {model.name}, at {model}", False
    runs = [running_means(seed, ONWARD_STEPS, f"--init-from={model}") for seed in SEEDS]
    fresh = [running_means(seed, CONTROL_STEPS)[0] for seed in SEEDS]
    columns = {
        "first": [run[0] for run in runs],
        "lowest": list(map(min, runs)),
        "a fresh run's first": fresh,
    }
    text = ", ".join(f"{name} {'; '.join(f'{x:.1f}' for x in each)}" for name, each in columns.items())
    return text, min(map(min, runs)) >= REWARD > max(fresh)


def peak_megabytes(scene: str, mode: str) -> float:
    with tempfile.TemporaryDirectory() as scratch, serving("--preset", scene) as server:
        games = [f"--game={build(Path(scratch), scene)}", "--num-envs=4", "--game-logs=."]
        command = [*SIDELINE, "play", *games, "--server", server.address, "--inference-mode", mode]
        with running(command, Path(scratch)) as bridge:
            peak, deadline = 0, time.monotonic() + WATCH_SECONDS
            while time.monotonic() < deadline:
                time.sleep(0.05)
                peak = max(peak, bridge.process.memory_info().rss)
            if sum(game["steps"] > 0 for game in fetch_status(server.address)["games"]) != 4:
                sys.exit("The bridge was measured without four games playing.")
    return peak / 1e6


def measure_memory(scene: str) -> tuple[str, bool]:
    peaks = {mode: peak_megabytes(scene, mode) for mode in MODES}
    return ", ".join(f"{mode} {peak:.0f} MB" for mode, peak in peaks.items()), max(peaks.values()) < MEGABYTES


TARGETS = [
    *(
        Target(f"Stand-in 3DBall, {mode}", f"{REWARD} within {STEPS:,} steps", partial(measure_steps, mode))
        for mode in MODES
    ),
    Target(f"Stand-in 3DBall under {PEER}", "slower by the clock than both modes", measure_peer),
    Target(
        "Stand-in 3DBall from Unity's 3DBall.onnx",
        f"{REWARD} throughout {ONWARD_STEPS:,} steps",
        measure_import,
    ),
    *(
        Target(f"Bridge with four {scene} games", f"under {MEGABYTES} MB", partial(measure_memory, scene))
        for scene in ("3DBall", "VisualHallway")
    ),
]
