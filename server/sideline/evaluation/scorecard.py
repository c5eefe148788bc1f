"""Scoring any game's episodes as it plays them, with none of them used for training."""

import dataclasses
import itertools
import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from sideline_client.acting.squad import Squad, Tick
from sideline_client.client import Client
from sideline_client.protocol.columns import as_column, shape_of
from sideline_client.protocol.errors import RunFinished
from sideline_client.protocol.rows import FIRST, TERMINATED

log = logging.getLogger("sideline")

LONGEST_EPISODE = 1_000_000  # steps, after which it is taken to be endless
PATIENCE_SECONDS = 15.0


@dataclass
class Episode:
    score: float = 0.0
    length: int = 0
    outcome: int = 0
    """The sign of its last reward, as in self-play: a win, a draw or a loss. A time limit is a draw."""
    began: float = field(default_factory=time.monotonic)


Game = tuple[Episode, ...]  # one for each seat


@dataclass(eq=False)
class _Lane:
    """One seat in one copy of a game, whose episodes follow each other. Its agent may change between them."""

    agent: int
    last_tick: int
    finished: list[Episode] = field(default_factory=list)
    open: Episode | None = None
    is_silent: bool = False  # for so long that no more episodes are expected of it
    is_vacant: bool = False  # its game has left


@dataclass
class _Game:
    lanes: dict[tuple[str, int, int], list[_Lane]] = field(
        default_factory=dict
    )  # by behavior, team and group
    agents: dict[tuple[str, int, int], _Lane] = field(default_factory=dict)  # by behavior, team and agent

    def __iter__(self) -> Iterator[_Lane]:
        return itertools.chain.from_iterable(self.lanes.values())


_Seat = tuple[str, int, int]  # a behavior, a team, and a place in a group


class Scorecard:
    """Says which episodes count before it sees them, and waits for those however long they take.

    Each of a policy's seats gets the same share, which is dealt in rounds to the copies of that seat. So a
    seat or a copy gains nothing by starting first, or by ending often. An episode that is cut, because its
    agent or its game went away, gives its place to the next.
    """

    def __init__(
        self,
        episodes: int,
        policy_for: Callable[[str, int], str],
        orphan_ticks: int,
        for_each_seat: bool = False,
    ) -> None:
        self._for_each_seat = for_each_seat  # or else they share the episodes
        self._wanted, self._policy_for, self._orphan_ticks = episodes, policy_for, orphan_ticks
        self._seats: dict[str, dict[_Seat, list[_Lane]]] = defaultdict(lambda: defaultdict(list))
        self._games: dict[object, _Game] = {}
        self._vacant: list[_Game] = []  # for the games that are launched in their stead
        self._is_full, self._patience = False, PATIENCE_SECONDS
        self._lock = threading.Lock()  # each of an engine's games has a thread

    @property
    def policies(self) -> list[str]:
        return sorted(self._seats)

    def add(self, game: object, clock: int, ticks: Mapping[Squad, Tick]) -> bool:
        """Take a game's rows. Says whether every policy that has played now has all its episodes."""
        with self._lock:
            if self._is_full:
                return True
            own = self._games.get(game) or self._admit(game, clock)
            for squad, tick in ticks.items():
                for agent, status, reward, group in _rows(tick):
                    self._add_row(own, squad, agent, status, reward, group, clock)
            for lane in own:
                if clock - lane.last_tick > self._orphan_ticks:
                    lane.open, lane.is_silent = None, True
            awaited = self._awaited()
            if episodes := [lane.open for lane in awaited if lane.open]:
                self._report_if_long(min(episodes, key=lambda episode: episode.began))
            self._is_full = bool(self._seats) and not awaited
            return self._is_full

    def leave(self, game: object) -> None:
        with self._lock:
            if not self._is_full and game in self._games:
                self._vacant.append(self._games.pop(game))
                for lane in self._vacant[-1]:
                    lane.open, lane.is_vacant = None, True

    def summary(self, policy: str | None = None) -> dict[str, Any]:
        """Over one policy's episodes, or over all."""
        counted = [pair for name in self._seats if policy in (None, name) for pair in self._counted(name)]
        report: dict[str, Any] = {"episodes": len(counted)}
        names = [*(f"episode_return_{name}" for name in ("mean", "std", "min", "max")), "episode_length_mean"]
        if not counted:
            return report | dict.fromkeys(names)
        total = sum(weight for _, weight in counted)

        def mean(measure: Callable[[Episode], float]) -> float:
            return float(sum(Fraction(measure(episode)) * weight for episode, weight in counted) / total)

        scores, score = [episode.score for episode, _ in counted], mean(lambda episode: episode.score)
        deviation = math.sqrt(mean(lambda episode: (episode.score - score) ** 2))
        figures = score, deviation, min(scores), max(scores), mean(lambda episode: episode.length)
        return report | dict(zip(names, figures, strict=True))

    def games(self) -> list[Game]:
        """The seats of one game share its luck, so for an interval they are one sample."""
        shares = (share for policy in self._seats for share in self._shares(policy, with_vacant=False))
        seats = ([one for lane in share for one in lane.finished[: share[lane]]] for share in shares)
        return list(zip(*filter(None, seats), strict=False))

    def _admit(self, game: object, clock: int) -> _Game:
        own = self._games[game] = self._vacant.pop() if self._vacant else _Game()
        for lane in own:
            lane.last_tick, lane.is_vacant = clock, False
        return own

    def _add_row(
        self, game: _Game, squad: Squad, agent: int, status: int, reward: float, group: int, clock: int
    ) -> None:
        lane = game.agents.get((squad.behavior, squad.team, agent))
        if status == FIRST:
            lane = lane or self._seat(game, squad, agent, group)
            lane.open, lane.last_tick, lane.is_silent = Episode(), clock, False
        elif lane and (episode := lane.open):
            episode.score += reward
            episode.length += 1
            lane.last_tick = clock
            if status <= FIRST and episode.length == LONGEST_EPISODE:
                log.warning(
                    "An episode was cut after %s steps, with its return so far.", f"{episode.length:,}"
                )
                lane.is_silent = True
            if status > FIRST or lane.is_silent:
                lane.open, episode.outcome = None, int(np.sign(reward)) * (status == TERMINATED)
                if len(lane.finished) < self._wanted:
                    lane.finished.append(episode)

    def _seat(self, game: _Game, squad: Squad, agent: int, group: int) -> _Lane:
        """The lane for an agent that has none. Unity gives an agent a new number for each episode."""
        behavior, team = squad.behavior, squad.team
        lanes = game.lanes.setdefault((behavior, team, group), [])
        if free := [lane for lane in lanes if not lane.open]:
            lane = min(free, key=lambda lane: len(lane.finished))
            del game.agents[behavior, team, lane.agent]
        else:
            lane, place = _Lane(agent, 0), len(lanes) if group else 0
            self._seats[self._policy_for(behavior, team)][behavior, team, place].append(lane)
            lanes.append(lane)
        lane.agent, game.agents[behavior, team, agent] = agent, lane
        return lane

    def _shares(self, policy: str, with_vacant: bool) -> list[dict[_Lane, int]]:
        """For each seat, how many episodes count of each lane. Others make up for one that plays no more."""
        seats, shares = self._seats[policy].values(), []
        for lanes in seats:
            left = self._wanted if self._for_each_seat else math.ceil(self._wanted / len(seats))
            over: dict[_Lane, int] = {}
            spent = [lane for lane in lanes if lane.is_silent or (lane.is_vacant and not with_vacant)]
            for lane in sorted(spent, key=lambda lane: len(lane.finished)):
                if len(lane.finished) * (len(lanes) - len(over)) <= left:
                    over[lane] = len(lane.finished)
                    left -= over[lane]
            others = [lane for lane in lanes if lane not in over]
            shares.append(over | {lane: -((at - left) // len(others)) for at, lane in enumerate(others)})
        return shares

    def _awaited(self) -> list[_Lane]:
        shares = (share for policy in self._seats for share in self._shares(policy, with_vacant=False))
        return [lane for share in shares for lane, count in share.items() if len(lane.finished) < count]

    def _counted(self, policy: str) -> list[tuple[Episode, Fraction]]:
        """With weights, by which all seats weigh the same, and so do the copies of one seat.

        If play was stopped early, only the rounds count that every lane has finished.
        """
        shares = self._shares(policy, with_vacant=not self._is_full)
        short = (len(lane.finished) for share in shares for lane in share if len(lane.finished) < share[lane])
        rounds, counted = min(short, default=self._wanted), []
        for share in shares:
            played = [episodes for lane in share if (episodes := lane.finished[: min(share[lane], rounds)])]
            counted += [(one, Fraction(1, len(played) * len(own))) for own in played for one in own]
        # Among several policies, each weighs as its episodes are many.
        scale = len(counted) / sum((weight for _, weight in counted), Fraction(0)) if counted else 1
        return [(episode, weight * scale) for episode, weight in counted]

    def _report_if_long(self, episode: Episode) -> None:
        if time.monotonic() - episode.began >= self._patience:
            self._patience = max(2 * self._patience, 1)
            log.warning(
                "An episode is still open after %s steps, with a return of %g so far. It will be cut at %s. "
                "If the game has no time limit, give it one.",
                *(f"{episode.length:,}", episode.score, f"{LONGEST_EPISODE:,}"),
            )


def _rows(tick: Tick) -> Iterator[tuple[int, int, float, int]]:
    """Each row's agent, status, reward with its group's, and group."""
    shape = (math.prod(shape_of(tick.agents)),)

    def column(values: Any, dtype: type) -> Any:
        return (
            np.zeros(shape, dtype) if values is None else as_column(values, dtype, shape, "a tick's column")
        )

    rewards = column(tick.rewards, float) + column(tick.group_rewards, float)
    columns = column(tick.agents, np.int64), column(tick.status, np.uint8), rewards, column(tick.groups, int)
    return zip(*(each.tolist() for each in columns), strict=True)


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
