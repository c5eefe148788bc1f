"""Playing PettingZoo's environments, parallel and turn-based."""

import copy
import itertools
import re
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from sideline_client.acting.masks import find_mask, stack_masks
from sideline_client.acting.squad import Squad, Tick
from sideline_client.client import Client
from sideline_client.games.copies import results_of
from sideline_client.protocol.columns import as_flag, as_number, shown
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED, TRUNCATED_UNSEEN


class _Row(NamedTuple):
    name: Any
    status: int
    reward: float
    observation: Any
    mask: Any


# One copy of a game: it yields a tick's rows, and is sent their actions by agent.
_Copy = Generator[list[_Row], dict[Any, Any], NoReturn]


def play_pettingzoo(client: Client, envs: Sequence[Any], seed: int | None) -> NoReturn:
    turn_based = hasattr(envs[0], "agent_iter")
    squads = _Squads(client, envs[0], turn_based)
    seeds = itertools.repeat(None) if seed is None else itertools.count(seed)
    copies = [(_turns if turn_based else _rounds)(env, next(seeds)) for env in envs]
    waiting = list(map(next, copies))
    while True:
        by_squad: dict[Squad, list[tuple[int, _Row]]] = {}
        for copy_number, rows in enumerate(waiting):
            for row in rows:
                by_squad.setdefault(squads.squad(row.name), []).append((copy_number, row))
        answers = client.step({squad: squads.tick(squad, rows) for squad, rows in by_squad.items()})
        actions: list[dict[Any, Any]] = [{} for _ in copies]
        for squad, numbered in by_squad.items():
            steps = ((number, row) for number, row in numbered if row.status <= FIRST)
            for index, (copy_number, row) in enumerate(steps):
                actions[copy_number][row.name] = squad.spaces.action.pick(answers[squad], index)
        waiting = [game.send(chosen) for game, chosen in zip(copies, actions, strict=True)]


def _rounds(env: Any, seed: int | None) -> _Copy:
    rows: list[_Row] = []
    while True:
        observations, infos = results_of("reset", env.reset(seed=seed))
        _check_by_agent("reset", observations)
        _check_started(env)
        seen = dict(observations)  # last, by each agent in play
        rows += [_row(name, FIRST, 0, seen[name], _info(infos, name)) for name in seen]
        owed = dict.fromkeys(seen, 0.0)  # to each agent in play, since its last row
        ended: set[Any] = set()
        while not ended.issuperset(env.agents):  # many games leave those that have ended in the list
            observations, rewards, terminated, truncated, infos = results_of("step", env.step((yield rows)))
            _check_by_agent("step", observations, rewards, terminated, truncated)
            rows = []
            for name in dict.fromkeys([*observations, *rewards, *owed]):
                status = _status(name in owed, terminated.get(name), truncated.get(name))
                observation = observations.get(name)
                if status == FIRST and observation is None:
                    continue
                (ended.add if status > FIRST else ended.discard)(name)
                if status > FIRST and name not in owed:  # it ended earlier, and is still reported
                    continue
                earned = owed.pop(name, 0.0) + as_number(rewards.get(name, 0.0), f"the reward of {name}")
                if observation is not None or status > FIRST:
                    rows.append(_row(name, status, earned, observation, _info(infos, name), seen.get(name)))
                    seen[name], earned = observation, 0.0
                if status <= FIRST:
                    owed[name] = earned
        seed = None


def _turns(env: Any, seed: int | None) -> _Copy:
    rows: list[_Row] = []
    while True:
        env.reset(seed=seed)
        _check_started(env)
        seen: dict[Any, Any] = {}  # last, by each agent in play
        for name in env.agent_iter():
            # The reward is all that the agent has earned since its last turn, the winner's move included.
            observation, reward, terminated, truncated, info = env.last()
            status = _status(name in seen, terminated, truncated)
            earned = as_number(reward, f"the reward of {name}")
            if status <= FIRST or name in seen:
                rows.append(_row(name, status, earned, observation, info, seen.pop(name, None)))
            if status > FIRST:
                env.step(None)
            else:
                seen[name] = observation
                actions = yield rows
                rows = []
                env.step(actions[name])
        seed = None


def _check_started(env: Any) -> None:
    if not len(getattr(env, "agents", ())):
        raise SidelineError("The game's reset() left nobody in its `agents`, so there is no one to play.")


def _check_by_agent(method: str, *results: Any) -> None:
    for result in results:
        if not isinstance(result, Mapping):
            raise SidelineError(f"The game's {method}() gave {shown(result)} for a dict keyed by agent.")


def _info(infos: Any, name: Any) -> Any:
    return infos.get(name) if isinstance(infos, Mapping) else None


def _status(in_play: bool, terminated: Any, truncated: Any) -> int:
    if as_flag(terminated, "terminated"):
        return TERMINATED
    return TRUNCATED if as_flag(truncated, "truncated") else RUNNING if in_play else FIRST


def _row(name: Any, status: int, reward: float, observation: Any, info: Any, earlier: Any = None) -> _Row:
    mask = find_mask(observation, info)
    if status <= FIRST:
        return _Row(name, status, reward, observation, mask)
    if observation is None:  # an agent that has gone often sees nothing
        status, observation = TRUNCATED_UNSEEN if status == TRUNCATED else status, earlier
    # An ending row waits for the next episode's first, and a reset may reuse the arrays.
    return _Row(name, status, reward, *copy.deepcopy((observation, mask)))


class _Squads:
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
            metadata = getattr(self._env, "metadata", None) or {}
            behavior = metadata.get("behaviors", {}).get(name) or self._behavior(name)
            team = metadata.get("teams", {}).get(name, number if self._turn_based else 0)
            self._squads[name] = self._client.declare(
                *self._spaces(name), behavior, team, engine="pettingzoo"
            )
        return self._squads[name]

    def tick(self, squad: Squad, rows: list[tuple[int, _Row]]) -> Tick:
        return Tick(
            [copy_number << 32 | self._numbers[row.name] for copy_number, row in rows],
            [row.status for _, row in rows],
            [row.reward for _, row in rows],
            squad.spaces.observation.stack([row.observation for _, row in rows]),
            groups=[1 + copy_number for copy_number, _ in rows],  # a squad's agents in one copy play together
            masks=stack_masks([row.mask for _, row in rows], sum(squad.spaces.branches)),
        )

    def _behavior(self, name: Any) -> str:
        namesakes = (other for other in self._numbers if _stem(other) == _stem(name))
        alike = all(self._spaces(other) == self._spaces(name) for other in namesakes)
        return (_stem(name) or "default") if alike else str(name)

    def _spaces(self, name: Any) -> tuple[Any, Any]:
        return self._env.observation_space(name), self._env.action_space(name)


def _stem(name: Any) -> str:
    return re.sub(r"(^|_)\d+$", "", str(name))
