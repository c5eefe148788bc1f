import numpy as np
import pytest

from sideline.view.outlook import outlook
from tests.view.folders import metrics_lines

SHAPES = {
    "rising": lambda done: done,
    "level": lambda done: np.minimum(3 * done, 1),
    "fallen": lambda done: np.where(done < 0.85, np.minimum(2 * done, 1), 0.2),
    "flat": lambda done: 0 * done,
}


@pytest.mark.parametrize("iterations", [20, 100])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_trend_is_told_from_the_luck_of_a_moving_average(shape, iterations):
    told = []
    for seed in range(20):
        episodes = 25 * iterations + 100
        returns = SHAPES[shape](np.linspace(0, 1, episodes)) + np.random.default_rng(seed).normal(
            0, 0.4, episodes
        )
        scores = [returns[start : start + 100].mean() for start in range(25, episodes - 99, 25)]
        told.append(outlook(metrics_lines(scores), {}, list(returns[-100:])).trend)
    assert told.count(shape) >= 19, told


def test_it_finishes_at_the_nearest_stop_condition():
    lines = metrics_lines(
        range(1, 21)
    )  # each second: 50 steps, half an iteration, and half a point of return
    assert outlook(lines, {}, [])[1:] == ("rising", 50, None)
    assert outlook(lines, {"stop_timesteps": 3000}, []).seconds_left == 20
    assert outlook(lines, {"stop_timesteps": 3000, "stop_iters": 25}, []).seconds_left == 10
    assert outlook(lines, {"stop_timesteps": 3000, "stop_reward": 22}, []).seconds_left == 4
    assert outlook(metrics_lines([1] * 20), {"stop_reward": 22}, []).seconds_left is None


def test_self_play_is_judged_by_its_rating_and_a_curriculum_by_its_lessons():
    level = metrics_lines([0] * 20)
    rated = [line | {"elo": 1200 + 20 * line["iteration"]} for line in level]
    taught = [line | {"lesson/gap": line["iteration"] // 15} for line in level]
    assert outlook(rated, {}, [])[:2] == ("elo", "rising")
    assert [outlook(each, {}, []).trend for each in (level, taught, level[:3])] == ["flat", "rising", "early"]


def test_a_game_that_was_made_harder_is_no_falling_back():
    lines = metrics_lines([*range(20), *[5] * 20])
    taught = [line | {"lesson/gap": int(line["iteration"] > 20)} for line in lines]
    assert outlook(lines, {}, []).trend == "fallen"
    assert outlook(lines, {}, [], changed_at=2100).trend == outlook(taught, {}, []).trend == "level"
    assert outlook(lines, {}, [], changed_at=500).trend == "fallen"
