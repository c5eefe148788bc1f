"""Proximal policy optimisation (Schulman et al., 2017), for steps that older weights chose."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from sideline.algorithms.actor_critic import ActorCritic, total_loss
from sideline.algorithms.returns import gae, standardize
from sideline.config.algorithms import PpoSettings
from sideline.experience.segments import Segments
from sideline.models.batch import Batch, Sequences
from sideline_client.protocol.spaces import Spaces

MAX_WEIGHT = 2.0  # bounds the variance that a stale step can add


def clipped_surrogate(logp: Tensor, proximal_logp: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's objective for each step, to be maximised. All tensors are [N]."""
    ratio = (logp - proximal_logp).exp()
    return torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


class Estimates(NamedTuple):
    """A batch under the weights before an update. Each tensor has an entry for each row."""

    logp: Tensor
    values: Tensor
    advantages: Tensor
    value_loss: Callable[[Tensor, Tensor], Tensor]
    """Under the latest weights, for some of the rows and their situations."""


class Ppo(ActorCritic):
    def __init__(self, spaces: Spaces, settings: PpoSettings) -> None:
        super().__init__(spaces, settings)
        self.settings = settings
        self.batch_spec = self.network.batch_spec(
            settings.batch_size, settings.horizon, max_lag=settings.max_lag
        )

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        settings = self.settings
        learning_rate, clip, entropy_weight = (
            settings.scheduled(schedule, env_steps)
            for schedule in (settings.learning_rate, settings.clip, settings.entropy)
        )
        batch, sequences = self.rewarded_batch(segments), self.network.sequences(segments)
        learn = batch.learn

        # The clip is around the weights as they are now, and a step's staleness is corrected apart from
        # it, by an importance weight (Hilton et al., 2022).
        proximal_logp, values, advantages, judge = self.estimate(segments, batch, sequences)
        ratio = (proximal_logp - batch.logp).exp()
        advantages = standardize(advantages, learn) * ratio.clamp(max=MAX_WEIGHT)

        sequences = sequences.containing(learn)
        parts = self.count_minibatches(segments.steps, settings.batch_size, settings.minibatch_size)
        reports = []
        for epochs_left in reversed(range(settings.epochs)):
            for minibatch in sequences.shuffled(parts):
                rows, hidden, situation = self.network.unroll(batch, minibatch).where(learn)
                mask, sample, before, advantage = (
                    column.index_select(0, rows)
                    for column in (batch.mask, batch.sample, proximal_logp, advantages)
                )
                policy = self.network.head.distribution(self.network.head(hidden), mask)
                logp = policy.log_prob(sample)
                gain = clipped_surrogate(logp, before, advantage, clip).mean()
                value_loss = judge(rows, situation)
                entropy = policy.entropy().mean() if entropy_weight else 0.0
                loss = total_loss(gain, value_loss, entropy, settings.value_weight, entropy_weight)
                self.descend(loss, learning_rate)
                if not epochs_left:
                    with torch.no_grad():
                        entropy, kl = policy.entropy().mean(), (before - logp).mean()
                        reports.append(torch.stack([-gain, value_loss, entropy, kl]))

        # Last, so that the steps were judged under the statistics that chose them.
        self.observe(batch)
        last_epoch = torch.stack(reports).mean(0).tolist()
        return dict(zip(("policy_loss", "value_loss", "entropy", "kl"), last_epoch, strict=True)) | {
            "value_mean": float(values[learn].mean()),
            "ratio_error": float((ratio[learn] - 1).abs().mean()),
            "learning_rate": learning_rate,
        }

    def estimate(self, segments: Segments, batch: Batch, sequences: Sequences) -> Estimates:
        settings, learn = self.settings, batch.learn
        logp, values = self.evaluate(batch, sequences)
        advantages = gae(batch.reward, settings.gamma * batch.continues, values, learn, settings.gae_lambda)
        returns = advantages + values
        self.critic.adapt(returns[learn])
        targets = self.critic.normalize(returns)

        def value_loss(rows: Tensor, situation: Tensor) -> Tensor:
            return mse_loss(self.critic(situation), targets.index_select(0, rows))

        return Estimates(logp, values, advantages, value_loss)
