"""Games for the benchmarks, as --env-fn takes them."""

from typing import Any, ClassVar

import gymnasium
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
