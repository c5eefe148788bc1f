"""Adam over one flat vector."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn


class Adam(nn.Module):
    """Adam (Kingma and Ba, 2015) with the gradient's norm clipped, which skips a step that is not finite.

    torch.optim would add 1.5 s to start-up, by importing torch's compiler, and for small networks most of a
    step goes into visiting each tensor. As a module, this one also saves and moves with its algorithm.
    """

    BETAS = (0.9, 0.999)
    average: Tensor
    average_square: Tensor
    steps: Tensor

    def __init__(self, parameters: Iterable[Tensor], max_grad_norm: float, epsilon: float = 1e-5) -> None:
        super().__init__()
        self.skipped = 0
        self._trained = list(parameters)
        self._max_grad_norm, self._epsilon = max_grad_norm, epsilon
        self._flat: Tensor | None = None
        self._gradient: Tensor | None = None
        self._places: list[int] = []
        size = sum(parameter.numel() for parameter in self._trained)
        self.register_buffer("average", torch.zeros(size))
        self.register_buffer("average_square", torch.zeros(size))
        self.register_buffer("steps", torch.zeros((), dtype=torch.int64))

    def minimize(self, loss: Tensor, learning_rate: float) -> None:
        self.accumulate(loss)
        self.step(learning_rate)

    def accumulate(self, loss: Tensor) -> None:
        """Add a loss to the next step's, so that a minibatch can be taken in pieces."""
        gradients = torch.autograd.grad(loss, self._trained, allow_unused=True, materialize_grads=True)
        gradient = torch.cat([gradient.reshape(-1) for gradient in gradients])
        self._gradient = gradient if self._gradient is None else self._gradient.add_(gradient)

    def step(self, learning_rate: float) -> None:
        gradient, self._gradient = self._gradient, None
        assert gradient is not None
        norm = float(gradient.norm())
        if not math.isfinite(norm):
            self.skipped += 1
            return
        if norm > self._max_grad_norm:
            gradient *= self._max_grad_norm / norm
        steps, (first, second) = int(self.steps.add_(1)), self.BETAS
        self.average.lerp_(gradient, 1 - first)
        self.average_square.lerp_(gradient.square_(), 1 - second)
        correction = math.sqrt(1 - second**steps)
        deviation = torch.sqrt(self.average_square, out=gradient).add_(self._epsilon * correction)
        self._weights().addcdiv_(
            self.average, deviation, value=-learning_rate * correction / (1 - first**steps)
        )

    def _weights(self) -> Tensor:
        """The parameters become views of one vector, and again if another optimiser has since taken them."""
        if self._flat is None or self._places != list(map(Tensor.data_ptr, self._trained)):
            self._flat = nn.utils.parameters_to_vector(self._trained).detach()
            nn.utils.vector_to_parameters(self._flat, self._trained)
            self._places = list(map(Tensor.data_ptr, self._trained))
        return self._flat
