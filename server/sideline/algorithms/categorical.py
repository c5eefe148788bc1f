"""Values as classes (Farebrother et al., 2024), whose range follows the returns that the game has paid.

A cross-entropy has gradients of one size whatever the rewards, and no value can run off beyond the classes.
Values are handled as *shares* of the range, from 0 to 1, so nothing that uses them depends on its scale.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from sideline.algorithms.returns import accumulate
from sideline.models.actions import ActionLayout

CLASSES = 51
BLUR = 0.75  # the deviation of a target, in classes


def blurred(shares: Tensor, classes: Tensor) -> Tensor:
    """A narrow Gaussian around each of `shares`, [N], as chances of evenly spaced `classes`: [N, classes]."""
    distances = (classes - shares.clamp(0, 1)[:, None]) * ((len(classes) - 1) / BLUR)
    # Without the floor, the far classes' chances would be denormal, and those are slow on a CPU.
    return (-0.5 * distances * distances).clamp(min=-30).softmax(1)


def cross_entropy(logits: Tensor, chances: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean over both critics. logits: [2, N, classes]; chances: [N, classes]; weights: [N]."""
    return (logits.log_softmax(2) * (chances * weights[:, None])).sum() / (-2 * len(weights))


class ValueRange(nn.Module):
    """From the lowest discounted return so far to the highest, with a margin on either side."""

    MARGIN = 0.25
    extremes: Tensor
    running: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("extremes", torch.zeros(2))
        self.register_buffer("running", torch.zeros(1))

    def observe(self, rewards: Tensor, discounts: Tensor) -> None:
        """Take new steps, [N], as if one agent had played them after the last. Only a true ending cuts a sum.

        So a game of short time limits gets the range of the endless one whose values it bootstraps.
        """
        # The rewards to come are not known yet, so each sum is of those before. Both are as large.
        terms = torch.cat([self.running, rewards, rewards.new_zeros(1)])
        factors = functional.pad(discounts, (2, 0), value=1.0)
        sums = accumulate(terms.flip(0), factors.flip(0))
        self.running.copy_(sums[:1])
        self.extremes.copy_(torch.stack(torch.cat([self.extremes, sums, rewards]).aminmax()))

    def bounds(self) -> tuple[Tensor, Tensor]:
        """The value of a share of 0, and how much more a share of 1 is."""
        low, high = self.extremes
        width = torch.where(high > low, high - low, 1)
        return low - self.MARGIN * width, (1 + 2 * self.MARGIN) * width


class CategoricalCritics(nn.Module):
    """Two networks with normalised layers, which run as one. They take an action's continuous numbers.

    An action's logits are a part that all actions share, plus a part for each of its choices. So the outputs
    grow with the sum of the branches' sizes, and not their product.
    """

    classes: Tensor

    def __init__(self, situation: int, layout: ActionLayout, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self._branches = list(layout.branches)
        sizes = list(pairwise([situation + layout.continuous, *hidden, (1 + sum(layout.branches)) * CLASSES]))
        # The last layer starts near zero, so that no action looks better than another by chance.
        weights = [torch.empty(2, *size).normal_(0, size[0] ** -0.5) for size in sizes[:-1]]
        weights.append(torch.empty(2, *sizes[-1]).normal_(0, 0.01 * hidden[-1] ** -0.5))
        # Without a bias to compare it with, the first normalisation would hide the size of the input.
        biases = [torch.empty(2, 1, hidden[0]).normal_(0, 0.5)]
        biases += [torch.zeros(2, 1, outputs) for _, outputs in sizes[1:]]
        self.weights, self.biases = nn.ParameterList(weights), nn.ParameterList(biases)
        self.register_buffer("classes", torch.linspace(0, 1, CLASSES), persistent=False)

    def forward(self, situation: Tensor, numbers: Tensor, fixed: bool = False) -> Tensor:
        """The logits' parts, [2, N, 1 + choices, classes]. If `fixed`, only the inputs get a gradient."""
        # Numbers of no width would still have a gradient, and so a backward pass.
        x = (torch.cat([situation, numbers], 1) if numbers.shape[1] else situation).expand(2, -1, -1)
        for depth, layer in enumerate(zip(self.biases.parameters(), self.weights.parameters(), strict=True)):
            bias, weight = (tensor.detach() if fixed else tensor for tensor in layer)
            x = torch.baddbmm(bias, functional.layer_norm(x, x.shape[2:]).relu() if depth else x, weight)
        return x.unflatten(2, (-1, CLASSES))

    def decay(self, share: float) -> None:
        torch._foreach_mul_(list(self.weights.parameters()), 1 - share)

    def logits(self, parts: Tensor, choices: Tensor) -> Tensor:
        """[2, N, classes], of actions with these one-hot choices, [N, choices]."""
        if not self._branches:
            return parts.squeeze(2)
        return (parts * functional.pad(choices, (1, 0), value=1.0)[:, :, None]).sum(2)

    def share(self, logits: Tensor) -> Tensor:
        """The mean of both critics' values: [2, ..., classes] to [...]."""
        return (logits.softmax(-1) @ self.classes).mean(0)

    def expected(self, parts: Tensor, chances: list[Tensor]) -> Tensor:
        """The share that a policy is worth, [N], if these are each branch's chances.

        The expectation is exact over each branch in turn, with the other branches' logits at their mean.
        """
        if not chances:
            return self.share(parts.squeeze(2))
        shared, *branches = parts.split([1, *self._branches], 2)
        if len(chances) > 1:
            pairs = zip(branches, chances, strict=True)
            means = [(own * chance.detach()[:, :, None]).sum(2, keepdim=True) for own, chance in pairs]
            shared = shared + sum(means)
            branches = [own - mean for own, mean in zip(branches, means, strict=True)]
        shares = self.share(shared + torch.cat(branches, 2))
        return (shares * torch.cat(chances, 1)).sum(1) / len(chances)
