"""The losses, against answers worked out by hand."""

from math import exp, log, sqrt

import numpy as np
import pytest
import torch
from torch import tensor

from sideline.algorithms.actor_critic import total_loss
from sideline.algorithms.dqn import q_loss
from sideline.algorithms.imitation.cloning import continuous_loss, imitation_errors
from sideline.algorithms.imitation.gail import Bottleneck, discriminator_loss
from sideline.algorithms.replay.drawing import corrections
from sideline.algorithms.returns import standardize
from sideline.algorithms.rewards.curiosity import hindsight_loss
from sideline.algorithms.sac import SquashedHead, attempt, critics_loss, wanted_entropies
from sideline.config.algorithms import SacSettings
from sideline.config.policy import NetworkSettings
from sideline.models.actions import Head
from sideline.models.critic import Critic
from tests.models.test_actions import AIM, NO_MASK, PEAK, PICK, hybrid, layout_of, near, with_bias


def test_advantages_are_standardised_over_the_steps_alone_and_equal_ones_become_zero():
    learn = tensor([True, False, True])
    assert standardize(tensor([1.0, 99, 5]), learn)[learn].tolist() == near([-1, 1])
    assert standardize(tensor([3.0, 99, 3]), learn)[learn].tolist() == [0, 0]


def test_an_actor_critics_loss_falls_with_its_gain_and_entropy():
    assert total_loss(tensor(1.0), tensor(6.0), tensor(5.0), 0.5, 0.1) == 1.5


def test_a_q_loss_is_weighted_and_grows_in_a_line_past_an_error_of_one():
    assert q_loss(tensor([0.5, 0]), tensor([0.0, 4]), tensor([4.0, 2])) == (4 * 0.125 + 2 * 3.5) / 2


def test_both_of_sacs_critics_answer_for_each_weighted_target():
    assert critics_loss(tensor([[2.0, 0], [3, 5]]), tensor([1.0, 3]), tensor([2.0, 4])) == (10 + 52) / 4


def test_priorities_are_corrected_by_weights_with_a_mean_of_one():
    assert corrections(np.array([1.0, 9]), 0.5).tolist() == near([1.5, 0.5])


def test_an_attempt_has_the_entropy_of_its_squashed_numbers_and_that_of_all_its_choices():
    # The noise takes the numbers to ln 2, where tanh is 0.6 and its slope 0.64, and to 0.
    normal = (log(2) - 1) / 2, 1 / 3
    numbers, chances, entropies = attempt(hybrid(), tensor([normal]))
    assert numbers[0].tolist() == near([0.6, 0])
    assert torch.cat(chances, 1)[0].tolist() == near([1 / 4, 0, 3 / 4, 1 / 5, 4 / 5])
    continuous = -2 * PEAK + log(6) + (normal[0] ** 2 + normal[1] ** 2) / 2 + log(0.64)
    discrete = -sum(chance * log(chance) for chance in (1 / 4, 3 / 4, 1 / 5, 4 / 5))
    assert entropies[0].tolist() == near([continuous, discrete])


def test_the_wanted_entropies_are_for_each_number_and_a_share_of_what_the_masks_allow():
    settings = SacSettings(continuous_entropy=-3, discrete_entropy=0.5)
    wanted = wanted_entropies(tensor([[1, 1, 1, 1, 0], [1, 0, 1, 1, 1]]), layout_of(PICK, AIM), settings)
    assert wanted.tolist() == near([-6, 0.5 * (log(3) + 2 * log(2)) / 2])


def test_cloning_moves_the_mean_by_its_error_alone_and_the_spread_towards_that_errors_size():
    dist_inputs = tensor([[1, 0, log(2), log(2)]], requires_grad=True)
    policy = Head(1, layout_of(AIM)).distribution(dist_inputs, NO_MASK)
    loss = continuous_loss(policy, tensor([[4.0, -2]]))
    loss.backward()
    assert loss.item() == pytest.approx((9 + (2 + 9 / 2) / 2 + 4 + (2 + 4 / 2) / 2) / 2, abs=1e-3)
    assert dist_inputs.grad[0].tolist() == pytest.approx([-3, 2, (2 - 9 / 2) / 4, 0], abs=1e-3)


def test_a_clone_of_a_teacher_with_no_spread_keeps_a_little():
    dist_inputs = tensor([[0, 0, log(0.01), log(0.001)]], requires_grad=True)
    continuous_loss(Head(1, layout_of(AIM)).distribution(dist_inputs, NO_MASK), torch.zeros(1, 2)).backward()
    # Below 0.005, it is widened as it would be there.
    assert dist_inputs.grad[0].tolist() == near([0, 0, 0, 0.001 * (1 - 4) / 4])


def test_a_squashed_mode_that_is_right_is_not_moved_to_narrow_the_spread():
    dist_inputs = tensor([[log(2), log(2), 0, 0]], requires_grad=True)
    policy = SquashedHead(1, layout_of(AIM)).distribution(dist_inputs, NO_MASK)
    continuous_loss(policy, torch.full((1, 2), 3 * 0.6)).backward()
    assert dist_inputs.grad[0, :2].tolist() == pytest.approx([0, 0], abs=1e-5)


def test_a_squashed_number_at_the_wrong_bound_has_a_finite_loss():
    policy = SquashedHead(1, layout_of(AIM)).distribution(tensor([[50.0, 50, 0, 0]]), NO_MASK)
    assert continuous_loss(policy, tensor([[-3.0, 3]])).isfinite()


def test_cloned_choices_cost_their_mean_cross_entropy_and_agree_only_if_all_do():
    dist_inputs = tensor([[0, 0, 0, 0, 0, log(6), log(3), 0, log(4)]] * 3)
    masks = tensor([[1, 0, 1, 1, 1]] * 3)
    shown = tensor([[2.0, 1, 0, 0], [2, 0, 0, 0], [1, 1, 0, 0]])  # the last was forbidden
    errors = imitation_errors(Head(1, layout_of(PICK, AIM)), dist_inputs, masks, shown)
    choices = -log(3 / 4 * 4 / 5 * 3 / 4 * 1 / 5 * 6 / 10 * 4 / 5) / 6
    assert errors["loss"].item() == pytest.approx(choices + 0.5, abs=1e-3)
    assert errors["agreement"].item() == near(2 / 3)
    alone = imitation_errors(Head(1, layout_of(PICK)), dist_inputs[:, 4:], masks, shown[:, :2])
    assert alone["loss"].item() == near(choices)


def test_the_discriminator_is_to_score_shown_steps_high_and_to_have_gentle_slopes():
    own, shown = tensor([[log(3)], [0]]), tensor([[log(4)], [0]])
    loss = discriminator_loss(own, shown, tensor([[3.0, 4, 0], [0, 0, 1]]))
    assert loss.item() == near(log(4 * 2) / 2 + log(5 / 4 * 2) / 2 + 0.1 * 13)


def test_a_bottleneck_charges_more_while_it_passes_too_much_and_never_pays():
    bottleneck, mean = Bottleneck(2), tensor([[3.0, 0], [1, 2], [0, 2]])
    bottleneck.log_std.data[0] = log(3)
    torch.manual_seed(0)
    code, cost = bottleneck.blur(mean)
    torch.manual_seed(0)
    torch.testing.assert_close(code, mean + tensor([3, 1]) * torch.randn(3, 2))
    excess = 18 / 2 / 3 + (9 - 1) / 2 - log(3) - 0.5
    assert cost.item() == near(5e-4 * excess**2)
    assert Bottleneck(2).blur(torch.zeros(1, 2))[1] == 0


def test_hindsight_costs_the_squared_error_of_numbers_and_each_branchs_cross_entropy():
    guess = tensor([[3, -1, 0, 0, log(2), log(3), 0], [1, 1, 0, 0, 0, 0, 0]])
    action = tensor([[1.0, 2, 0, 0, 1, 0, 1], [1, 1, 1, 0, 0, 1, 0]])
    choices = log(2 * 4 * 3 * 2) / 2
    assert hindsight_loss(guess, action, layout_of(PICK, AIM)).item() == near(13 / 2 + choices)
    assert hindsight_loss(guess[:, :2], action[:, :2], layout_of(AIM)).item() == near(13 / 2)


def test_a_critics_units_follow_the_returns_while_its_values_stay():
    critic, situation = Critic(1, NetworkSettings(hidden=(1,))), torch.ones(1, 1)
    critic.adapt(tensor([1.0, 5]))
    assert (critic.value(situation).item(), critic.normalize(tensor(7.0)).item()) == (3, 2)
    with_bias(critic.output, [2])
    critic.output.weight.data.fill_(3)
    value = critic.value(situation).item()
    critic.adapt(tensor([6.0, 12]))
    assert (critic.mean.item(), critic.deviation.item()) == near((6, sqrt((25 + 1 + 0 + 36) / 4)))
    assert critic.value(situation).item() == near(value)
    critic.updates.fill_(100)
    critic.adapt(tensor([16.0, 16]))
    assert (critic.mean.item(), critic.deviation.item()) == near((7, sqrt(0.9 * 15.5 + 0.09 * 100)))
    critic.adapt(tensor([-1.0, 1]) * exp(80))
    assert critic.mean == 7


@pytest.mark.parametrize(("returns", "deviation"), [(-300.0, 3), (0.0, 1e-4)])
def test_equal_returns_leave_a_critic_a_unit_to_divide_by(returns, deviation):
    critic = Critic(1, NetworkSettings(hidden=(1,)))
    critic.adapt(tensor([returns] * 2))
    assert critic.deviation.item() == near(deviation)
