"""The estimate of a situation's value. It never leaves the learner."""

import torch
from torch import Tensor, nn

from sideline.config.policy import NetworkSettings
from sideline.models.layers import linear, mlp


class Critic(nn.Module):
    """Predicts returns in units of their running deviation, so a game's rewards may be of any size.

    When the units change, the last layer changes with them and the values stay (van Hasselt et al., 2016).
    """

    ADAPTATION = 0.1
    mean: Tensor
    deviation: Tensor
    updates: Tensor

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.torso = mlp(inputs, settings.hidden, settings.activation)
        # It starts at zero, since random values would drown small rewards.
        self.output = linear(settings.hidden[-1], 1, gain=0)
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("deviation", torch.ones(()))
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))

    def forward(self, situation: Tensor) -> Tensor:
        """Normalised values: [rows]."""
        return self.output(self.torso(situation)).squeeze(1)

    def value(self, situation: Tensor) -> Tensor:
        """Values in the game's own units."""
        return self(situation) * self.deviation + self.mean

    def normalize(self, returns: Tensor) -> Tensor:
        return (returns - self.mean) / self.deviation

    @torch.no_grad()
    def adapt(self, returns: Tensor) -> None:
        self.updates += 1
        share, shift = max(1 / int(self.updates), self.ADAPTATION), returns.mean() - self.mean
        variance = (
            torch.lerp(self.deviation**2, returns.var(correction=0), share) + share * (1 - share) * shift**2
        )
        mean = self.mean + share * shift
        deviation = variance.sqrt().maximum(1e-2 * mean.abs()).clamp(min=1e-4)
        if not deviation.isfinite():
            return
        if self.updates > 1:  # before any training, the mean is a better guess than the values that it has
            self.output.weight *= self.deviation / deviation
            self.output.bias.copy_((self.output.bias * self.deviation + self.mean - mean) / deviation)
        self.mean.copy_(mean)
        self.deviation.copy_(deviation)
