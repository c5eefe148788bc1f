"""Playing PettingZoo's environments, parallel and turn-based."""

import copy
import itertools
import re
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from sideline_client.client import Client
from sideline_client.games.masks import find_mask
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED
from sideline_client.protocol.spaces import Array
from sideline_client.squad import Squad, Tick


class _Row(NamedTuple):
    name: Any
    status: int
    reward: float
    observation: Any
    mask: Array | None


# One copy of a game: it yields a tick's rows, and is sent their actions by agent.
_Copy = Generator[list[_Row], dict[Any, Any], NoReturn]


def play_pettingzoo(client: Client, envs: Sequence[Any], seed: int | None) -> NoReturn:
    turn_based = hasattr(envs[0], "agent_iter")
    roster = _Roster(client, envs[0], turn_based)
    seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
    copies = [(_turns if turn_based else _rounds)(env, next(seeds)) for env in envs]
    waiting = list(map(next, copies))
    while True:
        by_squad: dict[Squad, list[tuple[int, _Row]]] = {}
        for copy_number, rows in enumerate(waiting):
            for row in rows:
                by_squad.setdefault(roster.squad(row.name), []).append((copy_number, row))
        answers = client.step({squad: roster.tick(squad, rows) for squad, rows in by_squad.items()})
        actions: list[dict[Any, Any]] = [{} for _ in copies]
        for squad, numbered in by_squad.items():
            steps = ((number, row) for number, row in numbered if row.status <= FIRST)
            for index, (copy_number, row) in enumerate(steps):
                actions[copy_number][row.name] = squad.spaces.action.pick(answers[squad], index)
        waiting = [game.send(chosen) for game, chosen in zip(copies, actions, strict=True)]


def _rounds(env: Any, seed: int | None) -> _Copy:
    rows: list[_Row] = []
    while True:
        observations, infos = env.reset(seed=seed)
        rows += [_row(name, FIRST, 0, observations[name], infos.get(name)) for name in observations]
        owed = dict.fromkeys(observations, 0.0)  # to each agent in play, since its last row
        while env.agents:
            observations, rewards, terminated, truncated, infos = env.step((yield rows))
            rows = []
            for name in dict.fromkeys([*observations, *rewards]):
                status = _status(name in owed, terminated.get(name), truncated.get(name))
                earned = owed.pop(name, 0.0) + rewards.get(name, 0.0)
                if name in observations:
                    rows.append(_row(name, status, earned, observations[name], infos.get(name)))
                if status == RUNNING or (status == FIRST and name in observations):
                    owed[name] = 0.0 if name in observations else earned
        seed = None


def _turns(env: Any, seed: int | None) -> _Copy:
    rows: list[_Row] = []
    while True:
        env.reset(seed=seed)
        in_play: set[Any] = set()
        for name in env.agent_iter():
            # The reward is all that the agent has earned since its last turn, the winner's move included.
            observation, reward, terminated, truncated, info = env.last()
            rows.append(
                _row(name, _status(name in in_play, terminated, truncated), reward, observation, info)
            )
            if terminated or truncated:
                in_play.discard(name)
                env.step(None)
            else:
                in_play.add(name)
                actions = yield rows
                rows = []
                env.step(actions[name])
        seed = None


def _status(in_play: bool, terminated: Any, truncated: Any) -> int:
    return TERMINATED if terminated else TRUNCATED if truncated else RUNNING if in_play else FIRST


def _row(name: Any, status: int, reward: float, observation: Any, info: Any) -> _Row:
    mask = find_mask(observation, info or {})
    # An ending row waits for the next episode's first, and a reset may reuse the observation's arrays.
    return _Row(name, status, reward, copy.deepcopy(observation) if status > FIRST else observation, mask)


class _Roster:
    """Gives each of PettingZoo's agents a squad and a number.

    `archer_0` and `archer_1` share the behavior `archer`, if their spaces agree. Those who take turns are
    each a team. The environment's metadata can say otherwise, in the dicts `behaviors` and `teams`.
    """

    def __init__(self, client: Client, env: Any, turn_based: bool) -> None:
        self._client, self._env, self._turn_based = client, env, turn_based
        self._squads: dict[Any, Squad] = {}
        self._numbers = {name: number for number, name in enumerate(env.possible_agents)}

    def squad(self, name: Any) -> Squad:
        if name not in self._squads:
            number = self._numbers.setdefault(name, len(self._numbers))
            metadata = getattr(self._env, "metadata", {})
            behavior = metadata.get("behaviors", {}).get(name) or self._behavior(name)
            team = metadata.get("teams", {}).get(name, number if self._turn_based else 0)
            self._squads[name] = self._client.declare(*self._spaces(name), behavior, team)
        return self._squads[name]

    def tick(self, squad: Squad, rows: list[tuple[int, _Row]]) -> Tick:
        tick = Tick(
            [copy_number << 32 | self._numbers[row.name] for copy_number, row in rows],
            [row.status for _, row in rows],
            [row.reward for _, row in rows],
            squad.spaces.observation.stack([row.observation for _, row in rows]),
            groups=[1 + copy_number for copy_number, _ in rows],  # a squad's agents in one copy play together
        )
        if any(row.mask is not None for _, row in rows):
            everything = np.ones(sum(squad.spaces.branches))
            tick.masks = [everything if row.mask is None else row.mask for _, row in rows]
        return tick

    def _behavior(self, name: Any) -> str:
        namesakes = (other for other in self._numbers if _stem(other) == _stem(name))
        alike = all(self._spaces(other) == self._spaces(name) for other in namesakes)
        return (_stem(name) or "default") if alike else str(name)

    def _spaces(self, name: Any) -> tuple[Any, Any]:
        return self._env.observation_space(name), self._env.action_space(name)


def _stem(name: Any) -> str:
    return re.sub(r"(^|_)\d+$", "", str(name))
