"""Proximal policy optimisation (Schulman et al., 2017), for steps that older weights chose."""

from typing import NamedTuple

import torch
from torch import Tensor

from sideline.algorithms.actor_critic import ActorCritic, total_loss
from sideline.algorithms.returns import gae, standardize
from sideline.config.algorithms import PpoSettings
from sideline.experience.segments import Segments
from sideline.models.batch import Batch, Sequences
from sideline_client.protocol.spaces import Spaces

MAX_WEIGHT = 2.0  # bounds the variance that a stale step can add


def clipped_surrogate(
    logp: Tensor, proximal_logp: Tensor, advantages: Tensor, clip: Tensor | float
) -> Tensor:
    """PPO's objective for each step, to be maximised: its ratio gains nothing past 1 ± clip. All are [N]."""
    ratio = (logp - proximal_logp).exp()
    return (ratio * advantages).clamp(max=advantages + clip * advantages.abs())


class Estimates(NamedTuple):
    """A batch under the weights before an update. Each tensor has an entry for each row."""

    logp: Tensor
    values: Tensor
    advantages: Tensor
    for_critics: tuple[Tensor, ...]
    """What `value_loss` takes."""


class Lesson(NamedTuple):
    """What an update's gradient steps share."""

    batch: Batch
    estimates: Estimates
    clip: Tensor
    entropy_weight: Tensor | None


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
        estimates = self.estimate(segments, batch, sequences)
        ratio = (estimates.logp - batch.logp).exp()
        advantages = standardize(estimates.advantages, learn) * ratio.clamp(max=MAX_WEIGHT)
        lesson = Lesson(
            batch,
            estimates._replace(advantages=advantages),
            ratio.new_tensor(clip),
            ratio.new_tensor(entropy_weight) if entropy_weight else None,
        )

        sequences = sequences.containing(learn)
        parts = self.count_minibatches(segments.steps, settings.batch_size, settings.minibatch_size)
        reports = []
        for epochs_left in reversed(range(settings.epochs)):
            for minibatch in sequences.dealt(parts):
                reports += self.descend(lesson, minibatch, learning_rate, reports=not epochs_left)

        # Last, so that the steps were judged under the statistics that chose them.
        self.observe(batch)
        last_epoch = torch.stack(reports).mean(0).tolist()
        return dict(zip(("policy_loss", "value_loss", "entropy", "kl"), last_epoch, strict=True)) | {
            "value_mean": float(estimates.values[learn].mean()),
            "ratio_error": float((ratio[learn] - 1).abs().mean()),
            "learning_rate": learning_rate,
        }

    def loss(self, lesson: Lesson, minibatch: Sequences, reports: bool) -> tuple[Tensor, Tensor | None]:
        batch, estimates, clip, entropy_weight = lesson
        (rows, hidden, situation), mean = self.read(batch, minibatch)
        mask, sample, before, advantages = (
            column.index_select(0, rows)
            for column in (batch.mask, batch.sample, estimates.logp, estimates.advantages)
        )
        policy = self.network.head.distribution(self.network.head(hidden), mask)
        logp = policy.log_prob(sample)
        gain = mean(clipped_surrogate(logp, before, advantages, clip))
        value_loss = mean(self.value_loss(rows, situation, *estimates.for_critics))
        entropy, bonus = (0.0, 0.0) if entropy_weight is None else (mean(policy.entropy()), entropy_weight)
        loss = total_loss(gain, value_loss, entropy, self.settings.value_weight, bonus)
        if not reports:
            return loss, None
        with torch.no_grad():
            return loss, torch.stack([-gain, value_loss, mean(policy.entropy()), mean(before - logp)])

    def estimate(self, segments: Segments, batch: Batch, sequences: Sequences) -> Estimates:
        settings, learn = self.settings, batch.learn
        logp, values = self.evaluate(batch, sequences)
        advantages = gae(batch.reward, settings.gamma * batch.continues, values, learn, settings.gae_lambda)
        returns = advantages + values
        self.critic.adapt(returns[learn])
        return Estimates(logp, values, advantages, (self.critic.normalize(returns),))

    def value_loss(self, rows: Tensor, situation: Tensor, *for_critics: Tensor) -> Tensor:
        """For each of these rows, under the latest weights."""
        (targets,) = for_critics
        return (self.critic(situation) - targets.index_select(0, rows)).square()
