"""A game that takes memory: CartPole, showing where the cart and the pole are but not how they move."""

from typing import Any

import gymnasium
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformObservation

NAME = "CartPoleNoVelocity-v1"
_POSITIONS = [0, 2]


def without_velocities(**options: Any) -> gymnasium.Env[Any, Any]:
    env = gymnasium.make("CartPole-v1", disable_env_checker=True, **options)
    whole = env.observation_space
    assert isinstance(whole, Box)
    space = Box(whole.low[_POSITIONS], whole.high[_POSITIONS])
    return TransformObservation(env, lambda observation: observation[_POSITIONS], space)
