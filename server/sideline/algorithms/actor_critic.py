"""What the algorithms that learn from fresh steps share: a policy, a critic, and a pass over a batch."""

from abc import abstractmethod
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
        gradient, report = self.differentiate(lesson, minibatch, reports)
        self.optimizer.descend(gradient, learning_rate)
        self.network.head.confine()
        return [] if report is None else [report.clone()]

    def _differentiate(
        self, lesson: Any, minibatch: Sequences, reports: bool
    ) -> tuple[Tensor, Tensor | None]:
        loss, report = self.loss(lesson, minibatch, reports)
        return self.optimizer.gradient(loss), report

    def read(self, batch: Batch, minibatch: Sequences) -> Features:
        """The steps' features. Only a memory's sequences hold other rows too."""
        features = self.network.unroll(batch, minibatch)
        return features.where(batch.learn) if self.network.memory else features

    @torch.no_grad()
    def evaluate(self, batch: Batch, sequences: Sequences) -> tuple[Tensor, Tensor]:
        """Each row's log-probability and value, under the present weights."""
        logp, values = torch.zeros_like(batch.logp), torch.zeros_like(batch.logp)
        for piece in sequences.in_pieces(self.rows_at_once):
            rows, hidden, situation = self.network.unroll(batch, piece)
            policy = self.network.head.distribution(self.network.head(hidden), batch.mask[rows])
            logp[rows], values[rows] = policy.log_prob(batch.sample[rows]), self.critic.value(situation)
        return logp, values
