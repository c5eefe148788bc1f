"""The games, each with a greedy return to reach within so many steps of one copy."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[3]))
from tests.games.unity.standin.ball import DECISION_PERIOD, Array, Balls, mean_return

Act = Callable[[Array], Array]
"""From a batch of observations to greedy actions."""


class OneBall(gymnasium.Env[Any, Any]):
    """One platform of the stand-in 3DBall, for any trainer."""

    def __init__(self, seconds_a_step: float = 0.0) -> None:
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (8,))
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))
        self._seconds_a_step, self._due = seconds_a_step, 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self._balls = Balls(1, int(self.np_random.integers(1 << 30)))
        return self._balls.observe()[0], {}

    def step(self, action: Any) -> Any:
        if (early := self._due - time.monotonic()) > 0:
            time.sleep(early)
        self._due = time.monotonic() + self._seconds_a_step
        self._balls.actions[0] = action
        for _ in range(DECISION_PERIOD):
            dropped, cut_off = (bool(flags[0]) for flags in self._balls.step())
            if dropped or cut_off:
                break
        return self._balls.observe()[0], -1.0 if dropped else 0.1, dropped, cut_off, {}


gymnasium.register("OneBall-v0", f"{__name__}:OneBall")
gymnasium.register("SlowBall-v0", f"{__name__}:OneBall", kwargs={"seconds_a_step": 0.01})


@dataclass(frozen=True)
class Game:
    id: str
    goal: float
    steps: int

    def make(self) -> gymnasium.Env[Any, Any]:
        return gymnasium.make(self.id)

    def score(self, act: Act, episodes: int) -> float:
        """The mean return of episodes that no training has seen, played abreast."""
        if "Ball" in self.id:
            return mean_return(act, episodes, seed=1 << 30)
        envs = [self.make() for _ in range(episodes)]
        seen = {env: env.reset(seed=1_000_000 + number)[0] for number, env in enumerate(envs)}
        total = 0.0
        while seen:
            for env, action in zip(list(seen), act(np.array(list(seen.values()))), strict=True):
                seen[env], reward, terminated, truncated, _ = env.step(action)
                total += float(reward)
                if terminated or truncated:
                    del seen[env]
        return total / episodes


TUNED = [
    Game("OneBall-v0", 90, 3000),
    Game("InvertedDoublePendulum-v5", 8000, 8000),
    Game("LunarLanderContinuous-v3", 150, 20_000),
    Game("LunarLander-v3", 200, 30_000),
    Game("HalfCheetah-v5", 4000, 40_000),
]
# No default may be chosen by these.
UNTUNED = [
    Game("Pendulum-v1", -200, 4000),
    Game("CartPole-v1", 450, 6000),
    Game("Acrobot-v1", -100, 8000),
    Game("Reacher-v5", -6, 8000),
    Game("Hopper-v5", 1000, 30_000),
]
SLOW = Game("SlowBall-v0", 90, 3000)
GAMES = {game.id: game for game in [*TUNED, *UNTUNED, SLOW]}
