"""One update of each algorithm and signal on two steps, with networks that give known numbers."""

from dataclasses import replace
from math import log, sqrt, tanh

import numpy as np
import pytest
import torch
from torch import nn, tensor

from sideline.algorithms.assembly import assemble
from sideline.config.algorithms import SETTINGS
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.network import Features
from sideline_client import Space, Status
from sideline_client.protocol.rows import Codec
from sideline_client.protocol.spaces import Spaces
from tests.models.test_actions import PEAK, near, with_bias

CHOICE = Space("discrete", sizes=(2,))
TINY = {"hidden": [1], "normalize": False}


def make(algo, action=CHOICE, **settings):
    """The algorithm keeps the losses that it is given, and takes no step."""
    settings = {"algo": algo, "gamma": 0.5, "batch_size": 2, "network": TINY} | settings
    spaces = Spaces(Space("box", (1,)), action)
    algorithm, losses = assemble(spaces, SETTINGS[algo].model_validate(settings)), []
    algorithm.optimizer.gradient, algorithm.optimizer.descend = losses.append, lambda *_: None
    algorithm.differentiate.refusal = "a replay makes no losses"
    return algorithm, losses


def two_steps(algorithm, actions=(0, 1), groups=(0, 0)):
    """One pays 1 and meets a time limit. The other pays 7 and truly ends. They had chances of 1/16 and 1."""
    rows = Codec(algorithm.network.spaces).blank(4)._replace(
        agent=np.array([0, 0, 1, 1]),
        status=np.uint8([Status.FIRST, Status.TRUNCATED, Status.FIRST, Status.TERMINATED]),
        reward=np.float32([0, 1, 0, 7]),
        observations=(np.float32([[1], [2], [3], [5]]),),
        action=np.float32(np.repeat(actions, 2)[:, None]),
        logp=np.log(np.float32([1 / 16, 1, 1, 1])),
        tick=np.array([0, 1, 0, 1]),
        group=np.int32(np.repeat(groups, 2)),
    )  # fmt: skip
    return Segments(rows, rows.agent, np.array([0, 1, 0, 1]), np.array([True, False, True, False]))


def on_policy(algo, **settings):
    """Its chances are 1/4 and 3/4, so the steps' ratios are 4 and 3/4. Everything is worth 4 to it."""
    algorithm, losses = make(algo, entropy=0.1, value_weight=0.25, **settings)
    with_bias(algorithm.network.head.output, [0, log(3)])
    algorithm.critic.mean.fill_(4)
    return algorithm, losses


ENTROPY = -log(1 / 4) / 4 - log(3 / 4) * 3 / 4


def test_ppo_weighs_stale_steps_by_a_capped_ratio_and_fits_its_critic_to_their_returns():
    ppo, losses = on_policy("ppo", epochs=2)
    metrics = ppo.update(two_steps(ppo), 0)
    # The returns are 3 and 7, so the advantages are standardised to -1 and 1, as the critic's targets are.
    gain = (-1 * 2 + 1 * 3 / 4) / 2
    assert (ppo.critic.mean.item(), ppo.critic.deviation.item()) == near((5, 2))
    assert [loss.item() for loss in losses] == near([0.25 * 1 - gain - 0.1 * ENTROPY] * 2)
    assert metrics == near(
        {"policy_loss": -gain, "value_loss": 1, "entropy": ENTROPY, "kl": 0, "value_mean": 4}
        | {"ratio_error": (3 + 1 / 4) / 2, "learning_rate": 1e-3}
    )


def test_ppo_reports_how_far_its_last_epoch_is_from_where_it_began():
    ppo, _ = on_policy("ppo", epochs=2)
    ppo.optimizer.descend = lambda *_: with_bias(ppo.network.head.output, [0, 0])
    assert ppo.update(two_steps(ppo), 0)["kl"] == near(log(1 / 2 * 3 / 2) / 2)


def test_impala_truncates_the_ratio_in_its_returns_and_in_its_gradient():
    impala, losses = on_policy("impala")
    impala.critic.updates.fill_(1)  # so it keeps its value of 4, and half of its mean and variance
    metrics = impala.update(two_steps(impala), 0)
    # The errors are -1 and 3, so the returns are 4 - 1 and 4 + 3 * 3/4.
    variance = (1 + 1.625**2) / 2 + 0.625**2 / 4
    gain, value_loss = (-1 * log(1 / 4) + 3 / 4 * log(3 / 4)) / 2, (1 + 2.25**2) / 2 / variance
    assert [loss.item() for loss in losses] == near([0.25 * value_loss - gain - 0.1 * ENTROPY])
    assert metrics == near(
        {"policy_loss": -gain, "value_loss": value_loss, "entropy": ENTROPY, "value_mean": 4}
        | {"ratio_error": (3 + 1 / 4) / 2, "learning_rate": 1e-3}
    )


@pytest.mark.parametrize("algo", ["ppo", "impala"])
def test_metrics_are_means_over_the_minibatches(algo):
    algorithm, _ = on_policy(algo, minibatch_size=1)
    segments = two_steps(algorithm)
    segments.rows.logp[0] = log(1 / 4)
    metrics = algorithm.update(segments, 0)
    assert (metrics["entropy"], metrics["ratio_error"]) == near((ENTROPY, 1 / 8))


def test_a_member_that_leaves_as_its_group_plays_on_gets_what_is_owed_to_it_at_the_games_strength():
    poca, _ = on_policy("poca", rewards={"game": 2})
    segments = two_steps(poca, groups=(1, 1))
    segments.rows.status[:] = Status.FIRST, Status.TERMINATED, Status.FIRST, Status.TERMINATED
    segments.rows.tick[3] = 2
    batch = poca.rewarded_batch(segments)
    estimates = poca.estimate(segments, batch, poca.network.sequences(segments))
    # The first to leave earns 1, and a step later the 7 that its mate goes on to earn.
    assert estimates.advantages[0].item() == near(2 * (1 + 0.5 * 7))


def test_poca_pays_each_member_its_mates_rewards_and_takes_off_the_baseline():
    poca, _ = on_policy("poca", rewards={"game": 2})
    poca.baseline.mean.fill_(1)
    segments = two_steps(poca, groups=(1, 1))
    segments.rows.status[3] = Status.TRUNCATED
    batch = poca.rewarded_batch(segments)
    estimates = poca.estimate(segments, batch, poca.network.sequences(segments))
    assert estimates.advantages[batch.learn].tolist() == near([2 * (1 + 7) + 2 - 1] * 2)


def test_pocas_critics_are_both_fitted_to_returns_that_stop_at_a_true_ending():
    poca, _ = on_policy("poca")
    batch = poca.rewarded_batch(segments := two_steps(poca))
    estimates = poca.estimate(segments, batch, poca.network.sequences(segments))
    assert estimates.advantages[batch.learn].tolist() == near([3, 7])
    with_bias(poca.baseline.output, [3])
    # In the critics' units, the first return is -1.
    assert poca.value_loss(tensor([0]), torch.zeros(1, 1), *estimates.for_critics).item() == near(
        (1 + 16) / 2
    )


def replayed(algorithm, **steps):
    segments = two_steps(algorithm, **steps)
    algorithm.replay.add(segments, Batch.of(segments, algorithm.network.layout))
    return algorithm.replay.minibatch(np.array([0, 2]), np.float32([3, 1]))


@pytest.mark.parametrize(("double", "onward"), [(True, 4), (False, 10)])
def test_dqn_learns_towards_its_target_network_and_prioritises_by_the_error(double, onward):
    dqn, losses = make("dqn", double=double, dueling=False, priority=1, tau=0.25)
    with_bias(dqn.network.head.advantages, [1, 2])
    with_bias(dqn.target.head.advantages, [10, 4])
    report = dqn.learn(replayed(dqn), 0)
    errors = 1 + 0.5 * onward - 1, 7 - 2
    assert losses[0].item() == near((3 * (errors[0] - 0.5) + errors[1] - 0.5) / 2)
    assert report["value_mean"] == 1.5
    assert dqn.replay.ring.priorities[[0, 2]] == pytest.approx(errors, abs=1e-3)
    assert dqn.target.head.advantages.bias.tolist() == [7.75, 3.5]


def worth(critics, values):
    """Makes the twin critics give these values, [2, choices], whatever they see."""
    critics.weights[-1].data.zero_()
    critics.biases[-1].data = tensor(values, dtype=torch.float32)[:, None]


def test_sac_learns_soft_values_from_its_targets_and_a_policy_from_its_critics():
    sac, losses = make("sac", temperature=2, discrete_entropy=0.5, priority=1)
    with_bias(sac.network.head.output, [0, log(3)])
    worth(sac.critics, [[1, 5], [3, 7]])
    worth(sac.target, [[8, 8], [0, 8]])
    report = sac.learn(replayed(sac), 0)
    target = 1 + 0.5 * (6 + 2 * ENTROPY)
    value_loss = (3 * ((target - 1) ** 2 + (target - 3) ** 2) + 2**2) / 4
    policy_loss = -(4 + 2 * ENTROPY)
    assert report == near(
        {"policy_loss": policy_loss, "value_loss": value_loss, "value_mean": 4}
        | {"discrete_entropy": ENTROPY, "discrete_temperature": 2}
    )
    excess = ENTROPY - 0.5 * log(2)
    assert losses[0].item() == near(value_loss + policy_loss + log(2) * excess)
    assert sac.replay.ring.priorities[[0, 2]] == pytest.approx([target - 2, 1], abs=1e-3)

    # Each part of the loss moves its own weights only.
    losses[0].backward()
    assert sac.log_temperatures.grad.tolist() == near([0, excess])
    of_critics = [3 * (1 - target) / 2, (5 - 7) / 2, 3 * (3 - target) / 2, 0]
    assert sac.critics.biases[-1].grad.flatten().tolist() == near(of_critics)
    slope = 3 / 16 * (4 - 2 * log(3))  # of the soft value, in the second logit
    assert sac.network.head.output.bias.grad.tolist() == near([slope, -slope])


def test_sacs_critics_see_a_number_from_minus_one_to_one_whatever_its_bounds(monkeypatch):
    aim = Space("box", (1,), low=(0,), high=(6,), spread=3)
    sac, _ = make("sac", aim, temperature=1, network=TINY | {"activation": "tanh"})
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    with_bias(sac.network.head.output, [0, 0])
    sac.critics.weights[0].data = tensor([[[0.0], [2]]] * 2)
    sac.critics.weights[1].data.fill_(2)
    report = sac.learn(replayed(sac, actions=(1.5, 3)), 0)
    assert report["value_mean"] == near(tanh(1) + tanh(2))
    assert report["policy_loss"] == near(PEAK)


@pytest.mark.parametrize("algo", ["dqn", "sac"])
def test_hidden_layers_learn_from_an_observation_that_is_always_zero(algo):
    torch.manual_seed(0)
    algorithm, losses = make(algo, network={})
    minibatch = replayed(algorithm)
    minibatch.batch.observations[0].zero_()
    algorithm.learn(minibatch, 0)
    losses[0].backward()
    assert algorithm.network.torso[0].bias.grad.any()
    assert algo == "dqn" or algorithm.critics.biases[0].grad.any()


def test_sacs_policy_cannot_please_its_critics_by_changing_what_they_see():
    sac, _ = make("sac")
    situation = torch.ones(1, 1, requires_grad=True)
    tried, _ = sac._try_out(Features(tensor([0]), torch.ones(1, 1), situation), torch.ones(1, 2), sac.critics)
    tried.sum().backward()
    assert situation.grad is None


def test_to_sacs_critics_an_action_is_worth_the_mean_of_its_branches():
    sac, _ = make("sac", Space("multi_discrete", (2,), sizes=(2, 2)))
    worth(sac.critics, [[1, 3, 5, 9]] * 2)
    chances = [tensor([[0.5, 0.5]]), tensor([[0.0, 1]])]
    assert sac.critics(torch.ones(1, 1), torch.ones(1, 0), chances).tolist() == [[5.5]] * 2


def test_a_priority_is_a_power_of_the_errors_size_and_always_finite_and_above_zero():
    dqn, _ = make("dqn", priority=0.5)
    minibatch = replayed(dqn)
    for errors in ([-9.0, 0], [1, float("nan")]):
        dqn.replay.prioritize(minibatch, tensor(errors))
        assert dqn.replay.ring.priorities[[0, 2]] == pytest.approx([3, 0.01], abs=1e-4)


def signal_of(name, width=1, **settings):
    """Its first layers pass the observation on as it is."""
    network = TINY | {"activation": "relu", "hidden": [width]}
    algorithm, _ = make("ppo", rewards={"game": 3, name: {"network": network} | settings})
    signal = algorithm.rewards.signals[name]
    for layer in signal.modules():
        if isinstance(layer, nn.Linear):
            layer.weight.data.fill_(1)
            layer.bias.data.zero_()
    return algorithm, signal, Batch.of(two_steps(algorithm), algorithm.network.layout)


def test_distillation_pays_its_capped_error_on_the_outcome_less_the_usual():
    algorithm, rnd, batch = signal_of("rnd", width=2, strength=1 / 128)
    rnd.predictor[1].weight.data.fill_(0.5)
    rnd.target[1].weight.data.fill_(1.5)
    assert rnd.loss(batch, tensor([0, 2])) == 2 * (4**2 + 10**2) / 2
    for _ in range(2):
        assert algorithm.rewards.prepare(batch) == {"rnd_reward": (0.25 + 1) / 2}
    assert algorithm.rewards(batch)[batch.learn].tolist() == [3 - 0.375, 21 + 0.375]


def test_curiosity_pays_for_the_error_of_its_foresight():
    _, curiosity, batch = signal_of("curiosity", width=2)
    with_bias(curiosity.foresight[1], [1, 1])
    with_bias(curiosity.hindsight[1], [0, 0])
    assert curiosity.earned(batch, tensor([0, 2])).tolist() == [1, 16]
    assert curiosity.loss(batch, tensor([0, 2])).item() == near(0.8 * log(2) + 0.2 * 8.5)


def test_gail_pays_for_passing_as_shown_and_learns_to_tell_the_two_apart():
    _, gail, batch = signal_of("gail")
    gail.output.weight.data.fill_(log(3))
    assert gail.earned(batch, tensor([0])) == 0
    gail._shown = replace(batch, observations=(torch.full((4, 1), 2.0),)), tensor([0])
    assert gail.earned(batch, tensor([0, 2])).tolist() == near([log(4), log(28)])
    expected = log(sqrt(4 * 28)) + log(10 / 9) + 0.1 * log(3) ** 2
    loss = gail.loss(batch, tensor([0, 2]))
    assert loss.item() == near(expected)
    loss.backward()
    assert gail.output.weight.grad.item() == near((3 / 4 + 3 * 27 / 28) / 2 - 2 / 10 + 0.2 * log(3))


def test_gail_adds_its_bottlenecks_charge():
    _, gail, batch = signal_of("gail", use_vail=True)
    with_bias(gail.bottleneck.mean, [3])
    with_bias(gail.output, [0])
    gail._shown = batch, tensor([0])
    # The code holds 4.5 nats, which is 4 too many.
    assert gail.loss(batch, tensor([0, 2])).item() == near(2 * log(2) + 5e-4 * 4**2)
