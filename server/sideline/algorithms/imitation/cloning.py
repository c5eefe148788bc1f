"""Behavioural cloning: gradient steps towards the actions that were shown, after any algorithm's own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from sideline.algorithms.imitation.examples import Examples, Material
from sideline.algorithms.optimizer import Adam
from sideline.config.policy import CloningSettings, PolicySettings
from sideline.experience.segments import Segments
from sideline.models.actions import Distribution, Head
from sideline.models.batch import Batch, Sequences
from sideline.models.layers import masked
from sideline.models.network import Network

NARROWEST = 0.01  # the spread that a clone keeps if its teacher has none


def continuous_loss(policy: Distribution, shown: Tensor) -> Tensor:
    """It is least where the mode is the mean of `shown`, [N, continuous], and the spread its deviation.

    A likelihood would be undefined at the bounds of a squashed number, which is where a keyboard plays.
    """
    error = (policy.draw(torch.zeros_like(shown)) - shown).square()
    around, one = replace(policy, mean=policy.mean.detach()), torch.ones_like(shown)
    spread = (around.draw(one) - around.draw(-one)) / 2
    # A floor that keeps the gradient: against its bound, a squashed number has no spread to divide by.
    spread = spread + (NARROWEST / 2 - spread.detach()).clamp(min=0)
    return (error + (spread + (error.detach() + NARROWEST**2) / spread) / 2).mean()


def imitation_errors(head: Head, dist_inputs: Tensor, mask: Tensor, shown: Tensor) -> dict[str, Tensor]:
    """How far a policy is from the samples `shown`, [N, width]. Each error is a mean, and `loss` their sum.

    The scores of the choices are read as logits even where a head acts on them otherwise, as DQN's does.
    """
    layout, count, errors = head.layout, head.layout.continuous, {}
    loss, wanted = dist_inputs.new_zeros(()), layout.encode(shown)
    if count:
        loss = loss + continuous_loss(head.distribution(dist_inputs, mask), wanted[:, :count])
    if layout.branches:
        chosen = wanted[:, count:]  # a person may have played what the mask forbids
        logits = layout.by_branch(masked(dist_inputs[:, 2 * count :], chosen.maximum(mask)))
        log_probs = torch.cat([branch.log_softmax(1) for branch in logits], 1)
        loss = loss - (log_probs * chosen).sum(1).mean() / len(logits)
        best = torch.stack([branch.argmax(1) for branch in logits], 1)
        errors["agreement"] = (best == layout.split(shown)[1]).all(1).float().mean()
    return errors | {"loss": loss}


class Cloning(nn.Module):
    """It has its own optimiser, so its strength is a share of the learning rate whatever the other losses."""

    steps_observed: Tensor

    def __init__(self, network: Network, policy: PolicySettings, settings: CloningSettings) -> None:
        super().__init__()
        self.examples, self._policy, self._settings = Examples(settings), policy, settings
        self.learning_rate = policy.learning_rate.start
        self.optimizer = Adam(network.parameters(), policy.max_grad_norm)
        self.register_buffer("steps_observed", torch.zeros((), dtype=torch.int64))

    @property
    def is_due(self) -> bool:
        """Whether it has enough to teach for an iteration of its own, while the policy has no batch."""
        offline = self.examples.has_recording and not self._policy.needs_a_game
        return offline or self.examples.unread_steps >= self._policy.batch_size

    def teach(self, network: Network, observe: Callable[[Batch], None], env_steps: int) -> dict[str, float]:
        """`observe` updates the network's normalisers."""
        settings, policy = self._settings, self._policy
        learning_rate = self.learning_rate * policy.scheduled(settings.strength, env_steps)
        material = self.examples.material(network.layout)
        if not (material and learning_rate):
            return {}
        steps = material.segments.steps
        # An expert goes where the policy does not, so its steps count too: again whenever they have doubled.
        if steps >= 2 * self.steps_observed:
            observe(material.batch)
            self.steps_observed.fill_(steps)
        segments, batch = with_states(network, material) if network.state_interval else material
        sequences = network.sequences(segments).containing(batch.learn)
        parts = max(round(steps / settings.minibatch_size), 1)
        taken = max(round((settings.steps_per_epoch or steps) / settings.minibatch_size), 1)
        for _ in range(settings.epochs):
            minibatches = sequences.shuffled(parts)[:taken]
            reports = [self._learn(network, batch, minibatch, learning_rate) for minibatch in minibatches]
        means = {name: float(torch.stack([report[name] for report in reports]).mean()) for name in reports[0]}
        return {f"cloning_{name}": mean for name, mean in means.items()} | {"cloning_steps": steps}

    def _learn(
        self, network: Network, batch: Batch, minibatch: Sequences, learning_rate: float
    ) -> dict[str, Tensor]:
        """Take one gradient step, and return its errors."""
        head, steps = network.head, int(batch.learn[minibatch.rows].sum())
        report: dict[str, Tensor] = {}
        for piece in minibatch.in_pieces(network.rows_at_once):
            rows, hidden, _ = network.unroll(batch, piece).where(batch.learn)
            errors = imitation_errors(head, head(hidden), batch.mask[rows], batch.sample[rows])
            share = len(rows) / steps
            self.optimizer.accumulate(share * errors["loss"])
            report = {name: report.get(name, 0) + share * error.detach() for name, error in errors.items()}
        self.optimizer.step(learning_rate)
        head.confine()
        return report


@torch.no_grad()
def retrace(network: Network, segments: Segments, batch: Batch, initial: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's `dist_inputs` and state, as an actor with the present weights would have had them.

    All segments go abreast, each from its row of `initial`.
    """
    firsts = np.flatnonzero(segments.begins)
    lengths = np.diff(firsts, append=segments.rows.size)
    longest_first = torch.from_numpy(np.argsort(-lengths)).to(initial.device)
    starts, state = torch.from_numpy(firsts).to(initial.device)[longest_first], initial[longest_first]
    states = initial.new_zeros(segments.rows.size, network.state_size)
    dist_inputs = initial.new_zeros(
        segments.rows.size, network.layout.continuous + network.layout.encoded_size
    )

    def next_state(rows: Tensor) -> Tensor:
        observations = [column[rows] for column in batch.observations]
        dist_inputs[rows], after = network.step(
            observations, states[rows], batch.prev_action[rows], batch.prev_reward[rows]
        )
        return after

    for age in range(lengths.max()):
        rows = starts[: np.count_nonzero(lengths > age)] + age
        states[rows] = state[: len(rows)]
        state = torch.cat([next_state(piece) for piece in rows.split(network.rows_at_once)])
    return dist_inputs, states


def with_states(network: Network, material: Material) -> Material:
    """Log the memory's states, from a blank one at each segment's start."""
    segments, batch = material
    firsts = np.flatnonzero(segments.begins)
    _, logged = retrace(network, segments, batch, batch.reward.new_zeros(len(firsts), network.state_size))
    ages = np.arange(segments.rows.size) - np.repeat(firsts, np.diff(firsts, append=segments.rows.size))
    has_state = (ages % network.state_interval == 0) & segments.rows.is_step
    return Material(
        replace(segments, rows=segments.rows._replace(has_state=has_state)), replace(batch, state=logged)
    )
