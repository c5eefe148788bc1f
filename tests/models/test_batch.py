import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from sideline.models.actions import ActionLayout
from sideline.models.batch import Sequences, known_masks
from sideline_client import Space, Status
from sideline_client.protocol.spaces import Spaces
from tests.algorithms.test_dqn import QUICK
from tests.rehearsal import Rehearsal
from tests.teachers import AGENTS
from tests.toys import NUMBER


@pytest.mark.parametrize(
    ("given", "known"),
    [
        ([0, 1, 1, 1, 1], [0, 1, 1, 1, 1]),
        ([1, 1, 1, 1, 1], [1, 1, 0, 0, 1]),
        ([0, 0, 0, 0, 0], [1, 1, 0, 0, 1]),
        ([0, 0, 1, 0, 0], [0, 0, 1, 0, 1]),
    ],
)
def test_an_ending_that_does_not_say_what_is_legal_takes_the_last_steps_mask(given, known):
    layout = ActionLayout(Spaces(Space("box", (1,)), Space("multi_discrete", (2,), sizes=(3, 2))))
    steps = [[1, 0, 0, 1, 0], [1, 1, 1, 1, 1], [1, 1, 0, 0, 1]]
    masks = torch.tensor([*steps, given], dtype=torch.uint8)
    assert known_masks(masks, torch.tensor([True, True, True, False]), layout).tolist() == [*steps, known]


@pytest.mark.parametrize("final_mask", [[1, 1, 0], [0, 0, 0], None])
@pytest.mark.parametrize(
    ("algo", "more"),
    [("dqn", {"epsilon": 0}), ("sac", {"temperature": 1e-4})],
)
def test_a_time_limit_bootstraps_from_legal_choices_only(algo, more, final_mask):
    # Either legal choice costs 1 for ever, which is worth -2. The forbidden one is never tried.
    rehearsal = Rehearsal(NUMBER, Discrete(3), **QUICK | more | {"algo": algo, "gamma": 0.5, "tau": 0.5})
    seen, final_masks = np.zeros((32, 1)), final_mask and [final_mask] * 32
    for _ in range(36):
        first = AGENTS, np.full(32, Status.FIRST), np.zeros(32), seen
        rehearsal.step(*first, masks=[[1, 1, 0]] * 32, actions=AGENTS % 2)
        rehearsal.step(AGENTS, np.full(32, Status.TRUNCATED), -np.ones(32), seen, masks=final_masks)
        metrics = rehearsal.learn()
    assert metrics["value_mean"] == pytest.approx(-2, abs=0.1)


@pytest.mark.parametrize(("count", "parts", "size"), [(2048, 8, 256), (2049, 8, 260), (7, 2, 4), (2, 5, 1)])
def test_dealt_minibatches_have_one_size_and_leave_nothing_out(count, parts, size):
    index = torch.arange(count)[:, None]
    dealt = Sequences(index, index >= 0).dealt(parts)
    assert [len(minibatch) for minibatch in dealt] == [size] * min(parts, count)
    times = torch.cat([minibatch.rows for minibatch in dealt]).bincount(minlength=count)
    assert times.min() == 1 and times.max() <= 2
