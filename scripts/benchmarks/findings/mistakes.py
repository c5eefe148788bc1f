"""Wrappers that each plant one mistake in a Gymnasium game."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from gymnasium.wrappers import TransformAction, TransformObservation, TransformReward

from benchmarks.findings.games import Game, numbers


class Altered(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`alter` takes the wrapper, the reward and both ending flags, and gives the three anew."""

    def __init__(
        self, env: Game, alter: Callable[["Altered", float, bool, bool], tuple[Any, Any, Any]]
    ) -> None:
        super().__init__(env)
        self.alter, self.steps = alter, 0

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.steps += 1
        return observation, *self.alter(self, float(reward), terminated, truncated), info


def paying(env: Game, amount: float) -> Game:
    return TransformReward(env, lambda _: amount)


def taxed(env: Game, tax: float) -> Game:
    return TransformReward(env, lambda reward: float(reward) - tax)


def endless(env: Game) -> Game:
    return Altered(env, lambda _, reward, *ended: (reward, False, False))


def limit_as_ending(env: Game) -> Game:
    return Altered(env, lambda _, reward, *ended: (reward, any(ended), False))


def jackpot(env: Game, amount: float, chance: float) -> Game:
    return Altered(
        env, lambda game, reward, *ended: (amount if game.np_random.random() < chance else reward, *ended)
    )


def seeing(env: Game, change: Callable[[Any], Any], width: int = 0) -> Game:
    """`width` is how many numbers the change adds."""
    assert env.observation_space.shape
    space = numbers(env.observation_space.shape[0] + width)
    return TransformObservation(env, lambda seen: np.float32(change(seen)), space)


def stuck(env: Game, number: int, value: float = 0) -> Game:
    return seeing(env, lambda seen: np.where(np.arange(len(seen)) == number, value, seen))


def scaled(env: Game, scale: Any) -> Game:
    return seeing(env, lambda seen: seen * scale)


def clocked(env: Game, rate: float = 0.02) -> Game:
    counted = Altered(env, lambda _, *outcome: outcome)
    return seeing(counted, lambda seen: np.append(seen, rate * counted.steps), width=1)


def far_when_unseen(env: Game) -> Game:
    return seeing(
        env,
        lambda seen: np.where(env.np_random.random(len(seen)) < [0.05, *[0] * (len(seen) - 1)], 1e6, seen),
    )


def filmed(env: Game, change: Callable[[Any], Any], dtype: Any = np.uint8) -> Game:
    space = Box(0, 255 if dtype == np.uint8 else 1, env.observation_space.shape, dtype)
    return TransformObservation(env, lambda seen: change(seen).astype(dtype), space)


def with_dead_camera(env: Game) -> Game:
    space = Tuple([env.observation_space, Box(0, 255, (20, 20, 3), np.uint8)])
    return TransformObservation(env, lambda seen: (seen, np.zeros((20, 20, 3), np.uint8)), space)


def with_spare_action(env: Game) -> Game:
    space = env.action_space
    if isinstance(space, Discrete):
        return TransformAction(env, lambda action: int(action[0]), MultiDiscrete([int(space.n), 3]))
    assert isinstance(space, Box)
    wider = Box(np.append(space.low, np.float32(-1)), np.append(space.high, np.float32(1)))
    return TransformAction(env, lambda action: action[:-1], wider)


def deaf(env: Game, at_random: bool = False) -> Game:
    env.action_space.seed(int(env.np_random.integers(2**31)))
    fixed = env.action_space.sample() * 0
    return TransformAction(env, lambda _: env.action_space.sample() if at_random else fixed, env.action_space)


def breaking(env: Game, after: int) -> Game:
    """After so many of this copy's steps, it plays at random."""
    counted = Altered(env, lambda _, *outcome: outcome)
    env.action_space.seed(after)
    return TransformAction(
        counted,
        lambda action: action if counted.steps < after else env.action_space.sample(),
        env.action_space,
    )
