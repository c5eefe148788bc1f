import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

from sideline.algorithms.impala import policy_gradient
from sideline.algorithms.returns import gae, vtrace
from sideline_client import Status
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

AGENTS = np.arange(32)
QUICK = {"algo": "impala", "batch_size": 128, "minibatch_size": 32, "horizon": 1}
# Three steps that a time limit ends, and then one that truly ends.
REWARDS, DISCOUNTS = torch.tensor([1.0, 2, 3, 99, 4, 99]), torch.tensor([0.5, 0.5, 0.5, 0.5, 0, 0.5])
VALUES, LEARN = torch.tensor([1.0, 2, 4, 8, 2, 99]), torch.tensor([1, 1, 1, 0, 1, 0]).bool()


def step(rehearsal, status, rewards, observations, **options):
    return rehearsal.step(AGENTS, np.full(32, status), np.broadcast_to(rewards, 32), observations, **options)


def test_vtrace_truncates_ratios_at_one_and_stops_at_an_ending():
    # The errors are 1, 2, 3 and 2. From the back, the corrections are 0.5 * 3 = 1.5, then
    # 1 * (2 + 0.5 * 1.5) = 2.75, then 0.25 * (1 + 0.5 * 2.75) = 0.59375.
    ratios = torch.tensor([0.25, 7, 0.5, 9, 0.5, 9])
    targets, advantages = vtrace(REWARDS, DISCOUNTS, VALUES, ratios, LEARN, lam=1)
    assert targets[LEARN].tolist() == [1.59375, 4.75, 5.5, 3]
    assert advantages[LEARN].tolist() == [2.375, 2.75, 3, 2]


def test_vtrace_of_fresh_steps_is_the_generalised_advantage():
    targets, advantages = vtrace(REWARDS, DISCOUNTS, VALUES, torch.ones(6), LEARN, lam=0.9)
    torch.testing.assert_close(advantages, gae(REWARDS, DISCOUNTS, VALUES, LEARN, 0.9))
    torch.testing.assert_close(targets, VALUES + advantages)


def test_an_action_that_has_become_unlikely_counts_for_less_and_none_counts_for_more():
    logp = torch.tensor([0.1, 0.8]).log().requires_grad_()
    policy_gradient(logp, torch.tensor([0.4, 0.4]).log(), torch.tensor([2.0, -3])).sum().backward()
    assert logp.grad.tolist() == pytest.approx([0.5, -3])


def test_a_hybrid_action_is_learned_from_steps_that_older_weights_chose():
    rehearsal = Rehearsal(NUMBER, Dict([("jump", Discrete(2)), ("aim", Box(-1, 1, (1,)))]), **QUICK)
    random, actors = np.random.default_rng(0), [rehearsal.actor] * 4
    for _ in range(100):
        up = random.random(32) < 0.5
        action = step(rehearsal, Status.FIRST, 0, up[:, None] * 1.0)
        scores = ((action["jump"] == up) + ((action["aim"][:, 0] < 0) == up) * 1.0) / 2
        step(rehearsal, Status.TERMINATED, scores, up[:, None] * 1.0)
        if rehearsal.learn():
            actors.append(rehearsal.actor)
            rehearsal.actor = actors.pop(0)
    assert scores.mean() > 0.85
    assert rehearsal.intake.counts.dropped == 0


def test_actions_from_outside_are_not_learned_from():
    rehearsal = Rehearsal(NUMBER, Discrete(2), **QUICK)
    for _ in range(8):
        step(rehearsal, Status.FIRST, 0, np.zeros((32, 1)), actions=np.ones(32, int))
        step(rehearsal, Status.TERMINATED, 1, np.zeros((32, 1)))
    assert rehearsal.take() is None
    assert rehearsal.intake.counts.not_for_training == 256
