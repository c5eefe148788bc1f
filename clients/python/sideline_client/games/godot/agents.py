"""A Godot game's agents as squads: its messages go in, and an action for every agent comes out."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sideline_client.acting.squad import Tick
from sideline_client.client import Client
from sideline_client.games.godot.port import FRAME_BYTES, Message
from sideline_client.games.godot.spaces import action_space, count, find_sensors, read_column, unwrap
from sideline_client.games.options import ImageOrder
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED
from sideline_client.protocol.spaces import Array, Space

DEFAULT_POLICY_NAME = "shared_policy"  # the plugin's own, so that its old and new builds train together
MOST_AGENTS = 1_000_000
LARGEST = float(np.finfo(np.float32).max)

Action = dict[str, Any]


class Agents:
    """They are positions in a list, and all act at every step. Making this declares them to the server."""

    def __init__(self, client: Client, info: Message, image_order: ImageOrder) -> None:
        if not info.get("n_agents"):
            raise SidelineError("The game has 0 agents for training. Is an AIController in the group AGENT?")
        self._client, self._count = client, count("n_agents", info["n_agents"], MOST_AGENTS)
        info = {"agent_policy_names": [None] * self._count} | info
        spaces = list(zip(self._spaces(info, "observation"), self._spaces(info, "action"), strict=True))
        members: dict[str, list[int]] = {}
        for agent, given in enumerate(self._list(info, "agent_policy_names")):
            name = DEFAULT_POLICY_NAME if given is None else str(given)
            members.setdefault(name, []).append(agent)
            if spaces[agent] != spaces[first := members[name][0]]:
                raise SidelineError(
                    f"Agents {first} and {agent} share the policy name {name!r}, but not their spaces: "
                    f"{spaces[first]} and {spaces[agent]}. Give each kind its own policy_name."
                )
        self.behaviors = [
            Behavior(client, name, agents, *spaces[agents[0]], image_order)
            for name, agents in members.items()
        ]

    def start(self, reset: Message) -> list[Action]:
        nothing = np.zeros(self._count)
        return self._decide(reset, nothing, ended=nothing != 0, starting=nothing == 0)

    def step(self, step: Message) -> list[Action]:
        rewards, done = self._numbers(step, "reward").astype(np.float32), self._numbers(step, "done") != 0
        return self._decide(step, rewards, ended=done, starting=done)

    def _decide(self, message: Message, rewards: Array, ended: Array, starting: Array) -> list[Action]:
        observations = self._list(message, "obs")
        ticks = {each.squad: each.tick(observations, rewards, ended, starting) for each in self.behaviors}
        batches, actions = self._client.step(ticks), {}
        for behavior in self.behaviors:
            heads = batches[behavior.squad]
            for agent, *values in zip(behavior.agents, *(v.tolist() for v in heads.values()), strict=True):
                actions[agent] = dict(zip(heads, values, strict=True))
        return [actions[agent] for agent in range(self._count)]

    def _spaces(self, info: Message, role: str) -> list[Any]:
        shared = info.get(f"{role}_space")  # older plugins send one for all
        return [shared] * self._count if isinstance(shared, dict) else self._list(info, f"{role}_space")

    def _numbers(self, message: Message, key: str) -> Array:
        column = np.empty(self._count)
        for agent, value in enumerate(self._list(message, key)):
            number = unwrap(value)
            if not isinstance(number, int | float) or not abs(number) <= LARGEST:
                raise SidelineError(
                    f"Agent {agent} has {json.dumps(value):.80} as its {key!r}, but expected a finite number."
                )
            column[agent] = number
        return column

    def _list(self, message: Message, key: str) -> list[Any]:
        values = message.get(key)
        if not isinstance(values, list) or len(values) != self._count:
            found = f"{len(values)} entries" if isinstance(values, list) else f"{values!r:.80}"
            raise SidelineError(
                f"The game sent {found} as {key!r}, but expected one for each of its {self._count} agents."
            )
        return values


class Behavior:
    """The agents that have one policy name."""

    def __init__(
        self, client: Client, name: str, agents: list[int], sees: Any, does: Any, image_order: ImageOrder
    ) -> None:
        self.name, self.agents = name, agents
        with self._named_errors():
            self.sensors, actions = find_sensors(sees, image_order), action_space(does)
            observations = Space("dict", parts=tuple(sensor.space for sensor in self.sensors))
            # No number takes under two bytes of text. Entities count as padded, which is how they are kept.
            if (seen := len(agents) * observations.width) * 2 > FRAME_BYTES:
                raise SidelineError(
                    f"Its agents see {seen:,} numbers at each step, which a frame of {FRAME_BYTES:,} bytes "
                    "cannot hold. Use fewer agents or smaller observations in each copy."
                )
        # Cameras are read first, since a script that fails at one gives no observation at all.
        self.sensors.sort(key=lambda sensor: not sensor.space.is_image)
        self.squad = client.declare(observations, actions, name, engine="godot")

    def tick(self, observations: list[Any], rewards: Array, ended: Array, starting: Array) -> Tick:
        """A game resets itself, so what comes with `done` may already be the next episode's first sight.

        Every ending is therefore terminal. A truncation would bootstrap from that sight, and one with no
        observation would lose the last step, which is the one that wins or loses.
        """
        endings = np.flatnonzero(ended[self.agents])
        rows = np.concatenate([endings, np.arange(len(self.agents))])
        status = np.where(starting[self.agents], FIRST, RUNNING)[rows]
        status[: len(endings)] = TERMINATED
        with self._named_errors():
            seen = {
                each.space.name: read_column(each, observations, self.agents)[rows] for each in self.sensors
            }
        agents = np.take(self.agents, rows)
        return Tick(agents, status, rewards[agents], seen)

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except SidelineError as error:
            raise SidelineError(f"Behavior {self.name!r}: {error}") from None
