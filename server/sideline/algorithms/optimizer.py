"""Adam over one flat vector."""

import math
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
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

    def gradient(self, loss: Tensor) -> Tensor:
        """In the order of the flat vector."""
        gradients = torch.autograd.grad(loss, self._trained, allow_unused=True, materialize_grads=True)
        return torch.cat([gradient.reshape(-1) for gradient in gradients])

    def accumulate(self, loss: Tensor) -> None:
        """Add a loss to the next step's, so that a minibatch can be taken in pieces."""
        gradient = self.gradient(loss)
        self._gradient = gradient if self._gradient is None else self._gradient.add_(gradient)

    def step(self, learning_rate: float) -> None:
        gradient, self._gradient = self._gradient, None
        assert gradient is not None
        self.descend(gradient, learning_rate)

    def descend(self, gradient: Tensor, learning_rate: float) -> None:
        """It may change the gradient."""
        # On a CPU, NumPy takes a fraction of torch's time for so little work.
        is_cpu = gradient.device.type == "cpu"
        numbers: Any
        numbers, steps = (tensor.numpy() if is_cpu else tensor for tensor in (gradient, self.steps))
        with np.errstate(all="ignore"):
            norm = math.sqrt(numbers.dot(numbers))
        if not math.isfinite(norm):
            self.skipped += 1
            return
        if norm > self._max_grad_norm:
            numbers *= self._max_grad_norm / norm
        steps += 1
        # A dead unit's average decays into the denormal numbers and stays, where arithmetic is slow.
        torch.set_flush_denormal(True)
        torch._fused_adam_(
            [self._weights()],
            [gradient],
            [self.average],
            [self.average_square],
            [],
            [self.steps if is_cpu else self.steps.float()],
            lr=learning_rate,
            beta1=self.BETAS[0],
            beta2=self.BETAS[1],
            eps=self._epsilon,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
        torch.set_flush_denormal(False)

    def _weights(self) -> Tensor:
        if self._flat is None or self._places != list(map(Tensor.data_ptr, self._trained)):
            self._flat = flattened(self._trained)
            self._places = list(map(Tensor.data_ptr, self._trained))
        return self._flat


def flattened(parameters: list[Tensor]) -> Tensor:
    """One vector, of which the parameters become views. They stay put if they are lined up already."""
    first, sizes = parameters[0].detach(), [parameter.numel() for parameter in parameters]
    storage, starts = first.untyped_storage(), accumulate(sizes, initial=first.storage_offset())
    if all(
        (parameter.untyped_storage(), parameter.storage_offset()) == (storage, start)
        and parameter.is_contiguous()
        for parameter, start in zip(parameters, starts, strict=False)
    ):
        return first.as_strided([sum(sizes)], [1])
    flat = torch.cat([parameter.detach().reshape(-1) for parameter in parameters])
    nn.utils.vector_to_parameters(flat, parameters)
    return flat
