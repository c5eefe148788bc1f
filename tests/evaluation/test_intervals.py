import pytest

from sideline.evaluation.intervals import Estimate, difference, mean_of, share_of


@pytest.mark.parametrize(("count", "quantile"), [(2, 12.706), (4, 3.182), (10, 2.262), (1000, 1.962)])
def test_a_mean_has_students_interval(count, quantile):
    found = mean_of([4, 6] * (count // 2))  # whose standard error is 1 / sqrt(count - 1)
    assert (found.high - 5) * (count - 1) ** 0.5 == pytest.approx(quantile, abs=2e-3)
    assert found.low + found.high == pytest.approx(10)


def test_a_difference_from_a_baseline_without_noise_has_the_samples_own_interval():
    found, alone = difference([1, 2, 6], [0] * 50), mean_of([1, 2, 6])
    assert (found.low, found.high) == pytest.approx((alone.low, alone.high))


def test_equally_noisy_groups_pool_their_degrees_of_freedom():
    assert difference([4, 6], [0, 2]).high == pytest.approx(4 + 4.303 * 2**0.5, abs=2e-3)


def test_one_sample_is_on_no_side_of_anything():
    assert difference([100], [1, 2]) == Estimate(98.5)
    assert Estimate(98.5).side_of(0) == 0


def test_winning_every_game_leaves_some_doubt():
    found = share_of(10, 10)
    assert (found.mean, found.low, found.high) == pytest.approx((1, 0.7225, 1), abs=1e-4)
