"""Copies of a Gymnasium environment, stepped in turn.

Gymnasium's own vector environment merges the copies' infos into arrays, which fails for most things that
an info can hold, and takes only its own spaces.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import Env
from gymnasium.vector import AutoresetMode, VectorEnv

from sideline_client.protocol.columns import as_flag, shown
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.gymnasium_spaces import as_space

_RESULTS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}


def results_of(method: str, results: Any) -> Sequence[Any]:
    """What an environment's `reset` or `step` returned. Those written for the old Gym return less."""
    names = _RESULTS[method]
    if not isinstance(results, tuple | list) or len(results) != len(names):
        raise SidelineError(
            f"The game's {method}() returned {shown(results)}, but expected ({', '.join(names)})."
        )
    return results


class Copies(VectorEnv[Any, Any, Any]):
    """Its rewards and infos are lists, of whatever each copy gave."""

    def __init__(self, envs: Sequence[Env[Any, Any]]) -> None:
        self.envs, self.num_envs = envs, len(envs)
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = envs[0].observation_space
        self.single_action_space = envs[0].action_space
        self._observation = as_space(self.single_observation_space)
        self._action = as_space(self.single_action_space, for_actions=True)
        if other := next((env for env in envs if env.action_space != self.single_action_space), None):
            raise SidelineError(
                f"One copy of the game has the action space {self.single_action_space}, and another has "
                f"{other.action_space}. They must be the same."
            )
        self._ended = [False] * len(envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        seeds = [None if seed is None else seed + number for number in range(self.num_envs)]
        results = [
            results_of("reset", env.reset(seed=own)) for env, own in zip(self.envs, seeds, strict=True)
        ]
        observations, infos = map(list, zip(*results, strict=True))
        self._ended = [False] * self.num_envs
        return self._observation.stack(observations), infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Any]:
        results: list[Sequence[Any]] = []
        for number, env in enumerate(self.envs):
            if self._ended[number]:
                observation, info = results_of("reset", env.reset())
                results.append((observation, 0.0, False, False, info))
            else:
                results.append(results_of("step", env.step(self._action.pick(actions, number))))
        observations, rewards, ends, cuts, infos = map(list, zip(*results, strict=True))
        terminated = np.array([as_flag(flag, "terminated") for flag in ends])
        truncated = np.array([as_flag(flag, "truncated") for flag in cuts])
        self._ended = (terminated | truncated).tolist()
        return self._observation.stack(observations), rewards, terminated, truncated, infos

    def close_extras(self, **_: Any) -> None:
        for env in self.envs:
            env.close()
