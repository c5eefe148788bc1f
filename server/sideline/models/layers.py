"""Small parts that the networks share."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

FORBIDDEN = 1e9  # subtracted from a score to take it out of a softmax; unlike infinity, it makes no NaN


class Swish(nn.Module):
    """Written out, because ONNX has no such operator at the opsets that game engines read."""

    def forward(self, x: Tensor) -> Tensor:
        return x * x.sigmoid()


ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "swish": Swish}


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def mlp(inputs: int, hidden: Sequence[int], activation: str) -> nn.Sequential:
    sizes = pairwise([inputs, *hidden])
    return nn.Sequential(*(part for size in sizes for part in (linear(*size), ACTIVATIONS[activation]())))


def masked(scores: Tensor, allowed: Tensor) -> Tensor:
    """`allowed` holds ones and zeros, as floats."""
    return scores + (allowed - 1) * FORBIDDEN
