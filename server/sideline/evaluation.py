"""Scoring any game's episodes as it plays them, with none of them used for training."""

import dataclasses
import itertools
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import Any

import numpy as np

from sideline_client.client import Client
from sideline_client.errors import RunFinished
from sideline_client.protocol.rows import FIRST
from sideline_client.squad import Squad, Tick


@dataclass(eq=False)
class _Episode:
    policy: str
    last_tick: int
    score: float = 0.0
    length: int = 0
    ended: bool = False


class Scorecard:
    """Counts each policy's first episodes to *start*, however long they take.

    The first to end would be the shortest, whenever several are played at once. An episode that is cut,
    because its agent or its game went away, gives its place to the next that starts.
    """

    def __init__(self, episodes: int, policy_for: Callable[[str, int], str], orphan_ticks: int) -> None:
        self._wanted, self._policy_for, self._orphan_ticks = episodes, policy_for, orphan_ticks
        self._counted: dict[str, list[_Episode]] = {}
        self._open: dict[object, dict[tuple[Squad, int], _Episode]] = {}  # by game, then by agent
        self._lock = threading.Lock()  # each of an engine's games has a thread

    @property
    def policies(self) -> list[str]:
        return sorted(self._counted)

    def add(self, game: object, clock: int, ticks: Mapping[Squad, Tick]) -> bool:
        """Take a game's rows. Says whether every policy that has played now has all its episodes."""
        with self._lock:
            playing = self._open.setdefault(game, {})
            for squad, tick in ticks.items():
                rewards = np.add(tick.rewards, 0.0 if tick.group_rewards is None else tick.group_rewards)
                columns = (np.asarray(column).tolist() for column in (tick.agents, tick.status, rewards))
                for agent, status, reward in zip(*columns, strict=True):
                    self._add_row(playing, (squad, agent), status, reward, clock)
            for key in [key for key, one in playing.items() if clock - one.last_tick > self._orphan_ticks]:
                self._cut(playing.pop(key))
            full = all(len(episodes) == self._wanted for episodes in self._counted.values())
            return bool(self._counted) and full and not any(self._open.values())

    def leave(self, game: object) -> None:
        with self._lock:
            for episode in self._open.pop(game, {}).values():
                self._cut(episode)

    def summary(self, policy: str | None = None) -> dict[str, Any]:
        """Over one policy's finished episodes, or over all."""
        counted = (episodes for name, episodes in self._counted.items() if policy in (None, name))
        episodes = [episode for episode in itertools.chain(*counted) if episode.ended]
        scores = [episode.score for episode in episodes]
        measures: dict[str, Callable[[list[float]], float]] = {
            "mean": fmean,
            "std": pstdev,
            "min": min,
            "max": max,
        }
        return {
            "episodes": len(episodes),
            **{f"episode_return_{name}": of(scores) if scores else None for name, of in measures.items()},
            "episode_length_mean": fmean(episode.length for episode in episodes) if episodes else None,
        }

    def _add_row(
        self,
        playing: dict[tuple[Squad, int], _Episode],
        key: tuple[Squad, int],
        status: int,
        reward: float,
        clock: int,
    ) -> None:
        if status == FIRST:
            if key in playing:
                self._cut(playing.pop(key))
            policy = self._policy_for(key[0].behavior, key[0].team)
            if len(counted := self._counted.setdefault(policy, [])) < self._wanted:
                playing[key] = _Episode(policy, clock)
                counted.append(playing[key])
        elif episode := playing.get(key):
            episode.score += reward
            episode.length += 1
            episode.last_tick = clock
            if status > FIRST:
                playing.pop(key).ended = True

    def _cut(self, episode: _Episode) -> None:
        self._counted[episode.policy].remove(episode)


class ScoredClient(Client):
    """Marks every episode as not for training, and ends the games once the scorecard is full."""

    def __init__(self, scorecard: Scorecard, explore: bool, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._scorecard, self._explore, self._ticks = scorecard, explore, itertools.count()

    def step(self, ticks: Mapping[Squad, Tick]) -> dict[Squad, Any]:
        marks: dict[str, Any] = {"training": False, "explore": self._explore}
        actions = super().step({squad: dataclasses.replace(tick, **marks) for squad, tick in ticks.items()})
        if self._scorecard.add(self, next(self._ticks), ticks):
            raise RunFinished("The evaluation has all its episodes.")
        return actions

    def close(self) -> None:
        self._scorecard.leave(self)
        super().close()
