import pytest
import torch

from sideline.algorithms.returns import accumulate, gae


def test_accumulate_solves_the_recurrence_at_any_length():
    generator = torch.Generator().manual_seed(0)
    for length in (1, 2, 3, 8, 37):
        terms, factors = torch.rand(2, length, generator=generator)
        expected, total = [], 0.0
        for term, factor in zip(terms.flip(0), factors.flip(0), strict=True):
            expected.insert(0, total := float(term + factor * total))
        assert accumulate(terms, factors).tolist() == pytest.approx(expected, rel=1e-5)


def test_accumulate_goes_on_past_a_first_row_that_ends_its_chain():
    assert accumulate(torch.ones(4), torch.tensor([0, 0.5, 0.5, 0])).tolist() == [1, 1.75, 1.5, 1]


def test_gae_bootstraps_after_a_time_limit_but_not_after_an_ending_and_never_crosses_segments():
    # Two steps and a time limit, then one step and a true ending. Both final observations are worth 9.
    learn = torch.tensor([True, True, False, True, False])
    rewards, values = torch.tensor([1.0, 2, 99, 3, 99]), torch.tensor([4.0, 6, 9, 1, 9])
    discounts = torch.tensor([0.5, 0.5, 0.5, 0, 0.5])
    # Errors: 1 + 3 - 4 = 0, 2 + 4.5 - 6 = 0.5, and 3 + 0 - 1 = 2.
    assert gae(rewards, discounts, values, learn, lam=0.8).tolist() == pytest.approx([0.2, 0.5, 0, 2, 0])
