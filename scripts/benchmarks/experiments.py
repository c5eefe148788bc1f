"""Sweeps against the defaults, and levels against each other as the files that a game would load."""

import itertools
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import onnxruntime
from pettingzoo.classic import tictactoe_v3

from benchmarks.commands import SCRIPTS, SIDELINE, train
from benchmarks.self_play import SEED, TIC_TAC_TOE, trained
from benchmarks.targets import Target
from sideline.config.documents import merge
from sideline.evaluation.intervals import mean_of

SHORTER = {"defaults": {"stop_timesteps": 80_000, "self_play": {"window": 10}}, "game": {"num_envs": 32}}
GAMES, EPISODES = 1000, 100
WINDOW = 24  # episodes. With the usual 100, filling the window alone takes a third of the defaults' steps


def measure_sweep(game: str, goal: float, budget: int) -> tuple[str, bool]:
    flags = [f"--env={game}", f"--stop-reward={goal}", f"--stop-timesteps={budget}", f"--seed={SEED}"]
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            *SIDELINE,
            "sweep",
            *flags,
            f"--set=defaults.return_window={WINDOW}",
            f"--run-dir={scratch}",
        ]
        output = subprocess.run([*command, "--json"], capture_output=True, check=True).stdout
    report = json.loads(output)
    groups = report["policies"][0]["groups"]
    # A run that misses the goal counts as its whole budget, and fails the target if it is the sweep's.
    given, best = ([run["steps_to_goal"] or budget for run in groups[at]["runs"]] for at in (0, -1))
    ratio = np.mean(best) / np.mean(given)
    text = f"{ratio:.2f} of the steps: {best} against {given}, with {report['values']}"
    return text, bool(ratio <= 0.5) and budget not in best


def levels_of(run: Path, count: int) -> list[Any]:
    flags = [f"--levels={count}", "--format=onnx", f"--out={run / 'level.onnx'}", f"--seed={SEED}"]
    subprocess.run([*SIDELINE, "export", str(run), *flags], cwd=SCRIPTS, capture_output=True, check=True)
    return [onnxruntime.InferenceSession(run / f"level-{number}.onnx") for number in range(1, count + 1)]


def act(level: Any, *inputs: Any) -> int:
    types = {"tensor(bool)": np.bool_, "tensor(float)": np.float32, "tensor(int32)": np.int32}
    pairs = zip(level.get_inputs(), inputs, strict=True)
    return int(
        level.run(None, {each.name: np.array([value], types[each.type]) for each, value in pairs})[0].item()
    )


def win_share(level: Any, below: Any) -> float:
    """Of the decided games, in each seat by turns, after one random move by the first player."""
    env, random, results = tictactoe_v3.raw_env(), np.random.default_rng(SEED), []
    for game in range(GAMES):
        env.reset()
        env.step(random.integers(9))
        seat = env.possible_agents[game % 2]
        while not any(env.terminations.values()):
            seen = env.observe(env.agent_selection)
            parts = [seen[name] for name in env.observation_space(seat)]
            env.step(act(level if env.agent_selection == seat else below, *parts, seen["action_mask"]))
        results.append(env.rewards[seat])
    return results.count(1) / max(GAMES - results.count(0), 1)


def measure_duel_levels() -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as scratch:
        levels = levels_of(trained(merge(TIC_TAC_TOE, SHORTER), Path(scratch))[0], 3)
    shares = [win_share(level, below) for below, level in itertools.pairwise(levels)]
    return " and ".join(f"{share:.0%}" for share in shares), min(shares) >= 0.6


def cartpole_return(level: Any, seed: int) -> float:
    env = gymnasium.make("CartPole-v1")
    seen, _ = env.reset(seed=seed)
    for steps in itertools.count(1):
        seen, _, fell, is_over, _ = env.step(act(level, seen, [True, True]))
        if fell or is_over:
            return steps
    raise AssertionError


def measure_cartpole_levels() -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as scratch:
        train(["--env=CartPole-v1", "--stop-reward=450"], SEED, Path(scratch))
        levels = levels_of(Path(scratch), 3)
    returns = [mean_of([cartpole_return(level, 10_000 + n) for n in range(EPISODES)]) for level in levels]
    text = "; ".join(f"{each.mean:.0f} ({each.low:.0f} to {each.high:.0f})" for each in returns)
    return text, all(above.side_of(below.high or 0) > 0 for below, above in itertools.pairwise(returns))


HALVES = "20 trials halve the defaults' steps, on three fresh seeds"
TARGETS = [
    Target("Sweep of Pendulum-v1, to -300", HALVES, partial(measure_sweep, "Pendulum-v1", -300, 150_000)),
    Target("Sweep of Acrobot-v1, to -100", HALVES, partial(measure_sweep, "Acrobot-v1", -100, 150_000)),
    Target(
        "Three levels of tic-tac-toe",
        "each wins 60% of decided games against the one below",
        measure_duel_levels,
    ),
    Target("Three levels of CartPole-v1", "their returns' intervals do not meet", measure_cartpole_levels),
]
