"""An episode at a time, with RLlib's method names."""

from __future__ import annotations

import itertools
import math
import secrets
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sideline_client.acting.masks import stack_masks
from sideline_client.acting.squad import Squad, Tick
from sideline_client.client import Client, InferenceMode
from sideline_client.protocol.columns import as_flag, as_number, shown
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED, TRUNCATED_UNSEEN
from sideline_client.protocol.spaces import Space
from sideline_client.transport.channel import DEFAULT_ADDRESS

_SOLE = object()  # the name of the agent in an episode that has no dicts keyed by agent


@dataclass
class _Agent:
    number: int
    squad: Squad
    status: int = FIRST
    reward: float = 0.0
    observation: Any = None


@dataclass
class _Episode:
    training: bool
    explore: bool
    group: int  # a squad's agents in one episode play together
    agents: dict[Hashable, _Agent] = field(default_factory=dict)


class _Row(NamedTuple):
    name: Hashable
    agent: _Agent
    status: int
    observation: Any


class PolicyClient:
    """Any number of episodes may be open at once, and on several threads.

    Observations, actions, rewards and masks are those of one agent, or dicts keyed by agent. `behavior` and
    `team` may be functions of an agent's key. Each space may be a plain dict keyed by behavior; an agent's
    key is then its behavior, unless `behavior` says otherwise. Other keywords go to `Client`.
    """

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        inference_mode: InferenceMode = "local",
        *,
        observation_space: Any,
        action_space: Any,
        behavior: str | Callable[[Any], str] | None = None,
        team: int | Callable[[Any], int] = 0,
        **options: Any,
    ) -> None:
        self._spaces = [_as_spaces(observation_space, False), action_space]
        _as_spaces(action_space, True)  # a fault shows at once, but `Client` needs the game's own types
        by_behavior = any(isinstance(space, dict) for space in self._spaces)
        self._behavior = behavior or (str if by_behavior else "default")
        self._team = team
        self._episodes: dict[Hashable, _Episode] = {}
        self._numbers, self._groups = itertools.count(), itertools.count()
        self._squads: dict[tuple[str, int], Squad] = {}
        self._lock = threading.Lock()
        self._client = Client(address, inference_mode, **options)

    def start_episode(
        self, episode_id: Hashable | None = None, training_enabled: bool = True, *, explore: bool = False
    ) -> Any:
        """Returns the episode's id. An episode that is not for training is greedy unless `explore` is set."""
        episode_id = secrets.token_hex(16) if episode_id is None else episode_id
        purpose = as_flag(training_enabled, "training_enabled"), as_flag(explore, "explore")
        with self._lock:
            if episode_id in self._episodes:
                raise SidelineError(f"The episode {episode_id!r} has already started.")
            group = 1 + next(self._groups) % (2**31 - 1)
            self._episodes[episode_id] = _Episode(*purpose, group)
        return episode_id

    def get_action(self, episode_id: Hashable, observation: Any, *, mask: Any = None) -> Any:
        """The action of each agent that is in `observation`. In a mask, True allows a choice."""
        with self._lock:
            return self._decide(self._episode(episode_id), observation, mask, None)

    def log_action(self, episode_id: Hashable, observation: Any, action: Any, *, mask: Any = None) -> None:
        """Record an action that a person or a script chose."""
        with self._lock:
            self._decide(self._episode(episode_id), observation, mask, action)

    def log_returns(
        self,
        episode_id: Hashable,
        reward: float | Mapping[Any, float],
        info: Any = None,
        multiagent_done_dict: Mapping[Any, bool] | None = None,
    ) -> None:
        """Add to the reward for each agent's last action, and end the agents that are done.

        One number goes to all of the episode's agents. `info` is ignored.
        """
        with self._lock:
            episode = self._episode(episode_id)
            given = reward if isinstance(reward, Mapping) else dict.fromkeys(episode.agents, reward)
            rewards = {name: _reward(episode_id, value) for name, value in given.items()}
            endings = _endings(episode, multiagent_done_dict) if multiagent_done_dict else []
            for name, value in rewards.items():
                if name in episode.agents:  # before an agent's first action, there is nothing to reward
                    episode.agents[name].reward += value
            if multiagent_done_dict:
                self._send(episode, endings)

    def end_episode(
        self, episode_id: Hashable, observation: Any = None, truncated: bool = False, *, mask: Any = None
    ) -> None:
        """`truncated` means stopped by a time limit. Give the final observation and mask then, if you can."""
        with self._lock:
            episode = self._episode(episode_id)
            final, masks = _final(episode, observation, "observation"), _final(episode, mask, "mask")
            rows, truncated = [], as_flag(truncated, "truncated")
            for name, agent in episode.agents.items():
                seen = final.get(name)
                status = TERMINATED if not truncated else TRUNCATED_UNSEEN if seen is None else TRUNCATED
                rows.append(_Row(name, agent, status, agent.observation if seen is None else seen))
            self._send(episode, rows, masks or None)
            del self._episodes[episode_id]

    @property
    def parameters(self) -> Mapping[str, float]:
        """As `Client.parameters`."""
        return self._client.parameters

    def close(self) -> None:
        """Send what is left, and leave. Episodes that are still open are cut, not counted as finished."""
        self._client.close()

    def __enter__(self) -> PolicyClient:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _episode(self, episode_id: Hashable) -> _Episode:
        if episode_id not in self._episodes:
            raise SidelineError(f"The episode {episode_id!r} has not started, or has ended.")
        return self._episodes[episode_id]

    def _decide(self, episode: _Episode, observation: Any, mask: Any, action: Any) -> Any:
        if not self._is_keyed_by_agent(observation):
            masks = None if mask is None else {_SOLE: mask}
            actions = None if action is None else {_SOLE: action}
            return self._send(episode, [self._row(episode, _SOLE, observation)], masks, actions)[_SOLE]
        rows = [self._row(episode, name, seen) for name, seen in observation.items()]
        keyed = None if mask is None else _by_agent(mask, "mask")
        return self._send(episode, rows, keyed, None if action is None else _by_agent(action, "action"))

    def _is_keyed_by_agent(self, observation: Any) -> bool:
        if not isinstance(observation, Mapping):
            return False
        space = self._spaces[0]
        return (
            isinstance(space, dict)
            or space.kind != "dict"
            or not any(p.name in observation for p in space.parts)
        )

    def _row(self, episode: _Episode, name: Hashable, observation: Any) -> _Row:
        agent = episode.agents.get(name) or _Agent(next(self._numbers), self._squad(name))
        return _Row(name, agent, agent.status, observation)

    def _squad(self, name: Hashable) -> Squad:
        key = "default" if name is _SOLE else name
        behavior = self._behavior(key) if callable(self._behavior) else self._behavior
        team = self._team(key) if callable(self._team) else self._team
        if (behavior, team) not in self._squads:
            spaces = [space.get(behavior) if isinstance(space, dict) else space for space in self._spaces]
            if None in spaces:
                raise SidelineError(
                    f"Agent {key!r} has the behavior {behavior!r}, which was given no spaces."
                )
            self._squads[behavior, team] = self._client.declare(spaces[0], spaces[1], behavior, team)
        return self._squads[behavior, team]

    def _send(
        self, episode: _Episode, rows: list[_Row], masks: Any = None, actions: Any = None
    ) -> dict[Any, Any]:
        """The episode changes only once the rows are accepted, so a call that raises can be made again."""
        by_squad: dict[Squad, list[_Row]] = {}
        for row in rows:
            by_squad.setdefault(row.agent.squad, []).append(row)
        answers = self._client.step(
            {s: _tick(s, episode, own, masks, actions) for s, own in by_squad.items()}
        )
        chosen = {}
        for squad, own in by_squad.items():
            for index, (name, agent, status, observation) in enumerate(own):
                if status > FIRST:
                    del episode.agents[name]
                else:
                    agent.status, agent.reward, agent.observation = RUNNING, 0.0, observation
                    episode.agents[name] = agent
                    chosen[name] = squad.spaces.action.pick(answers[squad], index)
        return chosen


def _endings(episode: _Episode, flags: Any) -> list[_Row]:
    flags = _by_agent(flags, "multiagent_done_dict")
    done = [(name, agent) for name, agent in episode.agents.items() if as_flag(flags.get(name), "done")]
    return [_Row(name, agent, TERMINATED, agent.observation) for name, agent in done]


def _final(episode: _Episode, value: Any, name: str) -> Mapping[Any, Any]:
    if value is None or not episode.agents:
        return {}
    return {_SOLE: value} if _SOLE in episode.agents else _by_agent(value, name)


def _reward(episode_id: Hashable, value: Any) -> float:
    try:
        if math.isfinite(reward := as_number(value, "the reward")):
            return reward
    except SidelineError:
        pass
    raise SidelineError(
        f"The episode {episode_id!r} got the reward {shown(value)}, which is not a finite number."
    )


def _by_agent(value: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise SidelineError(f"Expected `{name}` as a dict keyed by agent, but got {shown(value)}.")
    return value


def _as_spaces(given: Any, for_actions: bool) -> Space | dict[str, Space]:
    if isinstance(given, dict):
        return {behavior: as_space(space, for_actions) for behavior, space in given.items()}
    return as_space(given, for_actions)


def _tick(squad: Squad, episode: _Episode, rows: list[_Row], masks: Any, actions: Any) -> Tick:
    names, agents, status, observations = zip(*rows, strict=True)
    tick = Tick(
        [agent.number for agent in agents],
        status,
        [agent.reward for agent in agents],
        squad.spaces.observation.stack(observations),
        training=episode.training,
        explore=episode.explore,
        groups=None if names[0] is _SOLE else [episode.group] * len(rows),
    )
    if masks is not None:
        tick.masks = stack_masks([masks.get(name) for name in names], sum(squad.spaces.branches))
    if actions is not None:
        if missing := [name for name in names if name not in actions]:
            raise SidelineError(f"These agents have an observation but no action: {missing}.")
        tick.actions = squad.spaces.action.stack([actions[name] for name in names])
    return tick
