"""Easy to hard opponents from one run's checkpoints, chosen by how they play.

A survey rates each checkpoint, and so proposes the levels. Fresh games then decide whether each is clearly
above the one below, since whatever came first in a survey has had some luck.
"""

import contextlib
import logging
import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from sideline.evaluation.arena import Arena, Bout, Program
from sideline.evaluation.intervals import Estimate, mean_of
from sideline.evaluation.matches import PROBE_GAMES, Referee, Tally, meet, together
from sideline.evaluation.players import Player
from sideline.runs.checkpoints import spread
from sideline_client.acting.checkpoints import Checkpoint, checkpoint_paths
from sideline_client.acting.squad import Squad
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

MOST_CANDIDATES = 20
WIN_SHARE = 0.6  # of the decided games, that a level must be sure to win against the one below
ROUNDS = 4  # of games, while that is in doubt
LEAST_GAP = 0.05  # between two levels' returns, as a share of the range of all the checkpoints'
TRIES = 3  # for a level that is evenly spaced


@dataclass(frozen=True)
class Level:
    checkpoint: Checkpoint
    strength: str
    """What was measured, in words."""


def candidates(newest: Checkpoint, count: int) -> list[Checkpoint]:
    """The checkpoints beside this one that play the same game, oldest first."""
    found = []
    for path in reversed(checkpoint_paths(newest.path.parent)):
        with contextlib.suppress(SidelineError):
            if not (checkpoint := Checkpoint.open(path)).spaces.difference(newest.spaces):
                found.append(checkpoint)
    if len(found) < count:
        raise SidelineError(
            f"{count} levels need as many checkpoints, but {newest.path.parent} has {len(found)}. A run "
            "keeps early ones unless its config sets keep_checkpoints or checkpoint_freq. See history_bytes."
        )
    return spread(found, max(count, MOST_CANDIDATES))


def choose_levels(
    arena: Arena, checkpoints: list[Checkpoint], count: int, games: int, explore: bool
) -> Program[list[Level]]:
    """The easiest comes first."""
    referee = yield from meet(arena, arena.lineup.checkpoint_for, explore)
    judge = _Returns(referee, checkpoints, games)
    if len(arena.sides) == 2 and all(map(judge.plays, arena.squads.values())):
        for at in (0, -1):  # one of the two may never win or lose
            yield Referee(arena, explore=True).bout(judge.player(at), judge.player(at), 0, 2 * PROBE_GAMES)
        judge = _Duels(referee, checkpoints, games) if arena.is_duel else judge
    for at, checkpoint in enumerate(checkpoints):
        judge.ratings.append((yield from judge.rate(at)))
        rated = f"{judge.unit} {judge.ratings[at]:.3g}"
        log.info("Checkpoint %d of %d, %s: %s", at + 1, len(checkpoints), checkpoint.path.name, rated)
    chain = yield from _descend(judge, count, evenly=True)
    if len(chain) < count:
        chain = max(chain, (yield from _descend(judge, count, evenly=False)), key=len)
    if len(chain) < count:
        raise SidelineError(
            f"The run cannot give {count} levels: of its {len(checkpoints)} checkpoints, only {len(chain)} "
            f"could be found of which each {judge.rule}. Ask for fewer, train for longer, or measure more "
            "finely with --episodes."
        )
    pairs = zip(chain, [*chain[1:], None], strict=True)
    return [Level(checkpoints[at], judge.describe(at, below)) for at, below in pairs][::-1]


def _descend(judge: "_Returns", count: int, evenly: bool) -> Program[list[int]]:
    """From the strongest down: to the weakest in even steps, or else in the smallest steps that are clear."""
    ratings = judge.ratings
    ranked = sorted(range(len(ratings)), key=lambda at: (ratings[at], at), reverse=True)
    chain = ranked[:1]
    while left := count - len(chain):
        above = chain[-1]
        weaker = ranked[ranked.index(above) + 1 :]
        if evenly:
            ideal = ratings[above] - (ratings[above] - min(ratings)) / left
            weaker = sorted(weaker[: len(weaker) - left + 1], key=lambda at: abs(ratings[at] - ideal))[:TRIES]
        for below in weaker:
            is_above = yield from judge.is_above(above, below)
            names = (judge.checkpoints[at].path.name for at in (above, below))
            log.info("%s is %sclearly above %s.", next(names), "" if is_above else "not ", next(names))
            if is_above:
                chain.append(below)
                break
        else:
            break
    return chain


class _Returns:
    """Strength is the return. Any other policies of the run play with their newest checkpoints."""

    unit, rule = "return", "has a return clearly above the one below"

    def __init__(self, referee: Referee, checkpoints: list[Checkpoint], games: int) -> None:
        self.checkpoints, self._referee, self._games = checkpoints, referee, games
        self._lineup = referee.arena.lineup
        self.ratings: list[float] = []
        self._returns: dict[int, Estimate] = {}
        self._tallies: dict[tuple[int, int], Tally] = {}

    def plays(self, squad: Squad) -> bool:
        return self._lineup.policy_for(squad.behavior, squad.team) == self.checkpoints[0].policy

    def player(self, at: int) -> Player:
        return lambda squad: self.checkpoints[at]

    def rate(self, at: int) -> Program[float]:
        return (yield from self._measure(at, math.ceil(self._games / 4))).mean

    def is_above(self, above: int, below: int) -> Program[bool]:
        for at in sorted({above, below} - self._returns.keys()):
            self._returns[at] = yield from self._measure(at, self._games)
        ceiling = (self._returns[below].high or 0) + LEAST_GAP * (max(self.ratings) - min(self.ratings))
        return self._returns[above].side_of(ceiling) > 0

    def describe(self, at: int, below: int | None) -> str:
        found = self._returns[at]
        return f"Its return is {found.mean:.4g} ({found.low:.4g} to {found.high:.4g})."

    def _measure(self, at: int, games: int) -> Program[Estimate]:
        if not any(map(self.plays, self._referee.arena.squads.values())):
            raise SidelineError(f"Policy {self.checkpoints[at].policy!r} plays nobody in this game.")
        played = yield Bout(
            games,
            self.player(at),
            rival=self._lineup.served_for,
            is_ours=lambda squad, agents: np.full(len(agents), self.plays(squad)),
            explore=self._referee.explore,
        )
        return mean_of([fmean(episode.score for episode in game) for game in played])


class _Duels(_Returns):
    """Strength is who beats whom."""

    unit, rule = "wins less losses, for each game,", f"surely wins {WIN_SHARE:.0%} against the one below"

    def rate(self, at: int) -> Program[float]:
        """Against the oldest, the newest and one between, since each tells only its neighbours apart."""
        tally = Tally()
        for rival in sorted({0, len(self.checkpoints) // 2, len(self.checkpoints) - 1}):
            tally.update((yield from self._match(at, rival, math.ceil(self._games / 4))))
        return (tally[1] - tally[-1]) / tally.total()

    def is_above(self, above: int, below: int) -> Program[bool]:
        tally = self._tallies.setdefault((above, below), Tally())
        while not (side := tally.win_share and tally.win_share.side_of(WIN_SHARE)):
            if tally.total() >= ROUNDS * self._games:
                return False
            tally.update((yield from self._match(above, below, self._games)))
        return side > 0

    def describe(self, at: int, below: int | None) -> str:
        if below is None:
            return "It is the easiest."
        tally = self._tallies[at, below]
        share = tally.win_share or Estimate(0)
        return (
            f"Against the level below it won {tally[1]}, drew {tally[0]} and lost {tally[-1]}: "
            f"{share.mean:.0%} of the decided games ({share.low:.0%} to {share.high:.0%})."
        )

    def _match(self, at: int, rival: int, games: int) -> Program[Tally]:
        return together((yield from self._referee.match(self.player(at), self.player(rival), games)))
