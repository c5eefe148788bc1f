from collections import Counter

import pytest

from sideline.config.loading import load_config
from sideline.config.resolving import all_settings
from sideline.policies import league as league_module
from sideline.policies.league import League
from sideline.policies.pool import elo_gain
from sideline_client import SidelineError
from sideline_client.protocol.rows import SNAPSHOT, TRUNCATED
from tests.policies.standins import Dummy


def enter(league, name, teams, **self_play):
    policy = Dummy(name, self_play=self_play)
    policy.side = league.join(policy, policy.settings.self_play, None)
    policy.side.teams = frozenset(teams)
    policy.side.matchup()
    return policy


def turn(policy):
    return policy.side.matchup().learning_team


def test_an_upset_moves_a_rating_more_than_an_expected_win():
    assert elo_gain(1200, 1200, 0.5) == 0
    assert elo_gain(1600, 1200, 1) == pytest.approx(1 / 11)
    assert elo_gain(1200, 1600, 1) == pytest.approx(10 / 11)


def test_teams_take_turns_each_for_its_own_steps_and_a_finished_one_is_passed_over():
    league = League(0)
    strikers, goalie = enter(league, "S", [0], team_change=20), enter(league, "G", [1], team_change=5)
    strikers.play(19)
    goalie.play(50, chooser=SNAPSHOT)
    assert (turn(strikers), turn(goalie), goalie.intake.env_steps) == (0, 0, 0)
    strikers.play(1)
    assert (turn(strikers), turn(goalie)) == (1, 1)
    goalie.play(5)
    assert (turn(goalie), turn(strikers)) == (0, 0)
    strikers.intake.close_queue()
    assert (turn(strikers), turn(goalie)) == (1, 1)
    goalie.play(5)
    assert turn(goalie) == 1


def test_a_team_that_has_left_the_games_loses_its_turn(monkeypatch):
    league = League(0)
    _, present = enter(league, "Gone", [0]), enter(league, "Here", [1], team_change=10)
    monkeypatch.setattr(league_module, "ABSENT_SECONDS", 0)
    present.play(9, chooser=SNAPSHOT)
    assert turn(present) == 0
    present.play(1, chooser=SNAPSHOT)
    assert turn(present) == 1


def test_a_lone_team_keeps_learning_and_is_warned_of_once(caplog):
    policy = enter(League(0), "Alone", [3], team_change=1)
    for _ in range(2):
        policy.play(1)
        assert turn(policy) == 3
    assert caplog.text.count("only team 3 has played") == 1


def test_opponents_are_drawn_from_the_window_and_the_newest_at_the_given_pace():
    policy = enter(League(0), "P", [0, 1], save_steps=10, swap_steps=2, window=3, latest_ratio=0.25)
    for _ in range(11):
        policy.improve()
        policy.play(5)
        matchup = policy.side.matchup()
    policy.play(1, chooser=SNAPSHOT)
    assert policy.side.matchup() is matchup
    drawn = Counter()
    for _ in range(400):
        policy.play(2, chooser=SNAPSHOT)
        drawn[policy.side.matchup().opponent.version] += 1
    assert drawn == pytest.approx({7: 100, 9: 100, 11: 100, 12: 100}, abs=30)


def test_a_result_moves_the_learners_rating_and_that_of_the_snapshot_that_played():
    league = League(0)
    strikers, goalie = enter(league, "S", [0]), enter(league, "G", [1])
    goalie.improve()
    goalie.play(1, -1, chooser=SNAPSHOT, version=1)
    goalie.play(9, -1, ending=TRUNCATED, chooser=SNAPSHOT, version=1)
    (snapshot,), newest = goalie.side.pool.snapshots, goalie.side.pool.newest
    assert (strikers.status().elo, snapshot.elo, newest.elo) == (1200.5, 1199.5, 1200)
    goalie.play(1, 7, chooser=SNAPSHOT, version=2)
    assert (strikers.status().elo, snapshot.elo, newest.elo) == pytest.approx(
        (1200, 1199.5, 1200.5), abs=0.01
    )
    assert not goalie.intake.score.returns


def test_a_policy_gains_nothing_by_beating_its_present_self():
    policy = enter(League(0), "P", [0, 1])
    policy.improve()
    policy.play(10, -1, chooser=SNAPSHOT, version=2)
    assert policy.side.metrics()["elo"] == pytest.approx(1200)


def test_policies_that_take_turns_cannot_have_learners_apart():
    with pytest.raises(SidelineError, match="own_learners cannot set them apart"):
        all_settings(load_config({"defaults": {"self_play": {}}, "own_learners": ["Goalie"]}))
