"""A score favours neither the episodes that end first, nor a seat or a team."""

from collections import Counter

import numpy as np
import pytest

from sideline.experience.episodes import PAUSED_AFTER
from sideline.experience.intake import Intake
from sideline_client.protocol.rows import FIRST, POLICY, RUNNING, SNAPSHOT, TERMINATED, Codec
from tests.policies.standins import SPACES

CODEC = Codec(SPACES)


class Table:
    def __init__(self, window):
        self.intake, self._blocks = Intake(None, window, orphan_ticks=10**6), Counter()
        self.score = self.intake.score

    def send(self, agents, status, reward=0, game="game", team=0, chooser=POLICY, digest=True):
        self._blocks[game, team] += 1
        number, blank = self._blocks[game, team], CODEC.blank(len(agents))
        columns = {"agent": agents, "status": status, "reward": reward, "chooser": chooser, "tick": number}
        columns = {
            name: np.full(len(agents), value, getattr(blank, name).dtype) for name, value in columns.items()
        }
        rows = blank._replace(observations=(np.zeros((len(agents), 1), np.float32),), **columns)
        self.intake.receive(game, team, number, number, rows, team)
        if digest:
            self.intake.digest()

    def play(self, agents, reward, **who):
        self.send(agents, FIRST, **who)
        self.send(agents, TERMINATED, reward, **who)


@pytest.mark.parametrize("games", [1, 16])
def test_short_wins_do_not_stand_for_a_crowd_that_mostly_loses_slowly(games):
    table, random, agents = Table(100), np.random.default_rng(0), np.arange(512 // games)
    left, wins, seen = np.zeros((games, len(agents)), int), np.zeros((games, len(agents)), bool), []
    for _ in range(200):
        for game in range(games):
            ends = left[game] == 1
            status = np.where(left[game] == 0, FIRST, np.where(ends, TERMINATED, RUNNING))
            table.send(agents, status, ends & wins[game], game=str(game), digest=game == games - 1)
            wins[game] = np.where(left[game] == 0, random.random(len(agents)) < 1 / 3, wins[game])
            left[game] = np.where(left[game] == 0, np.where(wins[game], 2, 40), left[game] - 1)
        seen += [table.score.mean] * table.score.is_full
    assert 0.2 < min(seen) <= max(seen) < 0.5


def test_the_episodes_that_began_in_one_tick_count_together_whatever_their_seats():
    table = Table(10)
    table.play(np.arange(100), reward=np.arange(100) >= 50)
    assert table.score.mean == 0.5


def test_each_team_has_an_equal_share_however_their_rows_arrive():
    table = Table(10)
    for team, reward in ((0, 1), (1, -1)):
        for _ in range(50):
            table.play([0], reward, team=team, digest=False)
    table.intake.digest()
    assert (table.score.returns, table.score.is_full) == ([1] * 5 + [-1] * 5, True)


def test_in_self_play_nothing_is_decided_until_each_team_has_had_its_turn():
    table = Table(10)
    for learning, reward, expected in ((0, 1, (1, False)), (1, -1, (0, True))):
        for _ in range(PAUSED_AFTER):
            table.play([0], reward, team=learning)
            table.play([0], -reward, team=1 - learning, chooser=SNAPSHOT)
        assert (table.score.mean, table.score.is_full) == expected


def test_neither_a_paused_game_nor_a_team_that_has_left_holds_the_score_for_ever():
    table = Table(10)
    table.send(np.arange(500), FIRST, game="paused", team=1)
    for _ in range(PAUSED_AFTER):
        table.play([0], 3)
    assert (table.score.returns, table.score.is_full) == ([3] * 10, True)


def test_an_episode_that_never_ends_is_passed_over_once_it_is_one_in_a_hundred():
    table = Table(10)
    table.send([0], FIRST)
    table.play(np.arange(1, 100), 1)
    assert table.score.mean is None
    table.play([1], 1)
    assert table.score.mean == 1


def test_a_game_that_leaves_does_not_leave_only_its_short_episodes_behind():
    table = Table(2)
    table.play([0, 1], 0)
    table.send([0, 1, 2], FIRST)
    table.send([0, 1], TERMINATED, 1)
    table.intake.depart("game", 0)
    table.intake.digest()
    assert (table.score.returns, table.score.mean) == ([0, 0], 0)


def test_a_checkpoints_returns_are_shown_but_decide_nothing():
    table = Table(3)
    table.score.earlier = [7, 8, 9]
    table.play([0], 1)
    assert (table.score.returns, table.score.is_full) == ([8, 9, 1], False)


def test_a_checkpoints_score_is_shown_as_it_was_though_a_cohort_made_its_window_larger():
    table = Table(2)
    table.score.earlier = [0, 3, 3]
    assert table.score.mean == 2
