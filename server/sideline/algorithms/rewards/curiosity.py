"""Curiosity (Pathak et al., 2017): a step is paid for how badly its outcome was foreseen.

Outcomes are foreseen in features that are trained to tell which action was taken, so noise that the agent
cannot affect has little part in them.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sideline.algorithms.optimizer import Adam
from sideline.algorithms.rewards.signal import MAX_GRAD_NORM, Novelty
from sideline.config.policy import SignalSettings
from sideline.models.actions import ActionLayout
from sideline.models.batch import Batch
from sideline.models.layers import linear, mlp
from sideline_client.protocol.spaces import Spaces

FORESIGHT_SHARE = 0.2  # of the loss; the rest is for telling the action


def hindsight_loss(guess: Tensor, action: Tensor, layout: ActionLayout) -> Tensor:
    """Squared error for the continuous numbers, and cross-entropy for each branch. Both are [N, encoded]."""
    count = layout.continuous
    wrong = (guess[:, :count] - action[:, :count]).square().sum(1).mean()
    if not layout.branches:
        return wrong
    guesses, choices = (layout.by_branch(each[:, count:]) for each in (guess, action))
    return sum(map(functional.cross_entropy, guesses, choices), wrong)


class Curiosity(Novelty):
    def __init__(self, spaces: Spaces, settings: SignalSettings) -> None:
        super().__init__(spaces, settings)
        self.layout = ActionLayout(spaces)
        network, action = settings.network, self.layout.encoded_size
        width = network.hidden[-1]
        self.encoder = mlp(self.sensors.size, network.hidden, network.activation)
        self.foresight = nn.Sequential(
            mlp(width + action, [width], network.activation), linear(width, width, 1)
        )
        self.hindsight = nn.Sequential(mlp(2 * width, [width], network.activation), linear(width, action, 1))
        self.optimizer = Adam(self.parameters(), MAX_GRAD_NORM)

    def earned(self, batch: Batch, steps: Tensor) -> Tensor:
        return self._surprise(*self._read(batch, steps))

    def loss(self, batch: Batch, steps: Tensor) -> Tensor:
        before, action, after = self._read(batch, steps)
        wrong = hindsight_loss(self.hindsight(torch.cat([before, after], 1)), action, self.layout)
        return torch.lerp(wrong, self._surprise(before, action, after).mean(), FORESIGHT_SHARE)

    def _read(self, batch: Batch, steps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        before, after = self.encoder(self.sense(batch, torch.cat([steps, steps + 1]))).chunk(2)
        return before, self.layout.encode_played(batch.sample[steps]), after

    def _surprise(self, before: Tensor, action: Tensor, after: Tensor) -> Tensor:
        return 0.5 * (self.foresight(torch.cat([before, action], 1)) - after).square().sum(1)
