import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from sideline_client import Space
from tests.rehearsal import Rehearsal
from tests.teachers import play_once, teach_alone
from tests.toys import NUMBER

ZEROS = np.zeros((32, 1))
FAST = {"batch_size": 32, "minibatch_size": 8, "horizon": 1, "learning_rate": 0.2, "network": {"hidden": [4]}}


@pytest.mark.parametrize("algo", ["ppo", "impala", "poca"])
def test_an_entropy_bonus_cannot_widen_the_spread_past_its_bound(algo):
    rehearsal = Rehearsal(NUMBER, Box(-1, 1, (2,)), algo, entropy=100, **FAST)
    for _ in range(4):
        play_once(rehearsal, ZEROS)
        rehearsal.learn()
    assert rehearsal.network.head.log_std.tolist() == [2, 2]


def test_a_spread_that_had_run_away_resumes_at_its_bound_and_a_sound_one_as_it_was():
    action = Space("tuple", parts=(Space("box", (3,)), Space("box", (1,), low=(-1,), high=(1,), spread=3)))
    algorithm = Rehearsal(NUMBER, action).algorithm
    algorithm.load_state_dict(
        algorithm.state_dict() | {"network.head.log_std": torch.tensor([30.0, -30, 1.5, 30])}
    )
    assert algorithm.network.head.log_std.tolist() == pytest.approx([2, -10, 1.5, 2 + math.log(3)])


def test_cloning_narrows_a_spread_that_is_at_its_bound_and_widens_none_past_it():
    rehearsal = Rehearsal(NUMBER, Box(-np.inf, np.inf, (2,)), "bc", learning_rate=0.1)
    rehearsal.network.head.log_std.data.fill_(2)
    play_once(rehearsal, ZEROS, np.tile([[1, 1000], [-1, -1000]], (16, 1)))
    teach_alone(rehearsal, 5)
    narrowed, widened = rehearsal.network.head.log_std.tolist()
    assert narrowed < 1.9 and widened == 2


@pytest.mark.parametrize("algo", ["bc", "ppo", "sac"])
def test_a_clone_keeps_the_spread_that_it_was_shown(algo):
    settings = {"learning_rate": 0.02, "network": {"hidden": [8]}, "cloning": {}}
    rehearsal, random = Rehearsal(NUMBER, Box(-2, 2, (2,)), algo, **settings), np.random.default_rng(0)
    noise = random.normal(size=(32, 2))
    play_once(rehearsal, ZEROS, 0.5 + (noise - noise.mean(0)) / noise.std(0) * [0.5, 0.25])
    teach_alone(rehearsal, 300)
    played = np.concatenate([play_once(rehearsal, ZEROS) for _ in range(20)])
    assert played.mean(0) == pytest.approx([0.5, 0.5], abs=0.1)
    assert played.std(0) == pytest.approx([0.5, 0.25], rel=0.15)
