import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from sideline.evaluation.arena import Arena
from sideline.evaluation.lineup import Lineup
from sideline.evaluation.matches import challenge
from sideline.evaluation.players import random_actions
from sideline_client import SidelineError
from sideline_client.games.options import GameOptions
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.spaces import Spaces
from tests.crafted import craft, save
from tests.evaluation.bids import Bids, Crowded, Long, Painless, Sacrifice, Uneven, arena, save_bidders
from tests.evaluation.echo import Echo
from tests.games.unity.standin import build


def against(tmp_path, game, bid, rival_bid, games=40):
    ours, theirs = save_bidders(tmp_path / "run", bid, rival_bid)
    stage = arena(ours.path, game)
    return stage.run(challenge(stage, Lineup(theirs.path).checkpoint_for, games, explore=False))


def counts(tally):
    return tally["wins"], tally["draws"], tally["losses"]


def test_a_match_is_played_from_both_seats(sideline, tmp_path):
    save_bidders(tmp_path / "new", 3)
    save_bidders(tmp_path / "old", 2)
    command = sideline("eval", "new", "--against=old", "--env-fn=tests.evaluation.bids:Uneven", "--json")
    report = json.loads(command.finish())
    assert {seat: counts(tally) for seat, tally in report["seats"].items()} == {
        "team 0": (50, 0, 0),
        "team 1": (0, 50, 0),
    }
    assert (counts(report), report["verdict"], report["random_opening"]) == ((50, 50, 0), "stronger", False)
    assert report["win_share"]["low"] == pytest.approx(0.929, abs=1e-3)


def test_a_seat_that_wins_by_itself_makes_nobody_stronger(tmp_path):
    report = against(tmp_path, Uneven, 2, 2)
    assert (counts(report), report["verdict"]) == ((20, 0, 20), "within the noise")


def test_greedy_players_in_a_game_without_chance_open_at_random(tmp_path):
    report = against(tmp_path, Long, 1, 3, games=200)
    # Two behind after the second bid, it wins only by opening 3 or 4 higher: in 3 of 25 pairs.
    assert report["random_opening"] and report["verdict"] == "weaker"
    assert report["wins"] / 200 == pytest.approx(3 / 25, abs=0.08)


def test_a_team_wins_though_a_member_fell_before_the_end(tmp_path):
    report = against(tmp_path, Sacrifice, 4, 0)
    assert report["verdict"] == "stronger" and report["losses"] == 0


@pytest.mark.parametrize(("game", "cause"), [(Echo, "nobody"), (Painless, "nobody"), (Crowded, "has 3")])
def test_a_game_in_which_equals_would_not_win_half_is_refused(game, cause, tmp_path):
    with pytest.raises(SidelineError, match=f"needs a game with two sides, but .*{cause}"):
        against(tmp_path, game, 2, 2)


def test_a_game_that_is_named_says_what_it_lacks_of_the_runs(tmp_path, caplog):
    save_bidders(tmp_path, 1)
    (tmp_path / "games.json").write_text('{"game": {"env": "Lake", "env_arg": ["a=1"], "wrapper": ["my:w"]}}')
    assert Lineup(tmp_path).game({"env": "Lake", "env_arg": ["a=2"]}).wrapper is None
    assert "trained with --wrapper my:w" in caplog.text and "--env-arg" not in caplog.text


def test_a_rival_that_does_not_fit_the_game_is_named(tmp_path):
    save_bidders(tmp_path / "run", 1)
    save_bidders(tmp_path / "other", 1, spaces=(Echo.observation_space, Discrete(3)))
    stage = arena(tmp_path / "run", Bids)
    with pytest.raises(SidelineError, match=r"actions of discrete \[5\], but policy 'default' in .*other"):
        stage.run(challenge(stage, Lineup(tmp_path / "other").checkpoint_for, 10, explore=False))


def test_an_engines_teams_play_against_random_in_one_launch_and_a_team_game_counts_once(tmp_path):
    for policy, size in (("Striker", 12), ("Goalie", 24)):
        spaces = Box(-1, 1, (size,)), MultiDiscrete([3])
        save(craft(*spaces, memory={"kind": "lstm", "size": 8}), tmp_path / "run", policy)
    game = GameOptions(game=str(build(tmp_path, "Chase")), game_logs=str(tmp_path / "logs"))
    stage = Arena(Lineup(tmp_path / "run", seed=0), game)
    report = stage.run(challenge(stage, None, 64, explore=False))
    assert [tally["wins"] + tally["losses"] for tally in report["seats"].values()] == [32, 32]
    assert stage.is_duel and not list(tmp_path.glob("logs/*launch-2*"))


def test_random_play_is_legal_and_even():
    action = Dict(a=Box(np.float32([2, 0]), np.float32([4, np.inf])), b=MultiDiscrete([3, 2], start=[5, 0]))
    spaces = Spaces(as_space(Discrete(1)), as_space(action, for_actions=True))
    played = random_actions(spaces, np.tile(np.uint8([1, 0, 1, 0, 1]), (4000, 1)), np.random.default_rng(0))
    assert (played.min(0) >= [2, 0, 5, 1]).all() and played[:, 0].max() <= 4
    assert set(played[:, 2]) == {5, 7}
    assert played.mean(0) == pytest.approx([3, 0.4, 6, 1], abs=0.06)
