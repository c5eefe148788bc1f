"""Many players in turn, in one session of any game.

An engine is slow to start, and an editor needs a person to press Play. So the game plays on while the players
change, and only the episodes that began after a change are counted. What to play next is a `Program`: a
generator that yields a bout, and is sent its games.
"""

import itertools
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from sideline.evaluation.lineup import Lineup
from sideline.evaluation.players import Hand, Player, random_actions
from sideline.evaluation.playing import play
from sideline.evaluation.scorecard import Game, Scorecard
from sideline.evaluation.video import Video
from sideline_client.acting.squad import Squad, Tick, to_rows
from sideline_client.client import Client
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import RunFinished, SidelineError
from sideline_client.protocol.rows import FIRST, TERMINATED, Codec, Rows
from sideline_client.protocol.spaces import Array

log = logging.getLogger("sideline")

REPORT_SECONDS = 10.0
MIRRORED = 0.75  # of the endings, for two sides to be opponents in a game that names no teams

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Bout:
    """`player` has the agents that `is_ours` picks, and theirs are the episodes that count."""

    games: int
    player: Player
    rival: Player | None = None
    """None plays at random."""
    is_ours: Callable[[Squad, Array], Array] = lambda squad, agents: np.full(len(agents), True)
    explore: bool = False
    random_opening: bool = False
    is_probe: bool = False
    """It only finds out what kind of game this is, so a video leaves it out."""


Program = Generator[Bout, list[Game], Result]


class Arena:
    _bout: Bout
    _scorecard: Scorecard
    _reported_at: float

    def __init__(self, lineup: Lineup, game: GameOptions, video: Video | None = None) -> None:
        self.lineup, self._game, self._video = lineup, game, video
        self.orphan_ticks = lineup.config.limits.orphan_ticks
        self.squads: dict[tuple[int, str], Squad] = {}  # by team and behavior
        self._parities: set[int] = set()
        self._endings: Counter[tuple[int, int]] = Counter()  # ticks, by the first two sides' wins less losses
        self._lock = threading.Lock()  # each of an engine's games has a thread
        self._outcome: BaseException | None = None

    def run(self, program: Program[Result]) -> Result:
        self._program = program
        self._begin(next(program))
        play(self.lineup, self._game, partial(_ArenaClient, self), self._video)
        if isinstance(self._outcome, StopIteration):
            return self._outcome.value
        raise self._outcome or SidelineError("The server was stopped before all the games were played.")

    @property
    def sides(self) -> list[str]:
        """Its teams; or else its behaviors; or else every other agent, as in a row of tables for two."""
        if len(teams := self._teams) > 1:
            return [f"team {team}" for team in teams]
        if len(self.squads) > 1:
            return [behavior for _, behavior in sorted(self.squads)]
        return ["even agents", "odd agents"][: len(self._parities)]

    def side_of(self, squad: Squad, agents: Array) -> Array:
        if len(teams := self._teams) > 1:
            return np.full(len(agents), teams.index(squad.team))
        if len(self.squads) > 1:
            return np.full(len(agents), sorted(self.squads).index((squad.team, squad.behavior)))
        return agents % len(self._parities)

    @property
    def has_teams(self) -> bool:
        return len(self._teams) > 1

    @property
    def is_duel(self) -> bool:
        """Whether it has two sides, and one was seen to win when the other loses."""
        if len(self.sides) != 2:
            return False
        if self.has_teams:
            return sum(ours * theirs * ticks for (ours, theirs), ticks in self._endings.items()) < 0
        mirrored = sum(ticks for (ours, theirs), ticks in self._endings.items() if ours == -theirs)
        return mirrored > MIRRORED * self._endings.total()

    @property
    def is_one_sided(self) -> bool:
        """Whether its games were seen to end only with wins, or only with losses."""
        return len({net > 0 for nets in self._endings for net in nets if net}) == 1

    def take(self, game: object, clock: int, ticks: Mapping[Squad, Rows]) -> Bout:
        """Scores a game's tick, and says who is to act on it."""
        with self._lock:
            self._watch(ticks)
            while not self._outcome and self._scorecard.add(game, clock, self._ours(ticks)):
                try:
                    self._begin(self._program.send(self._scorecard.games()))
                except (StopIteration, SidelineError) as outcome:
                    self._outcome = outcome
            if self._outcome:
                raise RunFinished("All the games have been played.")
            if time.monotonic() - self._reported_at > REPORT_SECONDS:
                self._reported_at = time.monotonic()
                log.info("  %d of %d games", len(self._scorecard.games()), self._bout.games)
            return self._bout

    def fail(self, error: SidelineError) -> RunFinished:
        """A bridge would blame any other error on its game, and go on without that one."""
        self._outcome = self._outcome or error
        return RunFinished(str(error))

    def leave(self, game: object) -> None:
        self._scorecard.leave(game)

    @property
    def _teams(self) -> list[int]:
        return sorted({team for team, _ in self.squads})

    def _begin(self, bout: Bout) -> None:
        self._bout, self._reported_at = bout, time.monotonic()
        if self._video:
            self._video.is_paused = bout.is_probe
        self._scorecard = Scorecard(bout.games, lambda *_: "", self.orphan_ticks, for_each_seat=True)

    def _watch(self, ticks: Mapping[Squad, Rows]) -> None:
        # A new dict, since other games' threads are reading this one.
        self.squads = self.squads | {(squad.team, squad.behavior): squad for squad in ticks}
        for rows in ticks.values():
            self._parities.update((rows.agent % 2).tolist())
        net = np.zeros(max(len(self.sides), 2), int)
        for squad, rows in ticks.items():
            signs = np.sign(rows.reward + rows.group_reward).astype(int) * (rows.status == TERMINATED)
            np.add.at(net, self.side_of(squad, rows.agent), signs)
        if net.any():
            self._endings[int(net[0]), int(net[1])] += 1

    def _ours(self, ticks: Mapping[Squad, Rows]) -> dict[Squad, Tick]:
        ours = {squad: rows.take(self._bout.is_ours(squad, rows.agent)) for squad, rows in ticks.items()}
        return {
            squad: Tick(rows.agent, rows.status, rows.reward + rows.group_reward, None, groups=rows.group)
            for squad, rows in ours.items()
        }


class _ArenaClient(Client):
    """Plays the bout's actions as a script's. The server checks the game, and gives it its parameters."""

    def __init__(self, arena: Arena, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._arena, self._ticks = arena, itertools.count(1)
        self._random = np.random.default_rng(options["seed"])
        self._codecs: dict[Squad, Codec] = {}
        self._bout: Bout | None = None
        self._hands: dict[tuple[Squad, bool], Hand] = {}

    def step(self, ticks: Mapping[Squad, Tick]) -> dict[Squad, Any]:
        self._codecs |= {squad: Codec(squad.spaces) for squad in ticks.keys() - self._codecs.keys()}
        clock = next(self._ticks)
        rows = {squad: to_rows(tick, self._codecs[squad], clock).unpack() for squad, tick in ticks.items()}
        bout = self._arena.take(self, clock, rows)
        if bout is not self._bout:
            self._bout, self._hands = bout, {}
        try:
            played = {squad: self._choose(bout, squad, ticks[squad], rows[squad], clock) for squad in ticks}
        except SidelineError as error:
            raise self._arena.fail(error) from None
        return super().step(played)

    def close(self) -> None:
        self._arena.leave(self)
        super().close()

    def _choose(self, bout: Bout, squad: Squad, tick: Tick, rows: Rows, clock: int) -> Tick:
        spaces, ours = squad.spaces, bout.is_ours(squad, rows.agent)
        actions = random_actions(spaces, rows.mask, self._random)
        tick = replace(tick, training=False, explore=bout.explore, actions=spaces.action_batch(actions))
        tick.outside = (rows.status == FIRST) & bout.random_opening
        for is_ours, player in ((True, bout.player), (False, bout.rival)):
            if player and (own := ours == is_ours).any():
                if (squad, is_ours) not in self._hands:
                    self._hands[squad, is_ours] = Hand(player(squad), self._random, self._arena.orphan_ticks)
                actions[own & rows.is_step] = self._hands[squad, is_ours].act(tick, clock)[own[rows.is_step]]
        return replace(tick, actions=spaces.action_batch(actions), outside=True)
