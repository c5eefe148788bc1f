"""Stable-Baselines3's SAC, DQN or CrossQ with rl-zoo's settings. Prints its greedy learning curve.

Takes: GAME ALGORITHM SEED STEPS STEPS_BETWEEN_POINTS EPISODES. It stops at the game's goal.
"""

import json
import sys
import time
from typing import Any

import torch
from sb3_contrib import CrossQ
from stable_baselines3 import DQN, SAC

from benchmarks.frugal.games import GAMES

GAME, ALGORITHM = GAMES[sys.argv[1]], sys.argv[2]
SEED, STEPS, INTERVAL, EPISODES = map(int, sys.argv[3:])


def layers(sizes: Any) -> dict[str, Any]:
    return {"policy_kwargs": {"net_arch": sizes}}


_MUJOCO = ("InvertedDoublePendulum-v5", "HalfCheetah-v5", "Reacher-v5", "Hopper-v5")
_LANDER_DQN = layers([256, 256]) | {
    "learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0,
    "target_update_interval": 250, "train_freq": 4, "gradient_steps": -1,
    "exploration_fraction": 0.12, "exploration_final_eps": 0.1,
}  # fmt: skip
_CARTPOLE_DQN = layers([256, 256]) | {
    "learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000,
    "target_update_interval": 10, "train_freq": 256, "gradient_steps": 128,
    "exploration_fraction": 0.16, "exploration_final_eps": 0.04,
}  # fmt: skip
_LANDER_SAC = layers([400, 300]) | {
    "learning_rate": lambda remaining: 7.3e-4 * remaining, "tau": 0.01, "learning_starts": 10_000,
}  # fmt: skip
_MUJOCO_CROSSQ = layers({"pi": [256, 256], "qf": [2048, 2048]}) | {"learning_starts": 5000}
# The length of the zoo's run, which its schedules follow, and its settings. Other games get the library's.
ZOO: dict[tuple[str, str], tuple[int, dict[str, Any]]] = {
    ("dqn", "CartPole-v1"): (50_000, _CARTPOLE_DQN),
    ("dqn", "LunarLander-v3"): (100_000, _LANDER_DQN),
    ("dqn", "Acrobot-v1"): (100_000, _LANDER_DQN),
    ("sac", "Pendulum-v1"): (20_000, {"learning_rate": 1e-3}),
    ("sac", "LunarLanderContinuous-v3"): (500_000, _LANDER_SAC),
    **{("sac", game): (1_000_000, {"learning_starts": 10_000}) for game in _MUJOCO},
    ("crossq", "Pendulum-v1"): (20_000, layers([256, 256]) | {"policy_delay": 2}),
    ("crossq", "LunarLanderContinuous-v3"): (200_000, {"learning_starts": 10_000}),
    **{("crossq", game): (5_000_000, _MUJOCO_CROSSQ) for game in _MUJOCO},
}

torch.set_num_threads(1)
length, settings = ZOO.get((ALGORITHM, GAME.id), (STEPS, {}))
kind = {"sac": SAC, "dqn": DQN, "crossq": CrossQ}[ALGORITHM]
model = kind("MlpPolicy", GAME.make(), seed=SEED, device="cpu", **settings)
points: list[tuple[int, float, float]] = []
began = time.monotonic()


def goes_on(*_: Any) -> bool:
    global began
    if model.num_timesteps % INTERVAL:
        return True
    seconds = time.monotonic() - began
    score = GAME.score(lambda observations: model.predict(observations, deterministic=True)[0], EPISODES)
    points.append((model.num_timesteps, seconds, score))
    began = time.monotonic() - seconds
    return bool(model.num_timesteps < STEPS and score < GAME.goal)


model.learn(length, callback=goes_on)
print(json.dumps(points))
