"""Stable-Baselines3 with rl-zoo's settings, until its last 100 episodes of CartPole average 450.

Takes a seed. Prints the steps taken, and whether that return was reached.
"""

import json
import sys
from statistics import fmean

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

SEED = int(sys.argv[1])
model = PPO(
    "MlpPolicy",
    make_vec_env("CartPole-v1", n_envs=8, seed=SEED),
    n_steps=32,
    batch_size=256,
    n_epochs=20,
    gamma=0.98,
    gae_lambda=0.8,
    learning_rate=lambda remaining: 1e-3 * remaining,
    clip_range=lambda remaining: 0.2 * remaining,
    seed=SEED,
    device="cpu",
)


def is_solved() -> bool:
    episodes = model.ep_info_buffer
    return len(episodes) == 100 and fmean(episode["r"] for episode in episodes) >= 450


model.learn(100_000, callback=lambda scope, _: not (scope["dones"].any() and is_solved()))
print(json.dumps({"steps": model.num_timesteps, "reached": is_solved()}))
