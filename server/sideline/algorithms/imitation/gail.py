"""Adversarial imitation (Ho and Ermon, 2016): a step is paid for passing as one that was shown."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from sideline.algorithms.imitation.examples import Examples
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.rewards.signal import MAX_GRAD_NORM, Signal
from sideline.config.policy import GailSettings
from sideline.models.actions import ActionLayout
from sideline.models.batch import Batch
from sideline.models.layers import linear, mlp
from sideline_client.protocol.spaces import Spaces

SLOPE_PENALTY = 0.1  # a discriminator with cliffs would give the policy nothing to climb


def discriminator_loss(of_own: Tensor, of_shown: Tensor, slopes: Tensor) -> Tensor:
    """From its logits that steps were shown, [N, 1], and its gradients between such steps, [N, inputs]."""
    wrong = functional.softplus(of_own).mean() + functional.softplus(-of_shown).mean()
    return wrong + SLOPE_PENALTY * slopes.square().sum(1).mean()


class Bottleneck(nn.Module):
    """Noise that limits what the discriminator can know of a step (VAIL; Peng et al., 2019)."""

    NATS, ADAPTATION = 0.5, 5e-4
    weight: Tensor  # of the information in the loss; it rises while that is over the limit

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mean, self.log_std = linear(size, size, gain=0.1), nn.Parameter(torch.zeros(size))
        self.register_buffer("weight", torch.zeros(()))

    def forward(self, hidden: Tensor) -> Tensor:
        return self.mean(hidden)

    def blur(self, mean: Tensor) -> tuple[Tensor, Tensor]:
        """The noisy code, and the loss for the information in it."""
        std = self.log_std.exp()
        information = (0.5 * (mean.square() + std.square() - 1) - self.log_std).sum(1).mean()
        if information.isfinite():
            self.weight.add_(self.ADAPTATION * (information.detach() - self.NATS)).clamp_(min=0)
        return mean + std * torch.randn_like(mean), float(self.weight) * (information - self.NATS)


class Gail(Signal):
    """It pays nothing and learns nothing until there is a step to imitate."""

    settings: GailSettings

    def __init__(self, spaces: Spaces, settings: GailSettings) -> None:
        super().__init__(spaces, settings)
        self.examples, self.layout, network = Examples(settings), ActionLayout(spaces), settings.network
        inputs = self.sensors.size + (self.layout.encoded_size + 1) * settings.use_actions
        self.torso = mlp(inputs, network.hidden, network.activation)
        self.bottleneck = Bottleneck(network.hidden[-1]) if settings.use_vail else None
        self.output = linear(network.hidden[-1], 1, gain=0.1)
        self.optimizer = Adam(self.parameters(), MAX_GRAD_NORM)
        self._shown: tuple[Batch, Tensor] | None = None
        self.own_play: Callable[[Batch], Batch] = lambda batch: batch
        """From the new steps, those to learn from. It has to know all that it will be asked to pay for."""

    def prepare(self, batch: Batch) -> dict[str, float]:
        if not (material := self.examples.material(self.layout)):
            return {}
        if not self.steps_observed:  # or the expert's steps could lie where the normaliser clips
            self.observe(material.batch)
        self._shown = material.batch, material.batch.learn.nonzero()[:, 0]
        return super().prepare(batch)

    def learn(self, batch: Batch) -> dict[str, float]:
        return super().learn(self.own_play(batch)) if self._shown else {}

    def earned(self, batch: Batch, steps: Tensor) -> Tensor:
        """-log(1 - D), where D is the chance that the step was shown."""
        return functional.softplus(self.output(self._code(self._read(batch, steps)))[:, 0]) * bool(
            self._shown
        )

    def loss(self, batch: Batch, steps: Tensor) -> Tensor:
        assert self._shown
        shown, examples = self._shown
        drawn = examples[torch.randint(len(examples), steps.shape, device=steps.device)]
        own, theirs = self._read(batch, steps), self._read(shown, drawn)
        code, cost = self._code(torch.cat([own, theirs])), own.new_zeros(())
        if self.bottleneck:
            code, cost = self.bottleneck.blur(code)
        of_own, of_theirs = self.output(code).chunk(2)

        between = torch.lerp(own, theirs, torch.rand_like(own[:, :1])).detach().requires_grad_()
        (slope,) = torch.autograd.grad(self.output(self._code(between)).sum(), between, create_graph=True)
        return discriminator_loss(of_own, of_theirs, slope) + cost

    def _read(self, batch: Batch, steps: Tensor) -> Tensor:
        sensed = self.sense(batch, steps)
        if not self.settings.use_actions:
            return sensed
        return torch.cat(
            [sensed, self.layout.encode_played(batch.sample[steps]), batch.continues[steps, None]], 1
        )

    def _code(self, inputs: Tensor) -> Tensor:
        return self.bottleneck(self.torso(inputs)) if self.bottleneck else self.torso(inputs)
