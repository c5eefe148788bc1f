"""Games for the benchmarks, as --env-fn takes them."""

import time
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class TwoCartPoles(ParallelEnv):  # type: ignore[misc]
    """One game with two agents, each with a pole and a behavior of its own. It ends when both have."""

    metadata: ClassVar[dict[str, Any]] = {"name": "two_cartpoles"}

    def __init__(self) -> None:
        self.possible_agents = ["left", "right"]
        self.agents: list[str] = []
        self._poles = {name: gymnasium.make("CartPole-v1") for name in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self._poles[agent].observation_space

    def action_space(self, agent: str) -> Any:
        return self._poles[agent].action_space

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.agents = list(self.possible_agents)
        seeds = [None, None] if seed is None else [2 * seed, 2 * seed + 1]
        results = [self._poles[name].reset(seed=own) for name, own in zip(self.agents, seeds, strict=True)]
        return tuple(dict(zip(self.agents, column, strict=True)) for column in zip(*results, strict=True))

    def step(self, actions: dict[str, Any]) -> Any:
        results = [self._poles[name].step(action) for name, action in actions.items()]
        columns = tuple(dict(zip(actions, column, strict=True)) for column in zip(*results, strict=True))
        self.agents = [name for name in self.agents if not (columns[2][name] or columns[3][name])]
        return columns


class Waiting(gymnasium.Wrapper[Any, Any, Any, Any]):
    """CartPole, which waits 5 ms at each step as if for a simulator."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action: Any) -> Any:
        time.sleep(0.005)
        return super().step(action)


class Catch(gymnasium.Env[Any, Any]):
    """A ball falls through a picture of 84 by 84. Catching it with the paddle pays 1."""

    CELLS, PIXELS = 12, 7
    observation_space, action_space = Box(0, 255, (84, 84, 3), np.uint8), Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._depth = 0
        self._ball, self._paddle = map(int, self.np_random.integers(self.CELLS, size=2))
        return self._picture(), {}

    def step(self, action: Any) -> Any:
        self._depth += 1
        self._paddle = min(max(self._paddle + int(action) - 1, 0), self.CELLS - 1)
        has_landed = self._depth == self.CELLS - 1
        return self._picture(), float(has_landed and self._ball == self._paddle), has_landed, False, {}

    def _picture(self) -> Any:
        picture = np.zeros((self.CELLS, self.PIXELS, self.CELLS, self.PIXELS, 3), np.uint8)
        picture[self._depth, :, self._ball, :, 0] = picture[-1, :, self._paddle, :, 1] = 255
        return picture.reshape(84, 84, 3)
