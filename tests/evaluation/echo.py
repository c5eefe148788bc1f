"""A game of one step, which pays the action that was chosen."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Echo(gymnasium.Env):
    observation_space, action_space = Box(-1, 1, (1,)), Discrete(5)

    def __init__(self, render_mode=None):
        if render_mode == "human":
            Path("window").touch(exist_ok=False)

    def reset(self, *, seed=None, options=None):
        return np.float32([0.5]), {}

    def step(self, action):
        return np.float32([0.5]), float(action), True, False, {}


class Lit(Echo):
    """Its picture, whose sides are odd, is as bright as its last action."""

    def reset(self, **options):
        self.light = 0
        return super().reset(**options)

    def step(self, action):
        self.light = 50 * action
        return super().step(action)

    def render(self):
        return np.full((33, 47, 3), self.light, np.uint8)
