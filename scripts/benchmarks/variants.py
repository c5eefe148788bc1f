"""Gymnasium's classic games in the versions that a studio's game goes through."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


@dataclass(frozen=True)
class Version:
    """`pose` and `speed` are the game's own numbers and `move` its own action. The rest mean nothing."""

    sensors: tuple[tuple[str, int], ...] = (("pose", 0), ("speed", 0), ("clock", 2))
    """Each with how many numbers of noise it has at its end."""
    emotes: int = 3
    """The choices of a branch that does nothing, if it has one."""
    horn: bool = False
    """A continuous action that does nothing."""
    more_moves: bool = False
    """A further choice in `move`, which repeats its last; where that is continuous, a further number."""


class Variant(gymnasium.Env[Any, Any]):
    def __init__(self, name: str, version: Version) -> None:
        self._game, self._version = gymnasium.make(name, disable_env_checker=True), version
        self._speeds = {"CartPole-v1": [1, 3], "Pendulum-v1": [2], "Acrobot-v1": [4, 5]}[name]
        self._poses = [i for i in range(self._game.observation_space.shape[0]) if i not in self._speeds]  # type: ignore[index]
        self.observation_space = Dict(
            [(key, Box(-np.inf, np.inf, part.shape)) for key, part in self.reset()[0].items()]
        )
        move = self._game.action_space
        if version.more_moves:
            move = Discrete(move.n + 1) if isinstance(move, Discrete) else Box(-2, 2, (2,))
        spare = [("emote", Discrete(version.emotes or 1))] * bool(version.emotes) + [
            ("horn", Box(-1, 1, (1,)))
        ] * version.horn
        self.action_space = Dict([("move", move), *spare])

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self._sense(self._game.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> Any:
        own = self._game.action_space
        move = min(action["move"], own.n - 1) if isinstance(own, Discrete) else action["move"][:1]
        numbers, *outcome = self._game.step(move)
        return self._sense(numbers), *outcome

    def _sense(self, numbers: Any) -> dict[str, Any]:
        own = {"pose": numbers[self._poses], "speed": numbers[self._speeds]}
        return {
            key: np.append(own.get(key, ()), self.np_random.standard_normal(noise)) if noise else own[key]
            for key, noise in self._version.sensors
        }


class Handicapped(gymnasium.Env[Any, Any]):
    """A game that lacks a sensor or an action with which it could be played better.

    Without the `gyro`, speeds are known only through noise, and with it they are also given exactly, at the
    vector's end. Without the `upgrade`, CartPole cannot rest, though each push costs half the step's reward;
    Pendulum lacks a second motor like its first; and Acrobot's motor turns only one way.
    """

    def __init__(self, name: str, gyro: bool, upgrade: bool) -> None:
        self._name, self._gyro, self._upgrade = name, gyro, upgrade
        self._game: Any = gymnasium.make(name, disable_env_checker=True)
        self._speeds, self._noise = {
            "CartPole-v1": ([1, 3], 3),
            "Pendulum-v1": ([2], 4),
            "Acrobot-v1": ([4, 5], 8),
        }[name]
        self.observation_space = Box(-np.inf, np.inf, self.reset()[0].shape)
        self.action_space = Box(-1, 1, (1 + upgrade,)) if name == "Pendulum-v1" else Discrete(2 + upgrade)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        return self._sense(self._game.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> Any:
        cost = 0.0
        if self._name == "CartPole-v1":
            rests = action == 2
            self._game.unwrapped.force_mag, cost, action = (0, 0, 0) if rests else (10, 0.5, action)
        elif self._name == "Pendulum-v1":
            action = action.sum(keepdims=True)
        else:
            action = (action + 1) % 3
        numbers, reward, *outcome = self._game.step(action)
        return self._sense(numbers), reward - cost, *outcome

    def _sense(self, numbers: Any) -> Any:
        speeds, blurred = numbers[self._speeds], numbers.copy()
        blurred[self._speeds] += self._noise * self.np_random.standard_normal(len(speeds))
        return np.append(blurred, speeds) if self._gyro else blurred
