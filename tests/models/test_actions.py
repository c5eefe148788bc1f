"""The action distributions, against answers worked out by hand."""

from math import e, log, pi, tanh

import pytest
import torch
from torch import tensor

from sideline.algorithms.dqn import EpsilonGreedyHead
from sideline.algorithms.sac import SquashedHead
from sideline.config.algorithms import DqnSettings
from sideline.models.actions import ActionLayout, Head, PolicyGradientHead
from sideline_client import Space
from sideline_client.protocol.spaces import Spaces

PEAK = -0.5 * log(2 * pi)  # the log of a standard normal's density at its mean
AIM = Space("box", (2,), low=(2, 0), high=(8, 1), spread=3)
PICK = Space("multi_discrete", (2,), sizes=(3, 2), starts=(-1, 5))
NO_MASK = torch.zeros(1, 0)


def layout_of(*parts):
    return ActionLayout(Spaces(Space("box", (1,)), Space("tuple", parts=parts)))


def near(expected):
    return pytest.approx(expected, rel=1e-5, abs=1e-6)


def with_bias(layer, values):
    layer.weight.data.zero_()
    layer.bias.data = tensor(values, dtype=torch.float32)


def hybrid():
    """Means of 1 and -1, deviations of 2 and 3, and chances of (1/4, forbidden, 3/4) and (1/5, 4/5)."""
    dist_inputs = tensor([[1, -1, log(2), log(3), 0, 50, log(3), 0, log(4)]])
    return Head(1, layout_of(PICK, AIM)).distribution(dist_inputs, tensor([[1, 0, 1, 1, 1]]))


def test_a_sample_is_played_in_the_games_order_scale_and_bounds():
    layout, sample = layout_of(PICK, AIM), tensor([[2, 1, 1.5, -9], [0, 0, 9, 1.5]])
    assert layout.play(sample).tolist() == [[1, 6, 6.5, 0], [-1, 5, 8, 0.75]]
    assert layout.renumber(sample).tolist() == [[1, 6, 1.5, -9], [-1, 5, 9, 1.5]]
    assert layout.unplay(tensor([[9, 4, 6.5, -1]]))[0].tolist() == near([2, 0, 1.5, -3])
    assert layout.encode(sample)[0].tolist() == [1.5, -9, 0, 0, 1, 0, 1]
    assert layout.encode_played(sample)[0].tolist() == near([1.5, -3, 0, 0, 1, 0, 1])
    assert layout_of(PICK).play(tensor([[2.0, 0]])).tolist() == [[1, 5]]


def test_a_number_with_no_useful_range_is_played_unscaled_from_its_nearest_bound():
    inf = float("inf")
    layout = layout_of(Space("box", (5,), low=(-inf, 3, 4, -1e6, 0), high=(inf, inf, 4, 1e6, 1e6)))
    assert layout.play(torch.full((1, 5), 0.5)).tolist() == [[0.5, 3.5, 4, 0.5, 750_000]]
    assert layout.unplay(tensor([[2.0, 5, 4, 2, 0]])).tolist() == [[2, 2, 0, 2, -1]]


def test_noise_moves_a_number_by_its_deviation_and_a_choice_only_to_a_legal_one():
    assert hybrid().sample(torch.zeros(1, 7)).tolist() == [[2, 1, 1, -1]]
    assert hybrid().sample(tensor([[1.5, -2, 2, 99, 0, 2, 0]]))[0].tolist() == near([0, 0, 4, -7])
    choice = Head(1, layout_of(PICK)).distribution(tensor([[0.0, 1, 0, 1, 0]]), torch.ones(1, 5))
    assert choice.sample(tensor([[0.0, 0, 2, 0, 0]])).tolist() == [[2, 0]]


def test_a_choice_may_be_declared_before_a_number():
    head = Head(1, layout_of(Space("discrete", sizes=(2,)), Space("box", (1,))))
    policy = head.distribution(tensor([[7.0, 0, 0, 1]]), torch.ones(1, 2))
    assert policy.sample(torch.zeros(1, 3)).tolist() == [[1, 7]]


def test_a_samples_log_probability_is_the_sum_of_its_parts():
    # The numbers lie 2 and 3 deviations from their means.
    numbers = 2 * PEAK - log(2) - log(3) - 2 - 4.5
    assert hybrid().log_prob(tensor([[2.0, 0, 5, -10]])).tolist() == near([log(3 / 4 / 5) + numbers])
    one = Head(1, layout_of(Space("discrete", sizes=(2,))))
    one = one.distribution(tensor([[0, log(3)]] * 2), torch.ones(2, 2))
    assert one.log_prob(tensor([[0.0], [1]])).tolist() == near([log(1 / 4), log(3 / 4)])


def test_the_entropy_is_the_sum_of_the_parts_and_counts_no_forbidden_choice():
    choices = -sum(chance * log(chance) for chance in (1 / 4, 3 / 4, 1 / 5, 4 / 5))
    assert hybrid().entropy().tolist() == near([choices + log(2 * pi * e) + log(2) + log(3)])


def test_a_policy_gradients_head_gives_means_then_its_own_deviations_then_logits():
    head = PolicyGradientHead(1, layout_of(PICK, AIM))
    with_bias(head.output, range(1, 8))
    head.log_std.data = tensor([-1, 0.5])
    assert head(torch.ones(1, 1)).tolist() == [[1, 2, -1, 0.5, 3, 4, 5, 6, 7]]


def test_a_new_policy_has_almost_no_preference():
    assert PolicyGradientHead(4, layout_of(PICK))(torch.ones(1, 4)).abs().max() < 0.03


def test_a_squashed_heads_deviation_starts_at_one_and_stays_within_its_bounds():
    head = SquashedHead(1, layout_of(Space("box", (3,), low=(-1,), high=(1,)), Space("discrete", sizes=(2,))))
    with_bias(head.output, [1, 2, 3, -1e6, 0, 1e6, 4, 5])
    assert head(torch.ones(1, 1))[0].tolist() == near([1, 2, 3, -5, 0, 2, 4, 5])


def test_a_squashed_number_reaches_its_bounds_and_has_a_finite_density_there():
    head = SquashedHead(1, layout_of(AIM))
    policy = head.distribution(tensor([[0, 1, log(2), 0]]), NO_MASK)
    drawn = policy.sample(tensor([[log(2) / 2, -1]]))
    # tanh(ln 2) is 0.6, where its slope is 0.64.
    assert drawn[0].tolist() == near([3 * 0.6, 3 * tanh(0)])
    assert policy.log_prob(drawn).tolist() == near([2 * PEAK - log(2) - log(2) ** 2 / 8 - log(0.64) - 0.5])
    assert policy.log_prob(tensor([[3.0, -3]])).isfinite().all()


def test_dueling_values_are_the_states_plus_each_branchs_centred_advantages():
    head = EpsilonGreedyHead(1, layout_of(PICK), DqnSettings())
    with_bias(head.advantages, [1, 2, 6, 0, 4])
    with_bias(head.value, [10])
    assert head(torch.ones(1, 1)).tolist() == [[8, 9, 13, 8, 12]]


def test_epsilon_is_shared_evenly_among_each_branchs_legal_choices():
    head = EpsilonGreedyHead(1, layout_of(PICK), DqnSettings(epsilon=0.2))
    policy = head.distribution(tensor([[1.0, 9, 2, 5, 4]]), tensor([[1, 0, 1, 0, 1]]))
    assert torch.cat(policy.log_probs, 1).exp()[0].tolist() == near([0.1, 0, 0.9, 0, 1])
    head.epsilon.zero_()
    policy = head.distribution(tensor([[1.0, 9, 2, 5, 4]]), torch.ones(1, 5))
    assert policy.entropy().tolist() == near([0])


def test_at_an_epsilon_of_one_greedy_play_still_takes_the_best_choice():
    head = EpsilonGreedyHead(1, layout_of(PICK), DqnSettings(epsilon=1))
    policy = head.distribution(tensor([[1.0, 9, 2, 4, 5]] * 2), tensor([[1] * 5, [0] * 5]))
    assert policy.sample(torch.zeros(2, 5))[0].tolist() == [1, 1]
    assert policy.log_prob(torch.zeros(2, 2)).isfinite().all()  # an ending's mask may allow nothing
