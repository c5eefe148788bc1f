"""Learning curves of greedy play. Each is measured once, and kept until its file is deleted."""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks import peers
from benchmarks.commands import SCRIPTS, train
from benchmarks.frugal import bots, games
from benchmarks.frugal.games import Game
from benchmarks.imitation import record
from sideline.config.algorithms import SETTINGS
from sideline_client import Policy
from sideline_client.acting.checkpoints import Checkpoint, checkpoint_paths, policy_folders

KEPT = SCRIPTS.parent / "build" / "curves"
POINTS = 8  # within a game's steps
EPISODES, LAST_EPISODES = 5, 20


class Point(NamedTuple):
    steps: int
    seconds: float  # from the game's first step
    score: float


def curve(game: Game, trainer: str, seed: int, steps: int) -> list[Point]:
    """`trainer` is one of Sideline's algorithms, perhaps with `+bot`, or `sb3-` and one of that library's."""
    path = KEPT / f"{game.id} {trainer} {seed}.json"
    if not path.exists():
        points = (_of_peer if trainer.startswith("sb3-") else _of_sideline)(game, trainer, seed, steps)
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(points), encoding="utf-8")
    return _read(path)


def kept_curves(game: Game) -> dict[str, list[list[Point]]]:
    """Each trainer's, for every seed that has been measured."""
    found: dict[str, list[list[Point]]] = {}
    for path in sorted(KEPT.glob(f"{game.id} *.json")):
        found.setdefault(path.stem.split()[1], []).append(_read(path))
    return found


def first_at_goal(game: Game, points: list[Point]) -> tuple[float, float]:
    """Its steps and seconds, which are infinite if there is none."""
    return next((point[:2] for point in points if point.score >= game.goal), (math.inf, math.inf))


def _read(path: Path) -> list[Point]:
    return [Point(*point) for point in json.loads(path.read_text(encoding="utf-8"))]


def _of_sideline(game: Game, trainer: str, seed: int, steps: int) -> list[Point]:
    algo, _, bot = trainer.partition("+")
    batch_size = SETTINGS[algo]().batch_size
    # A run ends with the batch that takes it past its stop, by when the game has played another.
    stop = steps - 5 * batch_size // 2 if algo == "frugal" else steps
    arguments = ["--env", f"{games.__name__}:{game.id}", "--num-envs=1", f"--algo={algo}"]
    arguments += [f"--stop-timesteps={stop}", "--set=defaults.keep_checkpoints=1000"]
    arguments += [f"--checkpoint-freq={math.ceil(game.steps / POINTS / batch_size)}"]
    with tempfile.TemporaryDirectory() as run, tempfile.TemporaryDirectory() as recording:
        if bot:
            record(game.id, bots.BOTS[game.id].player(seed), recording, bots.STEPS)
            arguments += [f"--set=defaults.replay.demonstrations={recording}"]
        train(arguments, seed, Path(run))
        last, *earlier = checkpoint_paths(policy_folders(Path(run))[0])
        return [*(_point(game, path, EPISODES) for path in earlier[::-1]), _point(game, last, LAST_EPISODES)]


def _point(game: Game, path: Path, episodes: int) -> Point:
    checkpoint, policy = Checkpoint.open(path), Policy.from_checkpoint(path)
    score = game.score(lambda observations: policy.compute_actions(observations)[0], episodes)
    return Point(checkpoint.env_steps, checkpoint.seconds, score)


def _of_peer(game: Game, trainer: str, seed: int, steps: int) -> list[Point]:
    arguments = [game.id, trainer.removeprefix("sb3-"), seed, steps, game.steps // POINTS, EPISODES]
    command = [sys.executable, "-m", "benchmarks.programs.sb3_curve", *map(str, arguments)]
    output = subprocess.check_output(command, cwd=SCRIPTS, env=os.environ | peers.stable_baselines_contrib())
    return [Point(*point) for point in json.loads(output)]
