"""Small parts that the networks share."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import has_torch_function
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

FORBIDDEN = 1e9  # subtracted from a score to take it out of a softmax; unlike infinity, it makes no NaN


def is_exported(x: Tensor) -> bool:
    return torch.compiler.is_exporting() or has_torch_function((x,))


def is_traced(x: Tensor) -> bool:
    """While an export or a compiled step writes down each operation, the plainest ones serve best."""
    return is_exported(x) or is_in_torch_dispatch_mode()


class Swish(nn.Module):
    """Written out for an export, because ONNX has no such operator at the opsets that game engines read."""

    def forward(self, x: Tensor) -> Tensor:
        return x * x.sigmoid() if is_exported(x) else nn.functional.silu(x)


class _TanhByNumpy(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        y = torch.from_numpy(np.tanh(x.detach().numpy()))
        context.save_for_backward(y)
        return y

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(gradient, *context.saved_tensors)


class Tanh(nn.Module):
    """On a CPU, torch takes eight times as long for a tanh as NumPy does, and longer than for the layer."""

    WORTH_IT = 1 << 13  # numbers; for fewer, the extra calls cost more than they save

    def forward(self, x: Tensor) -> Tensor:
        if is_traced(x) or not x.is_cpu or x.numel() < self.WORTH_IT:
            return x.tanh()
        return _TanhByNumpy.apply(x)


ACTIVATIONS = {"tanh": Tanh, "relu": nn.ReLU, "swish": Swish}


def first_bias(activation: str) -> float:
    """A ReLU passes no gradient at 0, which is what an observation that never changes is normalised to."""
    return 1e-3 if activation == "relu" else 0.0


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2), bias: float = 0.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.constant_(layer.bias, bias)
    return layer


def mlp(inputs: int, hidden: Sequence[int], activation: str) -> nn.Sequential:
    layers = (linear(*size, bias=first_bias(activation)) for size in pairwise([inputs, *hidden]))
    return nn.Sequential(*(part for layer in layers for part in (layer, ACTIVATIONS[activation]())))


def dense_of_maps(layer: nn.Linear, maps: Tensor) -> Tensor:
    """The layer on flattened maps, [N, channels, height, width].

    Where their channels lie last in memory, its weights are reordered instead. A gradient in another order
    than the maps' own would slow down each layer before them.
    """
    if is_traced(maps) or maps.is_contiguous() or len(maps) < layer.out_features // 4:
        return layer(maps.reshape(-1, layer.in_features))
    weight = layer.weight.unflatten(1, maps.shape[1:]).permute(0, 2, 3, 1).flatten(1)
    return nn.functional.linear(maps.permute(0, 2, 3, 1).flatten(1), weight, layer.bias)


def masked(scores: Tensor, allowed: Tensor) -> Tensor:
    """`allowed` holds ones and zeros, as floats."""
    return scores + (allowed - 1) * FORBIDDEN
