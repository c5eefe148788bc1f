"""What the algorithms that learn from fresh steps share: a policy, a critic, and a pass over a batch."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.compiled.step import Compiled
from sideline.algorithms.optimizer import Adam
from sideline.config.policy import PolicySettings
from sideline.models.actions import PolicyGradientHead
from sideline.models.batch import Batch, Sequences
from sideline.models.critic import Critic
from sideline.models.network import Features, Network
from sideline_client.protocol.spaces import Spaces

CACHED_ROWS = 1024  # few enough for a small network's layers to stay in the cache

Mean = Callable[[Tensor], Tensor]


def total_loss(
    gain: Tensor,
    value_loss: Tensor,
    entropy: Tensor | float,
    value_weight: float,
    entropy_weight: Tensor | float,
) -> Tensor:
    """The policy's gain and its entropy are to rise, and the critic's loss to fall."""
    return value_weight * value_loss - gain - entropy_weight * entropy


class ActorCritic(Algorithm):
    def __init__(self, spaces: Spaces, settings: PolicySettings) -> None:
        super().__init__(spaces, settings)
        self.network = Network(spaces, settings, PolicyGradientHead)
        self.critic = Critic(self.network.situation_size, settings.network)
        self.optimizer = Adam(self.parameters(), settings.max_grad_norm)
        self.rows_at_once = min(self.network.rows_at_once, CACHED_ROWS)
        self.differentiate = Compiled(self._differentiate, self)

    def count_minibatches(self, steps: int, batch_size: int, minibatch_size: int) -> int:
        """Minibatches grow with a batch of more than `batch_size` steps, but only while memory allows."""
        return max(round(batch_size / minibatch_size), round(steps / self.network.rows_at_once), 1)

    @abstractmethod
    def loss(self, lesson: Any, minibatch: Sequences, reports: bool) -> tuple[Tensor, Tensor | None]:
        """The loss, and if it `reports`, its metrics as one tensor. It keeps to the rules of `Compiled`."""

    def descend(
        self, lesson: Any, minibatch: Sequences, learning_rate: float, reports: bool = True
    ) -> list[Tensor]:
        """Take a gradient step. Gives its metrics, if it `reports`."""
        if self.network.memory and not self.differentiate.refusal:
            # A compiled step needs fixed shapes, and saves more than the padding costs.
            minibatch = replace(minibatch, padded=minibatch.index.numel() <= self.network.rows_at_once)
        gradient, report = self.differentiate(lesson, minibatch, reports)
        self.optimizer.descend(gradient, learning_rate)
        self.network.head.confine()
        return [] if report is None else [report.clone()]

    def _differentiate(
        self, lesson: Any, minibatch: Sequences, reports: bool
    ) -> tuple[Tensor, Tensor | None]:
        loss, report = self.loss(lesson, minibatch, reports)
        return self.optimizer.gradient(loss), report

    def read(self, batch: Batch, minibatch: Sequences) -> tuple[Features, Mean]:
        """The steps' features, and how to take a mean over them. A memory's sequences hold other rows too."""
        features = self.network.unroll(batch, minibatch)
        if not minibatch.padded:
            return features.where(batch.learn) if self.network.memory else features, torch.mean
        counts = (batch.learn[features.rows] & minibatch.valid[:, minibatch.lookback :].flatten()).float()
        # A step stands in for each of the others, since a weight of 0 would not hide what is not finite.
        places = torch.where(counts > 0, torch.arange(len(counts), device=counts.device), counts.argmax())
        return Features(*(values.index_select(0, places) for values in features)), (counts / counts.sum()).dot

    @torch.no_grad()
    def evaluate(self, batch: Batch, sequences: Sequences) -> tuple[Tensor, Tensor]:
        """Each row's log-probability and value, under the present weights."""
        logp, values = torch.zeros_like(batch.logp), torch.zeros_like(batch.logp)
        for piece in sequences.in_pieces(self.rows_at_once):
            rows, hidden, situation = self.network.unroll(batch, piece)
            policy = self.network.head.distribution(self.network.head(hidden), batch.mask[rows])
            logp[rows], values[rows] = policy.log_prob(batch.sample[rows]), self.critic.value(situation)
        return logp, values
