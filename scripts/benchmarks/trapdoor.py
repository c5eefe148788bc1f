"""A game that a group can win only if one of its members leaves it."""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

MEMBERS, GATE, TIME_LIMIT = 3, 8, 20
WIN = (MEMBERS - 1) / MEMBERS  # the members' mean return


class Trapdoor(ParallelEnv):  # type: ignore[misc]
    """Three agents walk a corridor from cell 0 to cell 8. Each sees its cell, its number and who has gone.

    Whoever reaches cell 0 falls, which ends its episode and opens the gate in cell 8. When the other two
    stand at the open gate, they each earn 1. So the one who falls is never paid, and two falls lose the game.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "trapdoor"}
    _spaces = Box(0, GATE, (MEMBERS + 2,)), Discrete(3)

    def __init__(self) -> None:
        self.possible_agents = [f"walker_{number}" for number in range(MEMBERS)]
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> Any:
        return self._spaces[0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[1]

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        self.agents, self._steps = list(self.possible_agents), 0
        self._cells = dict(zip(self.agents, self._random.integers(3, 6, MEMBERS).tolist(), strict=True))
        return self._seen(self.agents), {name: {} for name in self.agents}

    def step(self, actions: dict[str, Any]) -> Any:
        self._steps += 1
        for name, action in actions.items():
            self._cells[name] = min(self._cells[name] + int(action) - 1, GATE)
        self.agents = [name for name in self.agents if self._cells[name] > 0]
        won = [self._cells[name] for name in self.agents] == [GATE] * (MEMBERS - 1)
        rewards = {name: float(won and name in self.agents) for name in actions}
        ended = {name: won or name not in self.agents or len(self.agents) < MEMBERS - 1 for name in actions}
        late = {name: self._steps == TIME_LIMIT and not ended[name] for name in actions}
        seen = self._seen(list(actions))
        self.agents = [name for name in self.agents if not (ended[name] or late[name])]
        return seen, rewards, ended, late, {name: {} for name in actions}

    def _seen(self, names: list[str]) -> dict[str, Any]:
        gone = MEMBERS - len(self.agents)
        return {
            name: np.array(
                [self._cells[name], gone, *(name == own for own in self.possible_agents)], np.float32
            )
            for name in names
        }
