from math import log

import pytest
import torch
from torch import tensor

from sideline.algorithms.categorical import CLASSES, CategoricalCritics, ValueRange, blurred, cross_entropy
from sideline.models.actions import ActionLayout
from sideline_client import Space
from sideline_client.protocol.spaces import Spaces

SHARES = torch.linspace(0, 1, CLASSES)


def test_a_blurred_target_keeps_its_value_between_classes_and_stays_within_them():
    chances = blurred(tensor([0.31, 0.5, 7]), SHARES)
    assert (chances @ SHARES).tolist()[:2] == pytest.approx([0.31, 0.5], abs=1e-5)
    assert chances[2].argmax() == CLASSES - 1 and chances.sum(1).tolist() == pytest.approx([1] * 3)


def test_both_critics_answer_for_each_weighted_target():
    logits = tensor([[[0, log(3)], [0, 0]], [[0, 0], [0, 0]]])
    loss = cross_entropy(logits, tensor([[0, 1], [0.5, 0.5]]), tensor([3.0, 1]))
    assert loss.item() == pytest.approx((3 * log(4 / 3) + 5 * log(2)) / 4)


def test_the_range_spans_the_returns_across_batches_and_a_true_ending_cuts_them():
    values = ValueRange()
    values.observe(tensor([4.0, 4]), tensor([0.5, 0.5]))
    values.observe(tensor([4.0, -1]), tensor([0.0, 0]))
    values.observe(tensor([7.0]), tensor([0.5]))
    # The sums are 4, 6 and 7, then -1, then 7. The margins are a quarter of those 8.
    assert [bound.item() for bound in values.bounds()] == [-3, 12]


def test_a_game_that_has_paid_nothing_has_a_range_all_the_same():
    values = ValueRange()
    values.observe(torch.zeros(3), torch.ones(3))
    values.observe(torch.zeros(0), torch.zeros(0))
    assert [bound.item() for bound in values.bounds()] == [-0.25, 1.5]


def test_choices_add_up_and_the_expectation_over_a_branch_is_exact():
    layout = ActionLayout(Spaces(Space("box", (1,)), Space("multi_discrete", (2,), sizes=(2, 2))))
    critics = CategoricalCritics(1, layout, (1,))
    # A narrow Gaussian around 0.5, which each choice's logits shift.
    parts = [-200 * (SHARES - 0.5) ** 2, *(400 * shift * SHARES for shift in (0, 0.1, -0.2, 0.05))]
    parts = torch.stack(parts).expand(2, 1, -1, -1)
    assert critics.share(critics.logits(parts, tensor([[0.0, 1, 1, 0]]))).item() == pytest.approx(0.4)
    chances = [tensor([[0.25, 0.75]]), tensor([[0.5, 0.5]])]
    assert critics.expected(parts, chances).item() == pytest.approx(0.5 + 0.075 - 0.075)
    chances[1] = tensor([[0.0, 1]])
    assert critics.expected(parts, chances).item() == pytest.approx(0.625)
