"""Plays the example with the reference trainer, in its own environment: `godot_rl_user.py BUILD PORT`."""

import json
import sys

import numpy as np
from godot_rl.core.godot_env import GodotEnv

env = GodotEnv(sys.argv[1], port=int(sys.argv[2]), seed=3, framerate=60, action_repeat=4)
observations, _ = env.reset()
returns, steps, done = np.zeros(env.num_envs), 0, [False]
while not any(done):
    seen = np.array([observation["obs"] for observation in observations])
    thrust = np.clip(5 * seen[:, :2] - 2 * seen[:, 2:4] - [0, 1 / 3], -1, 1)
    heads = {"thrust": thrust, "brake": np.zeros(env.num_envs, int)}
    observations, rewards, done, _, _ = env.step([heads[name] for name in env.action_spaces[0]])
    returns, steps = returns + rewards, steps + 1
report = {
    "policies": env.agent_policy_names,
    "heads": sorted(env.action_spaces[0]),
    "steps": steps,
    "return": returns.mean(),
    "called": env.call("get_class"),
}
env.close()
print("Report:", json.dumps(report | {"exit": env.proc.wait()}))
