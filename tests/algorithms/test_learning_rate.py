"""A learning rate that is changed during a run."""

import numpy as np
import pytest
import torch

from sideline.algorithms import ALGORITHMS
from sideline.algorithms.compiled import step
from sideline.config.policy import constant
from tests.algorithms.compiled.test_algorithms import AIM, FALLING, PICK, rehearse, train
from tests.rehearsal import Rehearsal
from tests.teachers import play_once, signs, teach_alone
from tests.toys import NUMBER


def distance_moved(rehearsal, iterate):
    weights = list(rehearsal.network.parameters())
    before = torch.nn.utils.parameters_to_vector(weights).clone()
    iterate(rehearsal)
    return (torch.nn.utils.parameters_to_vector(weights) - before).abs().max().item()


@pytest.mark.parametrize("configured", [0.01, FALLING | {"start": 0.02}], ids=["constant", "schedule"])
@pytest.mark.parametrize("algo", sorted(ALGORITHMS.keys() - {"bc"}))
def test_the_next_update_moves_by_the_new_rate_also_once_its_step_is_recorded(algo, configured, monkeypatch):
    monkeypatch.setattr(step, "PATIENCE", 1)
    small = {"network": {"hidden": [8]}, "learning_rate": configured}
    rehearsal = rehearse(algo, PICK if algo == "dqn" else AIM, **small)
    train(rehearsal, 2)
    rehearsal.algorithm.set_learning_rate(constant(1e-6))
    assert 0 < distance_moved(rehearsal, lambda each: train(each, 1)) < 2e-4
    rehearsal.algorithm.set_learning_rate(rehearsal.settings.learning_rate)
    assert distance_moved(rehearsal, lambda each: train(each, 1)) > 2e-3


def test_cloning_moves_by_the_new_rate():
    rehearsal = Rehearsal(NUMBER, PICK, "bc", learning_rate=0.01)
    play_once(rehearsal, signs(np.random.default_rng(0)), np.full(32, 2))
    assert distance_moved(rehearsal, lambda each: teach_alone(each, 1)) > 2e-3
    rehearsal.algorithm.set_learning_rate(constant(1e-6))
    assert 0 < distance_moved(rehearsal, lambda each: teach_alone(each, 1)) < 2e-4
