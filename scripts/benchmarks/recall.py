"""A game that only memory can win."""

from collections import deque
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class RepeatTheSign(gymnasium.Env[Any, Any]):
    """Pays 1 for naming the sign that was shown two steps ago, and -1 for the other, for 100 steps.

    The first two steps have nothing to repeat and pay nothing, so the best return is 98.
    """

    DELAY, STEPS = 2, 100

    def __init__(self) -> None:
        self.observation_space, self.action_space = Box(-1, 1, (1,)), Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._shown: deque[int] = deque(maxlen=self.DELAY + 1)
        self._steps = 0
        return self._show(), {}

    def step(self, action: Any) -> Any:
        self._steps += 1
        reward = 0 if self._steps <= self.DELAY else 1 if action == self._shown[0] else -1
        return self._show(), reward, self._steps == self.STEPS, False, {}

    def _show(self) -> Any:
        self._shown.append(int(self.np_random.integers(2)))
        return np.array([2 * self._shown[-1] - 1], np.float32)
