"""Self-play: the teams take turns to learn, and snapshots play those whose turn it is not."""

from __future__ import annotations

import logging
import random
import threading
import time
from statistics import fmean
from typing import Any, Protocol

import numpy as np

from sideline.config.policy import SelfPlaySettings
from sideline.experience.intake import Intake
from sideline.policies.pool import Pool, elo_gain
from sideline.processes.link_pb2 import Matchup, Publication
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.rows import SNAPSHOT, TERMINATED, TRAIN, Rows

log = logging.getLogger("sideline")

ABSENT_SECONDS = 10.0  # with a turn's worth of its opponents' steps: a team this silent has left the games


class Member(Protocol):
    """What a league needs of a policy."""

    publication: Publication
    intake: Intake


class League:
    """The policies of a learner that have `self_play`. It has no thread: asking for a matchup moves it on."""

    def __init__(self, seed: int | None, by_clock: bool = True) -> None:
        """Unless it goes `by_clock`, steps alone say whether a team has left."""
        self._by_clock = by_clock
        self.lock = threading.Lock()  # is taken after a policy's, and never before
        self.chance = random.Random(seed)
        self.sides: list[Side] = []
        self.team: int | None = None  # whose turn it is
        self.turn = 0
        self._learned = 0
        self._learned_at = 0, time.monotonic()  # the opponents' steps and the time, when that last grew
        self._has_warned = False

    def join(self, policy: Member, settings: SelfPlaySettings, resumed: Checkpoint | None) -> Side:
        side = Side(self, policy, settings, resumed)
        record = resumed.self_play if resumed else {}
        with self.lock:
            if record.get("turn", 0) > self.turn:  # each policy is saved at moments of its own
                self.turn, self.team = record["turn"], record["team"]
            self.sides.append(side)
        return side

    @property
    def learners(self) -> list[Side]:
        return [side for side in self.sides if self.team in side.teams]

    def advance(self) -> None:
        teams = sorted({team for side in self.sides if side.trains for team in side.teams})
        if not teams or (self.team is not None and not self._turn_is_over()):
            return
        if self.team is not None and not self._has_warned and all(s.teams <= {self.team} for s in self.sides):
            log.warning("Self-play needs two teams, but only team %d has played so far.", self.team)
            self._has_warned = True
        later = [team for team in teams if self.team is not None and team > self.team]
        self.team, self.turn, self._learned = (later or teams)[0], self.turn + 1, -1
        for side in self.sides:
            side.steps_this_turn()  # they count from here

    def _turn_is_over(self) -> bool:
        learners = self.learners
        if learners and not any(side.trains for side in learners):
            return True
        if any(side.steps_this_turn() >= side.settings.team_change for side in learners):
            return True
        learned, opposed = sum(s.steps for s in self.sides), sum(s.opponent_steps for s in self.sides)
        if learned != self._learned:
            self._learned, self._learned_at = learned, (opposed, time.monotonic())
        opposed_then, then = self._learned_at
        patience = min(side.settings.team_change for side in self.sides)
        has_waited = not self._by_clock or time.monotonic() - then > ABSENT_SECONDS
        return opposed - opposed_then >= patience and has_waited


class Side:
    """One policy's part in a league. Its teams may be all of a game's, or one."""

    def __init__(
        self, league: League, policy: Member, settings: SelfPlaySettings, resumed: Checkpoint | None
    ) -> None:
        self.settings = settings
        self.pool = Pool(policy.publication, settings, resumed)
        self.teams: frozenset[int] = frozenset()
        self.opponent_steps = 0
        self._league, self._policy = league, policy
        record = resumed.self_play if resumed else {}
        self._turn, self._turn_began = record.get("turn", 0), record.get("turn_began", self.steps)
        self._saved_at, self._swapped_at = record.get("saved_at", self.steps), 0
        self._matchup: Matchup | None = None
        self._rivals: list[Side] = []  # those whom its snapshots last faced
        policy.intake.row_readers.append(self._rate)

    @property
    def steps(self) -> int:
        return self._policy.intake.env_steps

    @property
    def trains(self) -> bool:
        return self._policy.intake.queue is not None

    def steps_this_turn(self) -> int:
        if self._turn != self._league.turn:
            self._turn, self._turn_began = self._league.turn, self.steps
        return self.steps - self._turn_began

    def matchup(self) -> Matchup | None:
        """Who is to play now. It is the same object for as long as that stays so."""
        league = self._league
        with league.lock:
            self._keep_up()
            league.advance()
            if league.team is None:
                return None
            if self.teams - {league.team}:
                self._rivals = league.learners
            swap = self.opponent_steps - self._swapped_at >= self.settings.swap_steps
            if swap or self._matchup is None or self._matchup.learning_team != league.team:
                self._swapped_at, opponent = self.opponent_steps, self.pool.draw(league.chance)
                self._matchup = Matchup(
                    policy=self._policy.publication.policy, learning_team=league.team, opponent=opponent
                )
            return self._matchup

    def metrics(self) -> dict[str, Any]:
        with self._league.lock:
            self._keep_up()
            return {
                "elo": self.pool.newest.elo,
                "snapshots": len(self.pool.snapshots),
                "learning_team": self._league.team,
            }

    def for_checkpoint(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Its `self_play`, and more files."""
        with self._league.lock:
            self._keep_up()
            began = self.steps - self.steps_this_turn()
            turn = {"turn": self._league.turn, "team": self._league.team, "turn_began": began}
            return self.pool.record() | turn | {"saved_at": self._saved_at}, self.pool.files()

    def _keep_up(self) -> None:
        self.pool.newest.publication = self._policy.publication
        if self.steps - self._saved_at >= self.settings.save_steps and self.pool.take_snapshot():
            self._saved_at = self.steps

    def _rate(self, rows: Rows) -> None:
        """Rate by the snapshots' own endings, which alone say exactly who the opponent was."""
        opposing = (rows.chooser == SNAPSHOT) & (rows.purpose == TRAIN)
        ended = opposing & (rows.status == TERMINATED)
        results = (np.sign(rows.reward[ended] + rows.group_reward[ended]) + 1) / 2
        with self._league.lock:
            self.opponent_steps += int(np.count_nonzero(opposing & rows.is_step))
            if not (rivals := [side.pool.newest for side in self._rivals]):
                return
            players = self.pool.by_version()
            for version, result in zip(rows.version[ended].tolist(), results.tolist(), strict=True):
                opponent = players.get(version, self.pool.newest)
                gain = elo_gain(opponent.elo, fmean(rival.elo for rival in rivals), result)
                opponent.elo += gain
                for rival in rivals:
                    rival.elo -= gain
