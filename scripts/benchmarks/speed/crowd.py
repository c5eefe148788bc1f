"""A game that costs next to nothing, so that all that is measured is Sideline."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from sideline_client import Client, Status, Tick
from sideline_client.acting.squad import to_rows
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import Codec

SIZE, CHOICES = 8, 4
VECTOR = Box(-10, 10, (SIZE,))
IMAGE = Box(0, 255, (84, 84, 3), np.uint8)
EPISODE_TICKS = 100


class Crowd:
    """Agents that all decide at every tick. Making one plays its first tick."""

    def __init__(self, client: Client, agents: int, space: Box = VECTOR, behavior: str = "default") -> None:
        self.agents = agents
        self._client, self._squad = client, client.declare(space, Discrete(CHOICES), behavior)
        random = np.random.default_rng(0)

        def tick(*statuses: Status) -> Tick:
            status: Any = np.repeat(np.array(statuses, np.uint8), agents)
            seen = random.uniform(space.low, space.high, (len(status), *space.shape)).astype(space.dtype)
            return Tick(np.tile(np.arange(agents), len(statuses)), status, random.random(len(status)), seen)

        self._running, self._restart = tick(Status.RUNNING), tick(Status.TERMINATED, Status.FIRST)
        self._age = 0
        client.step({self._squad: tick(Status.FIRST)})

    def step(self) -> None:
        self._age += 1
        self._client.step({self._squad: self._running if self._age % EPISODE_TICKS else self._restart})

    def message(self) -> bytes:
        """What a remote client sends at most ticks."""
        message, codec = pb.GameMessage(), Codec(self._squad.spaces)
        codec.encode(to_rows(self._running, codec, 1), message.tick.blocks.add(sequence=1))
        return message.SerializeToString()
