"""IMPALA (Espeholt et al., 2018): a policy gradient that V-trace corrects for the age of its steps."""

from typing import NamedTuple

import torch
from torch import Tensor

from sideline.algorithms.actor_critic import ActorCritic, total_loss
from sideline.algorithms.returns import standardize, vtrace
from sideline.config.algorithms import ImpalaSettings
from sideline.experience.segments import Segments
from sideline.models.batch import Batch, Sequences
from sideline_client.protocol.spaces import Spaces


def policy_gradient(logp: Tensor, acting_logp: Tensor, advantages: Tensor) -> Tensor:
    """The objective for each step, to be maximised, with its ratio truncated at 1. All tensors are [N]."""
    return (logp.detach() - acting_logp).clamp(max=0).exp() * advantages * logp


class Lesson(NamedTuple):
    """What an update's gradient steps share."""

    batch: Batch
    advantages: Tensor
    targets: Tensor
    entropy_weight: Tensor


class Impala(ActorCritic):
    def __init__(self, spaces: Spaces, settings: ImpalaSettings) -> None:
        super().__init__(spaces, settings)
        self.settings = settings
        self.batch_spec = self.network.batch_spec(
            settings.batch_size, settings.horizon, max_lag=settings.max_lag
        )

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        settings = self.settings
        learning_rate = settings.scheduled(settings.learning_rate, env_steps)
        entropy_weight = settings.scheduled(settings.entropy, env_steps)
        batch, sequences = self.rewarded_batch(segments), self.network.sequences(segments)
        learn = batch.learn

        logp, values = self.evaluate(batch, sequences)
        ratio, discounts = torch.where(learn, logp - batch.logp, 0).exp(), settings.gamma * batch.continues
        returns, advantages = vtrace(batch.reward, discounts, values, ratio, learn, settings.trace_lambda)
        self.critic.adapt(returns[learn])
        targets = self.critic.normalize(returns)
        lesson = Lesson(batch, standardize(advantages, learn), targets, ratio.new_tensor(entropy_weight))

        parts = self.count_minibatches(segments.steps, settings.batch_size, settings.minibatch_size)
        reports = []
        for minibatch in sequences.containing(learn).dealt(parts):
            reports += self.descend(lesson, minibatch, learning_rate)

        self.observe(batch)
        means = torch.stack(reports).mean(0).tolist()
        return dict(zip(("policy_loss", "value_loss", "entropy"), means, strict=True)) | {
            "value_mean": float(values[learn].mean()),
            "ratio_error": float((ratio[learn] - 1).abs().mean()),
            "learning_rate": learning_rate,
        }

    def loss(self, lesson: Lesson, minibatch: Sequences, reports: bool) -> tuple[Tensor, Tensor]:
        batch, advantages, targets, entropy_weight = lesson
        (rows, hidden, situation), mean = self.read(batch, minibatch)
        policy = self.network.head.distribution(self.network.head(hidden), batch.mask[rows])
        gain = mean(policy_gradient(policy.log_prob(batch.sample[rows]), batch.logp[rows], advantages[rows]))
        value_loss = mean((self.critic(situation) - targets[rows]).square())
        entropy = mean(policy.entropy())
        loss = total_loss(gain, value_loss, entropy, self.settings.value_weight, entropy_weight)
        return loss, torch.stack([-gain, value_loss, entropy]).detach()
