"""How far a student is from its teacher, whatever their heads, and the steps that bring it nearer."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from sideline.algorithms.optimizer import Adam
from sideline.experience.segments import Segments
from sideline.models.actions import Distribution, Head
from sideline.models.batch import Batch, Sequences
from sideline.models.layers import masked
from sideline.models.network import Network

LEARNING_RATE = 2e-3
MINIBATCH_SIZE = 256
CHECKED_EVERY = 8  # gradient steps
NARROWEST = 0.1  # a teacher that is surer of a number than this is not followed any more closely
RAREST = math.log(1e-3)


class Labelled(NamedTuple):
    segments: Segments
    labels: Tensor  # the teacher's `dist_inputs`, for each row


def errors(
    dist_inputs: Tensor, student: Distribution, teacher: Distribution, mask: Tensor
) -> tuple[Tensor, Tensor]:
    """The student's loss and its gap, [N]: how much less the teacher likes its actions than its own.

    A student that is only surer of what the teacher prefers has no gap, so a greedy one can have none.
    """
    layout, count = student.layout, student.layout.continuous
    loss = gap = dist_inputs.new_zeros(len(dist_inputs))
    if count:
        (mode, spread), (wanted, wanted_spread) = _played(student), _played(teacher)
        unit = wanted_spread.clamp(min=NARROWEST)
        off, wider = (mode - wanted) / unit, (spread - wanted_spread) / unit
        loss = loss + (off**2 + wider**2).mean(1) / 2
        gap = gap + (off**2 + wider.clamp(min=0) ** 2).mean(1) / 2
    # Scores are read as logits even where a head acts on them otherwise, as DQN's does.
    scores = layout.by_branch(masked(dist_inputs[:, 2 * count :], mask.float())) if layout.branches else []
    for logits, own, shown in zip(scores, student.log_probs, teacher.log_probs, strict=True):
        loss = loss - (shown.exp() * logits.log_softmax(1)).sum(1)
        gap = gap + ((shown.exp() - own.exp()) * shown.clamp(min=RAREST)).sum(1).clamp(min=0) / len(scores)
    return loss, gap.detach()


def _played(policy: Distribution) -> tuple[Tensor, Tensor]:
    """The mode and the spread of the continuous numbers, within their bounds. The gradient passes those."""
    layout, one = policy.layout, torch.ones_like(policy.mean)
    low, high = layout.split(layout.unplay(torch.stack([layout.low, layout.high])))[0]
    drawn = torch.stack([policy.draw(one * deviations) for deviations in (-1, 0, 1)])
    below, mode, above = drawn + (drawn.clamp(low, high) - drawn).detach()
    return mode, (above - below) / 2


class Comparison:
    """A student beside its teacher's labels."""

    def __init__(self, student: Network, teacher: Head, labelled: Labelled) -> None:
        self._student, self._teacher, self._labels = student, teacher, labelled.labels
        self._batch, self._steps = Batch.of(labelled.segments, student.layout), labelled.segments.steps
        self._sequences = student.sequences(labelled.segments).containing(self._batch.learn)

    @torch.no_grad()
    def gap(self) -> float:
        return sum(float(gap.sum()) for _, gap in self._errors(self._sequences)) / self._steps

    def close_in(self, optimizer: Adam, allowed: float, most: int) -> int:
        """Take ever smaller gradient steps until the gap is `allowed`, and return how many."""
        minibatches: list[Sequences] = []
        gaps = []
        for step in range(1, most + 1):
            minibatches = minibatches or self._sequences.shuffled(max(self._steps // MINIBATCH_SIZE, 1))
            minibatch = minibatches.pop()
            steps = int(self._batch.learn[minibatch.rows].sum())
            for loss, gap in self._errors(minibatch):
                optimizer.accumulate(loss.sum() / steps)
                gaps.append(float(gap.sum()) / steps)
            optimizer.step(LEARNING_RATE * min(step / CHECKED_EVERY, 1 - (step - 1) / most))
            self._student.head.confine()
            if step % CHECKED_EVERY == 0:
                if sum(gaps) <= allowed * CHECKED_EVERY:
                    return step
                gaps = []
        return most

    def _errors(self, sequences: Sequences) -> Iterator[tuple[Tensor, Tensor]]:
        student, batch = self._student, self._batch
        for piece in sequences.in_pieces(student.rows_at_once):
            rows, hidden, _ = student.unroll(batch, piece).where(batch.learn)
            dist_inputs, mask = student.head(hidden), batch.mask[rows]
            shown = self._teacher.distribution(self._labels[rows], mask)
            yield errors(dist_inputs, student.head.distribution(dist_inputs, mask), shown, mask)
