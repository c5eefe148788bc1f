"""Stable-Baselines3 choosing greedy CartPole actions, one at a time, for SECONDS. Prints calls a second."""

import json
import sys
import time

import numpy as np
from stable_baselines3 import PPO

model, observation = PPO("MlpPolicy", "CartPole-v1", device="cpu"), np.zeros(4, np.float32)
model.predict(observation, deterministic=True)
began, calls = time.perf_counter(), 0
while (elapsed := time.perf_counter() - began) < float(sys.argv[1]):
    model.predict(observation, deterministic=True)
    calls += 1
print(json.dumps({"rate": calls / elapsed}))
