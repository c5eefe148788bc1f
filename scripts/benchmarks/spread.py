"""mpe2's simple_spread: three agents, with one policy, are to cover three landmarks."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median

import numpy as np
from mpe2 import simple_spread_v4

from benchmarks.commands import train
from benchmarks.servers import every_policy
from benchmarks.targets import SEEDS, Target
from sideline_client import Policy
from sideline_client.protocol.spaces import Array

EPISODES, AGENTS, STEPS = 500, 3, 3_000_000
SHARE = 0.85
PUSHES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]]) * 0.5  # what each action adds to the velocity
# Most of an agent's reward is its mates' doing, so short returns and large batches keep the noise down.
SETTINGS = every_policy(
    "gamma=0.9",
    "gae_lambda=0.6",
    "batch_size=4096",
    "minibatch_size=512",
    "epochs=4",
    "learning_rate={start: 0.002, end: 0}",
    "entropy={start: 0.02, end: 0}",
    "network={hidden: [128, 128, 128], activation: swish}",
)


def scripted(seen: Array) -> Array:
    """Share out the landmarks for the least way in all. Each agent then heads for its own, and brakes."""
    velocities, gaps, agents = seen[:, :2], seen[:, 4:10].reshape(AGENTS, AGENTS, 2), np.arange(AGENTS)
    distances = np.linalg.norm(gaps, axis=2)
    own = min(itertools.permutations(agents), key=lambda landmarks: distances[agents, landmarks].sum())
    misses = gaps[agents, own][:, None] - 0.2 * (velocities[:, None] + PUSHES)
    return np.linalg.norm(misses, axis=2).argmin(1)


def mean_return(team: Callable[[Array], Array]) -> float:
    env, total = simple_spread_v4.parallel_env(), 0.0
    for episode in range(EPISODES):
        seen, _ = env.reset(seed=1_000_000 + episode)
        while env.agents:
            actions = team(np.array([seen[name] for name in env.agents]))
            seen, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
            total += fmean(rewards.values())
    return total / EPISODES


def learned_return(seed: int) -> float:
    game = ["--env-fn=mpe2.simple_spread_v4:parallel_env", "--num-envs=32", f"--stop-timesteps={STEPS}"]
    with tempfile.TemporaryDirectory() as run:
        train([*game, *SETTINGS], seed, Path(run))
        policy = Policy.from_checkpoint(run)
    return mean_return(lambda seen: policy.compute_actions(seen)[0])


def measure() -> tuple[str, bool]:
    random = np.random.default_rng(0)
    low, high = mean_return(lambda seen: random.integers(len(PUSHES), size=AGENTS)), mean_return(scripted)
    returns = [learned_return(seed) for seed in SEEDS]
    share, each = (median(returns) - low) / (high - low), "; ".join(f"{value:.1f}" for value in returns)
    return (
        f"{share:.0%}: {median(returns):.1f} ({each}); random play {low:.1f}, the script {high:.1f}",
        share >= SHARE,
    )


TARGET = Target(
    "mpe2 simple_spread_v4",
    f"{SHARE:.0%} of the way from random play to a script, at {STEPS:,} steps",
    measure,
)
