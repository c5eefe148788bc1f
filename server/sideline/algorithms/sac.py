"""Soft actor-critic (Haarnoja et al., 2018), for continuous, discrete and hybrid actions.

The critics take an action's continuous numbers as input, and give a value for each choice of each branch.
An action is worth the mean over its branches, so the expectation over choices is exact, not sampled.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sideline.algorithms.off_policy import Judgement, OffPolicy
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.replay.drawing import Minibatch
from sideline.config.algorithms import SacSettings
from sideline.config.policy import NetworkSettings
from sideline.models.actions import WIDEST_RANGE, ActionLayout, Distribution, Head, gaussian_log_density
from sideline.models.layers import ACTIVATIONS, first_bias, linear
from sideline.models.network import Features, Network
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Spaces


def squashed_log_density(raw: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Of tanh(raw), where `raw` is Gaussian. All are [N, continuous]."""
    log_slope = 2 * (math.log(2) - raw - functional.softplus(-2 * raw))
    return gaussian_log_density(raw, mean, log_std) - log_slope


def soft_values(values: Tensor, entropies: Tensor, temperatures: Tensor) -> Tensor:
    """The lower of the critics' values [2, N], plus each kind of entropy [N, 2] at its temperature [2]."""
    return values.amin(0) + entropies @ temperatures


def critics_loss(values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of both critics' squared errors. values: [2, N]; targets, weights: [N]."""
    return (weights * (values - targets).square()).mean()


def attempt(policy: Distribution, normal: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
    """The numbers from -1 to 1 that this noise draws, each branch's chances, and both entropies, [N, 2]."""
    raw = policy.mean + policy.log_std.exp() * normal
    continuous = -squashed_log_density(raw, policy.mean, policy.log_std).sum(1)
    chances = [log_probs.exp() for log_probs in policy.log_probs]
    terms = (-(p * log_p).sum(1) for p, log_p in zip(chances, policy.log_probs, strict=True))
    return raw.tanh(), chances, torch.stack([continuous, sum(terms, torch.zeros_like(continuous))], 1)


def wanted_entropies(mask: Tensor, layout: ActionLayout, settings: SacSettings) -> Tensor:
    """The targets for the continuous numbers and for the choices, [2], in rows with these masks."""
    one = mask.new_ones((), dtype=torch.float32)
    most = sum((legal.float().sum(1).log().mean() for legal in layout.by_branch(mask)), 0 * one)
    return torch.stack(
        [settings.continuous_entropy * layout.continuous * one, settings.discrete_entropy * most]
    )


def policy_in(features: Features, network: Network, mask: Tensor) -> Distribution:
    """`mask` is that of the batch whose rows the features are of."""
    return network.head.distribution(network.head(features.hidden), mask[features.rows])


def taken_actions(network: Network, samples: Tensor) -> tuple[Tensor, Tensor]:
    """As critics take them: their numbers from -1 to 1, and their choices one-hot."""
    taken, count = network.layout.encode(samples), network.layout.continuous
    return taken[:, :count] / network.head.get_buffer("reach"), taken[:, count:]


def entropy_report(layout: ActionLayout, entropies: Tensor, temperatures: Tensor) -> dict[str, Tensor]:
    """For the kinds of action that the game has."""
    kinds = {"continuous": layout.continuous, "discrete": layout.branches}
    return {
        f"{kind}_{name}": values[index]
        for index, (kind, present) in enumerate(kinds.items())
        for name, values in (("entropy", entropies), ("temperature", temperatures))
        if present
    }


@dataclass(frozen=True)
class Squashed(Distribution):
    """Its continuous numbers pass through tanh. Their density is for bounds of -1 and 1."""

    reach: Tensor  # [continuous], the sample that plays as the upper bound

    def draw(self, normal: Tensor) -> Tensor:
        return super().draw(normal).tanh() * self.reach

    def log_density(self, continuous: Tensor) -> Tensor:
        unit = (continuous / self.reach).clamp(-0.999999, 0.999999)
        return squashed_log_density(0.5 * ((1 + unit) / (1 - unit)).log(), self.mean, self.log_std)


class SquashedHead(Head):
    LOG_STD = (-5.0, 2.0)
    reach: Tensor

    def __init__(self, inputs: int, layout: ActionLayout) -> None:
        super().__init__(inputs, layout)
        self.output = linear(inputs, layout.continuous + layout.encoded_size, gain=0.01)
        reach = layout.split(layout.unplay(layout.high[None]))[0][0]
        self.register_buffer("reach", torch.where(reach > 0, reach, 1), persistent=False)

    def forward(self, hidden: Tensor) -> Tensor:
        output, count, (low, high) = self.output(hidden), self.layout.continuous, self.LOG_STD
        if not count:
            return output
        # A clamp would have no gradient to come back by. The shift makes an output of 0 a deviation of 1.
        log_std = low + (high - low) * (output[:, count : 2 * count] + math.log(-low / high)).sigmoid()
        parts = [output[:, :count], log_std]
        return torch.cat([*parts, output[:, 2 * count :]] if self.layout.branches else parts, 1)

    def distribution(self, dist_inputs: Tensor, mask: Tensor) -> Squashed:
        return Squashed(**vars(super().distribution(dist_inputs, mask)), reach=self.reach)


def squashed_network(spaces: Spaces, settings: SacSettings) -> Network:
    for leaf in spaces.action.leaves:
        if leaf.kind == "box" and (np.subtract(*leaf.bounds) < -WIDEST_RANGE).any():
            raise Mismatch(
                f"--algo {settings.algo} needs bounds on continuous actions, but the game's are {leaf}. "
                "Declare bounds, or use --algo ppo."
            )
    return Network(spaces, settings, SquashedHead)


class TwinCritics(nn.Module):
    """Two networks that run as one, since small layers cost more in calls than in arithmetic."""

    def __init__(self, situation: int, layout: ActionLayout, settings: NetworkSettings) -> None:
        super().__init__()
        sizes = list(pairwise([situation + layout.continuous, *settings.hidden, sum(layout.branches) or 1]))
        self.weights = nn.ParameterList(
            torch.empty(2, *size).uniform_(-1, 1).div_(size[0] ** 0.5) for size in sizes
        )
        bias = first_bias(settings.activation)
        self.biases = nn.ParameterList(torch.full((2, 1, outputs), bias) for _, outputs in sizes)
        self.activation = ACTIVATIONS[settings.activation]()

    def forward(
        self, situation: Tensor, numbers: Tensor, chances: list[Tensor], fixed: bool = False
    ) -> Tensor:
        """[2, N], expected under each branch's `chances`. If `fixed`, only the inputs get a gradient."""
        x = torch.cat([situation, numbers], 1).expand(2, -1, -1)
        for depth, layer in enumerate(zip(self.biases.parameters(), self.weights.parameters(), strict=True)):
            bias, weight = (tensor.detach() if fixed else tensor for tensor in layer)
            x = torch.baddbmm(bias, self.activation(x) if depth else x, weight)
        return (x * torch.cat(chances, 1)).sum(2) / len(chances) if chances else x.squeeze(2)


class Sac(OffPolicy):
    """Sensors and memory are shared by the policy and the critics, and have no target copy."""

    settings: SacSettings

    def __init__(self, spaces: Spaces, settings: SacSettings) -> None:
        super().__init__(squashed_network(spaces, settings), settings)
        self.critics = TwinCritics(self.network.situation_size, self.network.layout, settings.network)
        # One for the continuous numbers and one for the choices, whose entropies are on different scales.
        self.log_temperatures = nn.Parameter(torch.full((2,), math.log(settings.temperature)))
        self.optimizer = Adam(self.parameters(), settings.max_grad_norm)
        self.target = self.target_of(self.critics)

    def judge(self, minibatch: Minibatch) -> Judgement:
        layout, batch = self.network.layout, minibatch.batch
        temperatures = self.log_temperatures.detach().exp()
        steps, outcomes = minibatch.read(self.network)
        with torch.no_grad():
            onward = soft_values(*self._try_out(outcomes, batch.mask, self.target), temperatures)
            targets = minibatch.targets(onward)

        numbers, choices = taken_actions(self.network, batch.sample[steps.rows])
        values = self.critics(steps.situation, numbers, layout.by_branch(choices))
        value_loss = critics_loss(values, targets, minibatch.weights)

        tried, entropies = self._try_out(steps, batch.mask, self.critics)
        policy_loss = -soft_values(tried, entropies, temperatures).mean()
        entropy = entropies.detach().mean(0)
        wanted = wanted_entropies(batch.mask[steps.rows], layout, self.settings)
        temperature_loss = self.log_temperatures @ (entropy - wanted)

        report = {"policy_loss": policy_loss, "value_loss": value_loss, "value_mean": values.mean()}
        report |= entropy_report(layout, entropy, temperatures)
        return Judgement(value_loss + policy_loss + temperature_loss, targets - values.mean(0), report)

    def _try_out(self, features: Features, mask: Tensor, critics: TwinCritics) -> tuple[Tensor, Tensor]:
        """What the critics make of the policy in these rows, [2, N], and its two entropies, [N, 2]."""
        policy = policy_in(features, self.network, mask)
        numbers, chances, entropies = attempt(policy, torch.randn_like(policy.mean))
        return critics(features.situation.detach(), numbers, chances, fixed=True), entropies
