"""A game like Unity's 3DBall: each agent tilts a platform to keep a ball on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SECONDS = 0.02  # a physics step
DECISION_PERIOD = 5
MAX_STEPS = 5000
GRAVITY = 9.81
TURN = np.radians(2)
MAX_TILT = 2 * np.arcsin(0.25)
ROLL = np.array([-1.0, 1.0]) * 5 / 7 * GRAVITY  # along x for a tilt about z, and along z for one about x

# The values that Unity trains the real game with, as a trainer file.
_PPO = {
    "batch_size": 64,
    "buffer_size": 12_000,
    "learning_rate": 3e-4,
    "beta": 1e-3,
    "lambd": 0.99,
}
_TRAINER = {"trainer_type": "ppo", "hyperparameters": _PPO, "network_settings": {"normalize": True}}
TRAINER_FILE = {"behaviors": {"3DBall": _TRAINER | {"time_horizon": 1000, "summary_freq": 12_000}}}


class Balls:
    """Many platforms at once. A perfect episode earns 100."""

    def __init__(self, agents: int, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self.tilt = np.zeros((agents, 2))  # about z, then about x
        self.position = np.zeros((agents, 3))
        self.velocity = np.zeros((agents, 3))
        self.actions = np.zeros((agents, 2))
        self.steps = np.zeros(agents, int)
        self.restart(np.arange(agents))

    def restart(self, agents: Array) -> None:
        self.tilt[agents] = np.radians(self._rng.uniform(-10, 10, (len(agents), 2)))
        self.position[agents, ::2] = self._rng.uniform(-1.5, 1.5, (len(agents), 2))
        self.position[agents, 1] = 4
        self.velocity[agents] = self.actions[agents] = self.steps[agents] = 0

    def observe(self) -> Array:
        return np.hstack([np.sin(self.tilt / 2), self.position, self.velocity], dtype=np.float32)

    def step(self) -> tuple[Array, Array]:
        """One physics step, which repeats `actions`. Returns who has dropped the ball, and who is cut off."""
        self.tilt = (self.tilt + TURN * self.actions.clip(-1, 1)).clip(-MAX_TILT, MAX_TILT)
        falling = self.position[:, 1] > 3
        self.velocity[:, ::2] += SECONDS * ROLL * np.sin(self.tilt) * ~falling[:, None]
        self.velocity[:, 1] = (self.velocity[:, 1] - SECONDS * GRAVITY) * falling
        self.position += SECONDS * self.velocity
        self.position[:, 1] = np.maximum(self.position[:, 1], 3)
        self.steps += 1
        dropped = np.abs(self.position[:, ::2]).max(axis=1) > 2.5
        return dropped, ~dropped & (self.steps >= MAX_STEPS)


def mean_return(act: Callable[[Array], Array], episodes: int = 24, seed: int = 0) -> float:
    """Play without a trainer. `act` turns float32 [episodes, 8] into [episodes, 2]."""
    balls = Balls(episodes, seed)
    returns, playing = np.zeros(episodes), np.ones(episodes, bool)
    while playing.any():
        balls.actions[:] = act(balls.observe())
        lost = np.zeros(episodes, bool)
        for _ in range(DECISION_PERIOD):
            dropped, cut_off = balls.step()
            lost |= dropped
        returns += np.where(lost, -1, 0.1) * playing
        playing &= ~lost & ~cut_off
    return float(returns.mean())
