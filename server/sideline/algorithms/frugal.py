"""The learner for slow games: SAC's policy, with critics that stay sound at a gradient step for every step.

They have normalised layers and decaying weights (Nauman et al., 2024), and learn values as classes. That
holds their values down well enough to trust their mean, where SAC needs the lower of the two.
"""

import math

import torch
from torch import Tensor, nn

from sideline.algorithms.averaging import Average
from sideline.algorithms.categorical import CategoricalCritics, ValueRange, blurred, cross_entropy
from sideline.algorithms.off_policy import Judgement, OffPolicy
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.replay.drawing import Minibatch
from sideline.algorithms.sac import (
    attempt,
    entropy_report,
    policy_in,
    squashed_network,
    taken_actions,
    wanted_entropies,
)
from sideline.config.algorithms import FrugalSettings
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.network import Features, Network
from sideline_client.protocol.spaces import Spaces

WEIGHT_DECAY = 0.02  # behind a normalisation, weights that grew would learn ever more slowly
TEMPERATURE_PACE = 3.0  # times Adam's, at which a temperature would take most of a short run to settle
COLDEST = 1e-6  # so that a temperature can come back after a long time above its target


def narrowness(log_probs: Tensor, legal: Tensor) -> Tensor:
    """A branch's cross-entropy from even chances of its legal choices. Both are [N, choices]; it is [N].

    It stands in for the negative entropy, which has no gradient left once a choice is all but certain.
    """
    return -(log_probs * legal).sum(1) / legal.sum(1)


class Frugal(OffPolicy):
    """Entropy keeps the policy exploring, but is no part of the values, so it is never a reason to linger."""

    settings: FrugalSettings

    def __init__(self, spaces: Spaces, settings: FrugalSettings) -> None:
        super().__init__(squashed_network(spaces, settings), settings)
        self.critics = CategoricalCritics(self.network.situation_size, self.network.layout, settings.critics)
        self.warmth = nn.Parameter(torch.full((2,), math.log(settings.temperature) / TEMPERATURE_PACE))
        # The policy's gradients are in shares of the range of values, and so are below the usual epsilon.
        self.optimizer = Adam(self.parameters(), settings.max_grad_norm, epsilon=1e-8)
        self.target = self.target_of(self.critics)
        self.value_range = ValueRange()
        self.average = Average(self.network)

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        self.average.settle(self.network)
        metrics = super().update(segments, env_steps)
        self.average.weigh(metrics["gradient_steps"], int(self.optimizer.steps))
        return metrics

    def saved_network(self) -> Network:
        return self.average.of(self.network)

    def observe(self, batch: Batch) -> None:
        super().observe(batch)
        discounts = self.settings.gamma * batch.continues
        self.value_range.observe(self.replay.rewards_of(batch)[batch.learn], discounts[batch.learn])

    def judge(self, minibatch: Minibatch) -> Judgement:
        network, batch, critics = self.network, minibatch.batch, self.critics
        low, width = self.value_range.bounds()
        steps, outcomes = minibatch.read(network)
        with torch.no_grad():
            policy = policy_in(outcomes, network, batch.mask)
            numbers, chances, _ = attempt(policy, torch.randn_like(policy.mean))
            onward = critics.expected(self.target(outcomes.situation, numbers), chances)
            targets = minibatch.targets(low + width * onward)

        numbers, choices = taken_actions(network, batch.sample[steps.rows])
        logits = critics.logits(critics(steps.situation, numbers), choices)
        wanted = blurred((targets - low) / width, critics.classes)
        value_loss = cross_entropy(logits, wanted, minibatch.weights)
        values = low + width * critics.share(logits.detach())

        # The policy's pass through the critics is dear, so it takes half of the steps.
        some = Features(*(column[: (len(column) + 1) // 2] for column in steps))
        loss, report = self._judge_policy(some, batch.mask)
        report |= {"value_loss": value_loss, "value_mean": values.mean()}
        return Judgement(loss + value_loss, targets - values, report)

    def _judge_policy(self, steps: Features, mask: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of the policy and its temperatures, and their metrics."""
        layout, legal = self.network.layout, mask[steps.rows].float()
        temperatures = (TEMPERATURE_PACE * self.warmth.detach()).exp()
        policy = policy_in(steps, self.network, mask)
        numbers, chances, entropies = attempt(policy, torch.randn_like(policy.mean))
        parts = self.critics(steps.situation.detach(), numbers, fixed=True)
        gain = self.critics.expected(parts, chances) + temperatures[0] * entropies[:, 0]
        for branch in zip(policy.log_probs, layout.by_branch(legal), strict=True):
            gain = gain - temperatures[1] * narrowness(*branch)
        loss = -gain.mean()
        entropy = entropies.detach().mean(0)
        excess = entropy - wanted_entropies(legal, layout, self.settings)
        report = {"policy_loss": loss} | entropy_report(layout, entropy, temperatures)
        return loss + (self.warmth * excess).sum(), report

    def learn(self, minibatch: Minibatch, learning_rate: float) -> dict[str, float]:
        metrics = super().learn(minibatch, learning_rate)
        with torch.no_grad():
            self.critics.decay(learning_rate * WEIGHT_DECAY)
            self.warmth.clamp_(math.log(COLDEST) / TEMPERATURE_PACE, 0)
        return metrics
