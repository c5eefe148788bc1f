"""Memory, and the algorithms other than PPO, each with its defaults."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median, stdev

import psutil

from benchmarks.commands import SIDELINE, train
from benchmarks.targets import SEEDS, Target, reach
from sideline_client.games.atari import make_atari

NO_VELOCITY = ["--env", "CartPoleNoVelocity-v1"]
LSTM = [*NO_VELOCITY, "--memory", "lstm"]
LSTM_256 = [*LSTM, "--set", "defaults.memory.size=256"]
PACMAN = "ALE/MsPacman-v5"


def measure_control() -> tuple[str, bool]:
    runs = [train([*NO_VELOCITY, "--stop-timesteps", "100000"], seed) for seed in SEEDS]
    peaks = [max(line["episode_return_mean"] or 0 for line in run.metrics) for run in runs]
    return f"at most {median(peaks):.0f} ({'; '.join(f'{peak:.0f}' for peak in peaks)})", median(peaks) < 100


def frozen_lake(memory: str) -> Target:
    """Training stops once it plays well in spite of exploring. What counts is greedy play after that."""
    arguments = ["--env", "FrozenLake-v1", "--memory", memory, "--stop-timesteps", "500000"]
    arguments += ["--stop-reward", "0.68", "--set", "defaults.return_window=500"]

    def trial(seed: int) -> tuple[float, int]:
        with tempfile.TemporaryDirectory() as run:
            steps = train(arguments, seed, Path(run)).steps
            options = ["--env", "FrozenLake-v1", "--episodes", "2000", "--seed", str(1000 * seed), "--json"]
            result = subprocess.check_output([*SIDELINE, "eval", run, *options])
        return json.loads(result)["episode_return_mean"], steps

    def measure() -> tuple[str, bool]:
        trials = [trial(seed) for seed in SEEDS]
        score = median(score for score, _ in trials)
        each = "; ".join(f"{score:.3f} at {steps:,}" for score, steps in trials)
        return f"{score:.3f} ({each})", score >= 0.68

    return Target(f"FrozenLake-v1, PPO + {memory}, greedy", "0.68 within 500,000 steps", measure)


def random_pacman_returns(episodes: int) -> list[float]:
    env, returns = make_atari(PACMAN), [0.0] * episodes
    env.action_space.seed(0)
    for episode in range(episodes):
        env.reset(seed=episode)
        done = False
        while not done:
            _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            returns[episode] += float(reward)
            done = terminated or truncated
    return returns


def resident_bytes(command: psutil.Process) -> int:
    """Of all its processes together, with the pages that they share counted in each."""
    total = 0
    for process in [command, *command.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def measure_pacman() -> tuple[str, bool]:
    deadline, peak = time.monotonic() + 20 * 60, 0
    with tempfile.TemporaryDirectory() as run:
        options = ["--env", PACMAN, "--preset", "atari", "--seed", "1", "--port", "0", "--run-dir", run]
        with subprocess.Popen([*SIDELINE, "train", *options], stdout=subprocess.DEVNULL) as command:
            while time.monotonic() < deadline:
                if command.poll() is not None:
                    sys.exit(f"Training on {PACMAN} ended early, with the exit code {command.returncode}.")
                peak = max(peak, resident_bytes(psutil.Process(command.pid)))
                time.sleep(1)
            last = json.loads(Path(run, "metrics.jsonl").read_text(encoding="utf-8").split("\n")[-2])
            command.terminate()
    at_random = random_pacman_returns(50)
    score, error = last["episode_return_mean"], stdev(at_random) / len(at_random) ** 0.5
    text = (
        f"{score:.0f} at {last['env_steps']:,} steps, in {peak / 1e9:.1f} GB; "
        f"random play {fmean(at_random):.0f} ± {error:.0f}"
    )
    return text, score > fmean(at_random) + 3 * error and peak < 4e9


TARGETS = [
    reach("No velocities, PPO + LSTM 256 alone", LSTM_256, 150, 100_000),
    reach(
        "No velocities, PPO + LSTM 256 with previous action and reward",
        [*LSTM_256, "--prev-action", "--prev-reward"],
        150,
        100_000,
    ),
    reach("No velocities, PPO + LSTM 64", LSTM, 350, 300_000),
    reach("No velocities, IMPALA + LSTM 64", [*LSTM, "--algo", "impala"], 150, 300_000),
    Target("No velocities, PPO without memory", "under 100 for 100,000 steps", measure_control),
    reach(
        "Repeat the sign, PPO + attention",
        ["--env-fn", "benchmarks.recall:RepeatTheSign", "--memory", "attention"],
        80,
        300_000,
    ),
    frozen_lake("lstm"),
    frozen_lake("attention"),
    reach("CartPole-v1, DQN", ["--env", "CartPole-v1", "--algo", "dqn"], 450, 200_000),
    reach("CartPole-v1, IMPALA", ["--env", "CartPole-v1", "--algo", "impala"], 450, 1_000_000),
    reach("Pendulum-v1, SAC", ["--env", "Pendulum-v1", "--algo", "sac"], -250, 60_000),
    Target("MsPacman, DQN, one seed", "above random play in 20 minutes and 4 GB", measure_pacman),
]
