"""Deep Q-learning (Mnih et al., 2015): double, dueling, over n steps, and with a prioritised replay.

With several branches, an action is worth the mean of its choices' values. So the best action is each
branch's best choice, and the outputs grow with the sum of the branches' sizes rather than their product.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from sideline.algorithms.off_policy import Judgement, OffPolicy
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.replay.drawing import Minibatch
from sideline.config.algorithms import DqnSettings
from sideline.experience.segments import Segments
from sideline.models.actions import ActionLayout, Distribution, Head
from sideline.models.batch import Batch
from sideline.models.layers import linear, masked
from sideline.models.network import Network
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Spaces


def best_choices(values: Tensor, mask: Tensor, layout: ActionLayout) -> Tensor:
    """Each branch's best legal choice. values, mask: [N, the sum of the branches' sizes] to [N, branches]."""
    branches = layout.by_branch(masked(values, mask.float()))
    return layout.join([branch.argmax(1, keepdim=True) for branch in branches])


def action_values(values: Tensor, choices: Tensor, layout: ActionLayout) -> Tensor:
    """What these choices are worth together: [N]."""
    return (values * layout.encode(choices)).sum(1) / len(layout.branches)


def double_q(judged: Tensor, chosen_by: Tensor, mask: Tensor, layout: ActionLayout) -> Tensor:
    """The value in `judged` of the action that is best in `chosen_by` (van Hasselt et al., 2016): [N]."""
    return action_values(judged, best_choices(chosen_by, mask, layout), layout)


def q_loss(values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of Huber's loss. All tensors are [N]."""
    return (weights * functional.huber_loss(values, targets, reduction="none")).mean()


class EpsilonGreedyHead(Head):
    """Its `dist_inputs` are the choices' values. Epsilon is one of its tensors, and so travels with them."""

    ALMOST_ONE = 0.9999  # leaves the best choice the likeliest, and so the greedy one, when epsilon is 1
    epsilon: Tensor

    def __init__(self, inputs: int, layout: ActionLayout, settings: DqnSettings) -> None:
        super().__init__(inputs, layout)
        self.advantages = linear(inputs, layout.encoded_size, gain=0.01)
        self.value = linear(inputs, 1, gain=0.01) if settings.dueling else None
        self.register_buffer("epsilon", torch.tensor([settings.epsilon.start]))

    def forward(self, hidden: Tensor) -> Tensor:
        advantages = self.advantages(hidden)
        if self.value is None:
            return advantages
        centred = [branch - branch.mean(1, keepdim=True) for branch in self.layout.by_branch(advantages)]
        return self.value(hidden) + torch.cat(centred, 1)

    def distribution(self, dist_inputs: Tensor, mask: Tensor) -> Distribution:
        layout, epsilon, log_probs = self.layout, self.epsilon.clamp(0, self.ALMOST_ONE), []
        best = layout.encode(best_choices(dist_inputs, mask, layout))
        for greedy, legal in zip(layout.by_branch(best), layout.by_branch(mask.float()), strict=True):
            chances = (1 - epsilon) * greedy + epsilon / legal.sum(1, keepdim=True).clamp(min=1)
            log_probs.append(masked((chances + 1e-30).log(), legal))
        return Distribution(layout, dist_inputs[:, :0], dist_inputs[:, :0], log_probs)


class Dqn(OffPolicy):
    settings: DqnSettings

    def __init__(self, spaces: Spaces, settings: DqnSettings) -> None:
        if spaces.continuous:
            raise Mismatch(
                f"DQN needs discrete actions, but the game's are {spaces.action}. "
                "Use --algo sac or --algo ppo."
            )
        super().__init__(Network(spaces, settings, partial(EpsilonGreedyHead, settings=settings)), settings)
        self.target = self.target_of(self.network)
        self.optimizer = Adam(self.network.parameters(), settings.max_grad_norm)

    def observe(self, batch: Batch) -> None:
        super().observe(batch)
        for copy, statistic in zip(self.target.buffers(), self.network.buffers(), strict=True):
            copy.copy_(statistic)

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        epsilon = self.settings.scheduled(self.settings.epsilon, env_steps)
        self.network.head.get_buffer("epsilon").fill_(epsilon)
        return super().update(segments, env_steps) | {"epsilon": epsilon}

    def judge(self, minibatch: Minibatch) -> Judgement:
        network, layout, batch = self.network, self.network.layout, minibatch.batch
        steps, outcomes = minibatch.read(network)
        with torch.no_grad():
            judged = self.target.head(minibatch.read_outcomes(self.target).hidden)
            chosen_by = network.head(outcomes.hidden) if self.settings.double else judged
            onward = double_q(judged, chosen_by, batch.mask[outcomes.rows], layout)
            targets = minibatch.targets(onward)
        values = action_values(network.head(steps.hidden), batch.sample[steps.rows], layout)
        loss = q_loss(values, targets, minibatch.weights)
        return Judgement(loss, targets - values, {"value_loss": loss, "value_mean": values.mean()})
