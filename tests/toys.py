"""Tiny games whose right answers are known."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

from sideline_client import Status, Tick

NUMBER = Box(-np.inf, np.inf, (1,))
QUICK = {"batch_size": 128, "minibatch_size": 64, "epochs": 4, "learning_rate": 0.003, "horizon": 1}


def first_tick(observations, **options):
    """A first row for each observation."""
    count = len(observations)
    return Tick(np.arange(count), np.full(count, Status.FIRST), np.zeros(count), observations, **options)


def play_signs(client, squad, random, episodes=16, **options):
    """One-step episodes that pay 1 for action 1 if the first number is positive, or for action 0 if not.

    Returns the mean reward.
    """
    observations = random.choice([-1.0, 1.0], (episodes, *squad.spaces.observation.shape))
    tick = first_tick(observations, **options)
    actions = client.step({squad: tick})[squad]
    tick.status = np.full(episodes, Status.TERMINATED)
    tick.rewards = (actions.reshape(episodes) > 0) == (observations[:, 0] > 0)
    client.step({squad: tick})
    return tick.rewards.mean()


class Signs(gymnasium.Env):
    """The same game, for --env-fn."""

    observation_space, action_space = NUMBER, Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice(np.float32([-1, 1]), 1)
        return self.sign, {}

    def step(self, action):
        return self.sign, float(action == (self.sign[0] > 0)), True, False, {}
