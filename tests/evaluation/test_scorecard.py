import inspect
import itertools
import json
import os
import subprocess
import sys

import pytest

from sideline.evaluation import scorecard
from sideline.evaluation.scorecard import Scorecard
from sideline_client import Squad, Status, Tick
from tests.crafted import craft, save
from tests.evaluation.echo import Echo
from tests.processes import PATIENCE

FIRST, RUNNING, END = Status.FIRST, Status.RUNNING, Status.TERMINATED
RED, BLUE = Squad(0, "red", 0, None), Squad(1, "blue", 0, None)


def score(episodes, ticks, orphan_ticks=100):
    """Each tick is one row, (squad, agent, status), that pays 1. Gives the card and when it was full."""
    card = Scorecard(episodes, lambda behavior, team: behavior, orphan_ticks)
    for clock, (squad, agent, status) in enumerate(ticks):
        if card.add("game", clock, {squad: Tick([agent], [status], [1.0], None)}):
            return card, clock
    return card, None


def test_short_episodes_do_not_crowd_out_a_long_one_that_started_before_them():
    short = [(RED, 1, FIRST), (RED, 1, END), (RED, 0, RUNNING)]
    card, _ = score(2, [(RED, 0, FIRST), *short * 8, (RED, 0, END)])
    assert card.summary() == {
        "episodes": 2,
        "episode_return_mean": 5.0,
        "episode_return_std": 4.0,
        "episode_return_min": 1.0,
        "episode_return_max": 9.0,
        "episode_length_mean": 5.0,
    }


def test_every_policy_that_plays_gets_its_own_count():
    card, clock = score(
        1, [(RED, 0, FIRST), (BLUE, 0, FIRST), (RED, 0, END), (BLUE, 0, RUNNING), (BLUE, 0, END)]
    )
    assert (clock, [card.summary(name)["episode_return_mean"] for name in ("red", "blue")]) == (4, [1, 2])


@pytest.mark.parametrize("successor", [0, 1], ids=["restarted", "vanished"])
def test_an_episode_that_is_cut_gives_its_place_to_a_later_one(successor):
    whole = [(RED, successor, FIRST), (RED, successor, RUNNING), (RED, successor, END)]
    card, clock = score(1, [(RED, 0, FIRST), *whole * 3], orphan_ticks=3)
    assert clock is not None and card.summary()["episode_return_mean"] == 2


def test_a_game_that_leaves_frees_its_places_and_a_groups_reward_counts():
    card = Scorecard(1, lambda behavior, team: behavior, 100)
    card.add("crashed", 0, {RED: Tick([0], [FIRST], [0], None)})
    card.leave("crashed")
    assert card.add("next", 0, {RED: Tick([0, 0], [FIRST, END], [5, 1], None, group_rewards=[5, 2])})
    assert card.summary()["episode_return_mean"] == 3


def play(card, seats, ticks=1000, renumber=False):
    """Each seat is (squad, group, length, return), and plays such episodes one after another."""
    numbers = itertools.count(len(seats))
    agents = list(range(len(seats)))
    for clock in range(ticks):
        rows = {}
        for seat, (squad, group, length, pay) in enumerate(seats):
            own = rows.setdefault(squad, [])
            if clock:
                own.append((agents[seat], *((RUNNING, 0) if clock % length else (END, pay)), group))
            if not clock % length:
                agents[seat] = next(numbers) if renumber else seat
                own.append((agents[seat], FIRST, 0, group))
        columns = {squad: list(zip(*own, strict=True)) for squad, own in rows.items()}
        if card.add("game", clock, {s: Tick(*own[:3], None, groups=own[3]) for s, own in columns.items()}):
            break
    card.leave("game")
    return card.summary()["episodes"], card.summary()["episode_return_mean"]


def one_policy(episodes):
    return Scorecard(episodes, lambda behavior, team: "default", 100)


@pytest.mark.parametrize("renumber", [False, True], ids=["same agents", "a new agent for each episode"])
@pytest.mark.parametrize(
    ("seats", "episodes"),
    [
        pytest.param([(RED, 0, 3, 1)] * 8 + [(Squad(1, "red", 1, None), 0, 3, -1)] * 8, 10, id="two teams"),
        pytest.param([(RED, 0, 1, 1), (BLUE, 0, 9, -1)], 10, id="two behaviors"),
        pytest.param(
            [(RED, 1 + copy, 2, pay) for copy in range(8) for pay in (2, 0, -2)], 12, id="three seats"
        ),
        pytest.param([(RED, 0, 1, 2), (RED, 0, 7, -1), (RED, 0, 9, -1)], 10, id="three copies"),
    ],
)
def test_a_score_favours_no_team_seat_or_copy(seats, episodes, renumber):
    assert play(one_policy(10), seats, renumber=renumber) == (episodes, 0)


def test_a_score_that_is_stopped_early_has_as_many_episodes_of_the_slow_as_of_the_quick():
    assert play(one_policy(100), [(RED, 0, 1, 1), (RED, 0, 10, -1)], ticks=25) == (4, 0)


def test_an_episode_that_never_ends_is_reported_and_then_cut_with_its_return(monkeypatch, caplog):
    monkeypatch.setattr(scorecard, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(scorecard, "LONGEST_EPISODE", 50)
    card, clock = score(3, [(RED, 0, FIRST), *[(RED, 0, RUNNING)] * 99])
    assert (clock, card.summary()["episodes"], card.summary()["episode_return_mean"]) == (50, 1, 50)
    assert "still open" in caplog.messages[0] and "cut after 50 steps" in caplog.messages[-1]


def test_eval_plays_the_newest_checkpoint_greedily_unless_told_otherwise(tmp_path):
    for iteration, favourite in ((1, 1), (2, 3)):
        rehearsal = craft(Echo.observation_space, Echo.action_space)
        rehearsal.network.head.output.weight.data.zero_()
        rehearsal.network.head.output.bias.data[:] = 0
        rehearsal.network.head.output.bias.data[favourite] = 1
        save(rehearsal, tmp_path / "run", "any name", iteration, score=-iteration)

    (tmp_path / "chatty.py").write_text(f"print('Hello!')\n{inspect.getsource(inspect.getmodule(Echo))}")

    def evaluate(*flags):
        command = [sys.executable, "-m", "sideline", "eval", "~/run", "--env-fn=chatty:Echo", "--json"]
        home = os.environ | dict.fromkeys(["HOME", "USERPROFILE"], str(tmp_path))
        output = subprocess.check_output(
            [*command, "--seed=0", *flags], cwd=tmp_path, env=home, timeout=PATIENCE
        )
        report = json.loads(output)
        return report["episodes"], report["episode_return_mean"], report["episode_return_std"]

    assert evaluate("--episodes=21", "--inference-mode=remote") == (21, 3, 0)
    assert not (tmp_path / "window").exists()
    assert evaluate("--best", "--render") == (10, 1, 0)
    assert (tmp_path / "window").exists()
    # The favourite has the chance e / (e + 4), and each of the others 1 / (e + 4).
    assert evaluate("--explore", "--episodes=2000") == pytest.approx((2000, 2.256, 1.3), abs=0.1)
