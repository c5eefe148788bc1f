"""Actions: their layout and scale, and the distribution that a policy draws them from.

A *sample* is an action in the policy's own terms: [rows, width] in declared order, with continuous numbers
unscaled and choices counted from 0.
"""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from sideline.models.layers import linear, masked
from sideline.models.sensors import OneHot
from sideline_client.protocol.spaces import Array, Space, Spaces

WIDEST_RANGE = 1e6  # bounds further apart stand for "any number", and would make a useless scale
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class ActionLayout(nn.Module):
    """Everything here follows from the action space, so none of it is saved or trained."""

    scale: Tensor
    offset: Tensor
    low: Tensor
    high: Tensor
    starts: Tensor
    by_kind: Tensor
    declared: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        self.continuous, self.branches, self.width = spaces.continuous, spaces.branches, spaces.action.width
        self.encoded_size = self.continuous + sum(self.branches)
        self.one_hot = OneHot([0] * len(self.branches), self.branches) if self.branches else None
        scale, offset, low, high, discrete = np.concatenate(list(map(_scaling, spaces.action.leaves)), axis=1)
        by_kind = np.argsort(discrete, kind="stable")
        boxes = [leaf for leaf in spaces.action.leaves if leaf.kind == "box"]
        self.spreads = [leaf.spread for leaf in boxes for _ in range(leaf.width)]
        self._interleaved = bool((np.diff(by_kind) < 0).any())
        self._shifted = bool((offset * discrete).any())
        floats = {"scale": scale, "offset": offset, "low": low, "high": high, "starts": offset * discrete}
        for name, values in floats.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)
        self.register_buffer("by_kind", torch.tensor(by_kind), persistent=False)
        self.register_buffer("declared", torch.tensor(np.argsort(by_kind)), persistent=False)

    def play(self, sample: Tensor) -> Tensor:
        """The action as the game takes it."""
        if not self.continuous:
            return self.renumber(sample)
        return torch.minimum(torch.maximum(sample * self.scale + self.offset, self.low), self.high)

    def renumber(self, sample: Tensor) -> Tensor:
        """With the choices counted as the game counts them. Each node of a graph costs an actor time."""
        return sample + self.starts if self._shifted else sample

    def unplay(self, action: Tensor) -> Tensor:
        """The sample that plays as this action, or as the nearest that is within bounds."""
        return (torch.minimum(torch.maximum(action, self.low), self.high) - self.offset) / self.scale

    def split(self, sample: Tensor) -> tuple[Tensor, Tensor]:
        """A sample's continuous numbers, and its choices as int64."""
        if self._interleaved:
            sample = sample.index_select(1, self.by_kind)
        return sample[:, : self.continuous], (
            sample[:, self.continuous :] if self.continuous else sample
        ).long()

    def join(self, parts: list[Tensor]) -> Tensor:
        """A sample from its continuous numbers and then its choices, in any number of parts."""
        sample = parts[0].float() if len(parts) == 1 else torch.cat([part.float() for part in parts], 1)
        return sample.index_select(1, self.declared) if self._interleaved else sample

    def encode(self, sample: Tensor) -> Tensor:
        """A sample as input for a network: [rows, encoded_size]."""
        continuous, choices = self.split(sample)
        if self.one_hot is None:
            return continuous
        return torch.cat([continuous, self.one_hot(choices)], 1) if self.continuous else self.one_hot(choices)

    def encode_played(self, sample: Tensor) -> Tensor:
        """The same for what the game got, which is within bounds, as an action from outside always is."""
        return self.encode(self.unplay(self.play(sample)))

    def by_branch(self, values: Tensor) -> list[Tensor]:
        """[rows, the sum of the branches' sizes] as one tensor for each branch."""
        if len(self.branches) == 1:
            return [values]
        return [values[:, start:end] for start, end in pairwise(accumulate(self.branches, initial=0))]


def _scaling(leaf: Space) -> Array:
    """Five rows with a column for each of the leaf's numbers: scale, offset, low, high, is discrete."""
    ones = np.ones(leaf.width)
    if leaf.kind != "box":
        starts, sizes = leaf.choices
        return np.stack([ones, starts, starts, starts + sizes - 1, ones])
    largest = float(np.finfo(np.float32).max)
    low, high = np.clip(leaf.bounds, -largest, largest)
    bounded = high - low <= WIDEST_RANGE
    scale = np.where(bounded & (high > low), (high - low) / 2 / leaf.spread, 1)
    return np.stack([scale, np.where(bounded, (high + low) / 2, np.clip(0, low, high)), low, high, 0 * ones])


@dataclass(frozen=True)
class Distribution:
    """Independent Gaussians for the continuous numbers, and a categorical for each branch."""

    layout: ActionLayout
    mean: Tensor  # [rows, continuous]
    log_std: Tensor  # [rows, continuous]
    log_probs: list[Tensor]  # for each branch: [rows, its size]

    def sample(self, noise: Tensor) -> Tensor:
        """`noise` is as in the contract: normal values, then Gumbel values. Zeros give the mode."""
        count = self.layout.continuous
        parts = [self.draw(noise[:, :count])] if count else []
        gumbels = self.layout.by_branch(noise[:, count:] if count else noise)
        parts += [(p + g).argmax(1, keepdim=True) for p, g in zip(self.log_probs, gumbels, strict=True)]
        return self.layout.join(parts)

    def log_prob(self, sample: Tensor) -> Tensor:
        continuous, choices = self.layout.split(sample)
        picks = (
            [choices]
            if len(self.log_probs) == 1
            else [choices[:, i : i + 1] for i in range(len(self.log_probs))]
        )
        terms = [p.gather(1, pick) for p, pick in zip(self.log_probs, picks, strict=True)]
        if self.layout.continuous:
            terms.append(self.log_density(continuous))
        return _total(terms)

    def draw(self, normal: Tensor) -> Tensor:
        """A sample's continuous numbers, from standard normal values."""
        return self.mean + self.log_std.exp() * normal

    def log_density(self, continuous: Tensor) -> Tensor:
        return gaussian_log_density(continuous, self.mean, self.log_std)

    def entropy(self) -> Tensor:
        terms = [-p.exp() * p for p in self.log_probs]
        if self.layout.continuous:
            terms.append(self.log_std + (0.5 + _HALF_LOG_2PI))
        return _total(terms)


def gaussian_log_density(x: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    deviations = (x - mean) * (-log_std).exp()
    return -0.5 * deviations * deviations - log_std - _HALF_LOG_2PI


def _total(terms: list[Tensor]) -> Tensor:
    return (terms[0] if len(terms) == 1 else torch.cat(terms, 1)).sum(1)


class Head(nn.Module):
    """The last layers of an actor. `forward` gives `dist_inputs`: here means, log deviations, then logits.

    An algorithm that acts in another way brings a subclass.
    """

    def __init__(self, inputs: int, layout: ActionLayout) -> None:
        super().__init__()
        self.layout = layout

    def distribution(self, dist_inputs: Tensor, mask: Tensor) -> Distribution:
        count, log_probs = self.layout.continuous, []
        if self.layout.branches:
            logits = masked(dist_inputs[:, 2 * count :] if count else dist_inputs, mask.float())
            log_probs = [branch.log_softmax(1) for branch in self.layout.by_branch(logits)]
        return Distribution(self.layout, dist_inputs[:, :count], dist_inputs[:, count : 2 * count], log_probs)

    def confine(self) -> None:
        """Bring any weights that have bounds back within them, after a gradient step."""


class PolicyGradientHead(Head):
    """The spread of continuous actions is learned, but is the same in every state.

    An entropy bonus would widen it for ever in a game that pays nothing yet. The weight itself is confined,
    since behind a clamp in `forward` it would have no gradient to come back by.
    """

    LOG_STD = (-10.0, 2.0)
    narrowest: Tensor
    widest: Tensor

    def __init__(self, inputs: int, layout: ActionLayout) -> None:
        super().__init__(inputs, layout)
        # Small weights make the first policy close to uniform, whatever it observes.
        self.output = linear(inputs, layout.encoded_size, gain=0.01)
        self.log_std = nn.Parameter(torch.zeros(layout.continuous)) if layout.continuous else None
        widest = [self.LOG_STD[1] + math.log(max(spread, 1)) for spread in layout.spreads]
        self.register_buffer("narrowest", torch.tensor([self.LOG_STD[0]] * len(widest)), persistent=False)
        self.register_buffer("widest", torch.tensor(widest), persistent=False)
        self.register_load_state_dict_post_hook(lambda head, _: head.confine())

    def confine(self) -> None:
        if (log_std := self.log_std) is not None:
            log_std.detach().clamp_(self.narrowest, self.widest)

    def forward(self, hidden: Tensor) -> Tensor:
        output, count = self.output(hidden), self.layout.continuous
        if self.log_std is None:
            return output
        mean = output[:, :count]
        parts = [mean, mean * 0 + self.log_std]  # gives it the rows, in operators that Unity has
        return torch.cat([*parts, output[:, count:]] if self.layout.branches else parts, 1)
