"""Proximal policy optimisation (Schulman et al., 2017), for steps that older weights chose."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from pydantic import model_validator
from torch import Tensor
from torch.nn.functional import mse_loss

from sideline.algorithms.actor_critic import ActorCritic, total_loss
from sideline.algorithms.returns import gae, standardize
from sideline.config.policy import Amount, Count, CountOrZero, Fraction, PolicySettings, Schedule, constant
from sideline.experience.segments import Segments
from sideline.models.batch import Batch, Sequences
from sideline_client.protocol.spaces import Spaces

MAX_WEIGHT = 2.0  # bounds the variance that a stale step can add


class PpoSettings(PolicySettings):
    learning_rate: Schedule = constant(1e-3)
    minibatch_size: Count = 256
    """Grows in proportion when an update takes more than `batch_size` steps."""
    epochs: Count = 10
    gae_lambda: Fraction = 0.95
    clip: Schedule = constant(0.2)
    entropy: Schedule = constant(0.0)
    value_weight: Amount = 0.5
    max_lag: CountOrZero = 8
    horizon: Count = 8

    @model_validator(mode="before")
    @classmethod
    def _gentler_with_attention(cls, data: Any) -> Any:
        """At the usual pace, a transformer fits each batch's noise through its window."""
        memory = data.get("memory") if isinstance(data, dict) else None
        kind = memory.get("kind") if isinstance(memory, dict) else memory
        return {"epochs": 4, "learning_rate": 5e-4} | data if kind == "attention" else data


def clipped_surrogate(logp: Tensor, proximal_logp: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """PPO's objective for each step, to be maximised. All tensors are [N]."""
    ratio = (logp - proximal_logp).exp()
    return torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


class Appraisal(NamedTuple):
    """A batch under the weights before an update. Each tensor has an entry for each row."""

    logp: Tensor
    values: Tensor
    advantages: Tensor
    value_loss: Callable[[Tensor, Tensor], Tensor]
    """Under the latest weights, for some of the rows and their situations."""


class Ppo(ActorCritic):
    Settings = PpoSettings

    def __init__(self, spaces: Spaces, settings: PpoSettings) -> None:
        super().__init__(spaces, settings)
        self.settings = settings
        self.appetite = self.network.appetite(settings.batch_size, settings.horizon, max_lag=settings.max_lag)

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        settings = self.settings
        learning_rate, clip, entropy_weight = (
            settings.scheduled(schedule, env_steps)
            for schedule in (settings.learning_rate, settings.clip, settings.entropy)
        )
        batch, sequences = self.paid(segments), self.network.sequences(segments)
        learn = batch.learn

        # The clip is around the weights as they are now, and a step's staleness is corrected apart from
        # it, by an importance weight (Hilton et al., 2022).
        proximal_logp, values, advantages, judge = self.appraise(segments, batch, sequences)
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

    def appraise(self, segments: Segments, batch: Batch, sequences: Sequences) -> Appraisal:
        settings, learn = self.settings, batch.learn
        logp, values = self.evaluate(batch, sequences)
        advantages = gae(batch.reward, settings.gamma * batch.continues, values, learn, settings.gae_lambda)
        returns = advantages + values
        self.critic.adapt(returns[learn])
        targets = self.critic.normalize(returns)

        def value_loss(rows: Tensor, situation: Tensor) -> Tensor:
            return mse_loss(self.critic(situation), targets.index_select(0, rows))

        return Appraisal(logp, values, advantages, value_loss)
