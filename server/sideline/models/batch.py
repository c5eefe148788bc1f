"""Segments as tensors, and the sequences in which a network reads them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sideline.experience.segments import Segments
from sideline.models.actions import ActionLayout
from sideline_client.protocol.rows import FIRST, OUTSIDE, TERMINATED
from sideline_client.protocol.spaces import Array


@dataclass(frozen=True)
class Batch:
    """Each field has an entry for each row. Where `learn` is set, the next row holds that step's outcome."""

    observations: tuple[Tensor, ...]
    mask: Tensor  # every branch allows something, also in a time limit's row
    sample: Tensor
    logp: Tensor  # under the weights that acted
    learn: Tensor
    reward: Tensor  # for this row's step
    continues: Tensor  # 0 if this row's step ended its episode for good, and otherwise 1
    started: Tensor  # 0 in an episode's first row, and otherwise 1
    prev_action: Tensor  # as it was played
    prev_reward: Tensor
    state: Tensor

    @staticmethod
    def of(segments: Segments, layout: ActionLayout) -> Batch:
        def tensor(values: Array) -> Tensor:
            return torch.from_numpy(np.require(values, requirements=["C", "W"])).to(layout.scale.device)

        rows = segments.rows
        action, outside = tensor(rows.action), tensor(rows.chooser == OUTSIDE)[:, None]
        sample = torch.where(outside, layout.unplay(action), action - layout.starts)
        sample = sample * tensor(rows.is_step)[:, None]  # an ending row's action is not checked
        earned = tensor(rows.reward + rows.group_reward)
        return Batch(
            observations=tuple(map(tensor, rows.observations)),
            mask=known_masks(tensor(rows.mask), tensor(rows.is_step), layout),
            sample=sample,
            logp=tensor(rows.logp),
            learn=tensor(segments.learn),
            reward=earned.roll(-1),
            continues=tensor(rows.status != TERMINATED).float().roll(-1),
            started=tensor(rows.status != FIRST).float(),
            prev_action=layout.play(sample.roll(1, 0) * tensor(~segments.begins)[:, None]),
            prev_reward=earned,
            state=tensor(rows.state),
        )


def known_masks(mask: Tensor, is_step: Tensor, layout: ActionLayout) -> Tensor:
    """An ending that does not say what is legal takes the mask of the step before it. mask: [N, choices].

    It does not if it allows everything, which is how a row with no mask arrives, nor for a branch in which it
    allows nothing. Taken at its word, a time limit would bootstrap from values that no step has trained.
    """
    if not layout.branches:
        return mask
    closed = torch.cat([(b == 0).all(1, keepdim=True).expand_as(b) for b in layout.by_branch(mask)], 1)
    unknown = ~is_step[:, None] & (closed | (mask == 1).all(1, keepdim=True))
    return torch.where(unknown, mask.roll(1, 0), mask)


@dataclass(frozen=True)
class Sequences:
    """B sequences of a batch's rows. The first `lookback` places of each are context, and give no output."""

    index: Tensor  # [B, lookback + T], row numbers
    valid: Tensor  # [B, lookback + T], False for padding
    lookback: int = 0
    padded: bool = False
    """Whether the padding is computed too, and gives outputs. Then no shape depends on `valid`."""

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: Tensor) -> Sequences:
        return Sequences(self.index.index_select(0, which), self.valid.index_select(0, which), self.lookback)

    def gather(self, values: Tensor, first: int = 0) -> Tensor:
        """From [B, places from the `first` on, ...], those that are computed, one after another."""
        return values.flatten(0, 1) if self.padded else values[self.valid[:, first:]]

    def scatter(self, values: Tensor) -> Tensor:
        """The reverse, for all places: [N, size] to [B, lookback + T, size]."""
        if self.padded:
            return values.unflatten(0, self.valid.shape)
        return values.new_zeros(*self.valid.shape, values.shape[1]).index_put((self.valid,), values)

    @property
    def rows(self) -> Tensor:
        """The rows that give an output, in the order that they give it."""
        return self.gather(self.index[:, self.lookback :], self.lookback)

    def containing(self, flags: Tensor) -> Sequences:
        """Those with an output for a flagged row, as far as the last place that has one."""
        flagged = (flags[self.index] & self.valid)[:, self.lookback :]
        end = self.lookback + 1 + max(flagged.any(0).nonzero()[:, 0].tolist(), default=0)
        return Sequences(self.index[:, :end], self.valid[:, :end], self.lookback)[
            flagged.any(1).nonzero()[:, 0]
        ]

    def shuffled(self, parts: int) -> list[Sequences]:
        order = torch.randperm(len(self), device=self.index.device)
        return [self[part] for part in order.tensor_split(min(parts, len(self)))]

    def dealt(self, parts: int) -> list[Sequences]:
        """Shuffled into parts of one size, since a compiled step is made for a size. A few may come twice.

        The size is rounded up to seven binary digits, so batches that differ a little have the same.
        """
        parts = min(parts, len(self))
        size = -(-len(self) // parts)
        size += -size % (1 << max(size.bit_length() - 7, 0))
        order = torch.randperm(len(self), device=self.index.device)
        whole = self[torch.cat([order, order[: parts * size - len(self)]])]
        pieces = zip(whole.index.split(size), whole.valid.split(size), strict=True)
        return [Sequences(index, valid, self.lookback) for index, valid in pieces]

    def in_pieces(self, rows: int) -> list[Sequences]:
        """Pieces of about this many rows, to bound the memory that a pass takes."""
        size = max(rows // self.index.shape[1], 1)
        pieces = zip(self.index.split(size), self.valid.split(size), strict=True)
        return [Sequences(index, valid, self.lookback) for index, valid in pieces]


def cut(segments: Segments, length: int, from_states: bool, lookback: int, device: torch.device) -> Sequences:
    """Cut segments into sequences, which start at each logged state or else every `length` rows."""
    begins = segments.begins
    rows = np.arange(len(begins))
    segment_start = np.maximum.accumulate(np.where(begins, rows, 0))
    starts = segments.rows.has_state != 0 if from_states else (rows - segment_start) % length == 0
    edges = np.flatnonzero(starts | begins)
    heads, ends = edges[starts[edges]], np.append(edges[1:], len(rows))[starts[edges]]
    # An ending row logs no state, so it can make its sequence one longer.
    index = heads[:, None] + np.arange(-lookback, min((ends - heads).max(), length + 1))
    valid = (index >= segment_start[heads, None]) & (index < ends[:, None])
    return Sequences(torch.tensor(index * valid, device=device), torch.tensor(valid, device=device), lookback)
