"""The shapes of the networks that read images."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from sideline.models.layers import Swish

_ACTIVATIONS = {"relu": nn.ReLU, "leaky_relu": nn.LeakyReLU, "swish": Swish}


@dataclass(frozen=True)
class Convolution:
    filters: int
    kernel: int
    stride: int
    maps: ClassVar[int] = 1
    """What a gradient step keeps of it, in multiples of its output."""

    def layers(self, channels: int, activation: str, is_last: bool) -> list[nn.Module]:
        return [nn.Conv2d(channels, self.filters, self.kernel, self.stride), _ACTIVATIONS[activation]()]

    def shrink(self, side: int) -> int:
        return (side - self.kernel) // self.stride + 1


class ResidualStage(Convolution):
    """The kernel and the stride are those of its pooling."""

    maps = 10

    def layers(self, channels: int, activation: str, is_last: bool) -> list[nn.Module]:
        widen, pool = nn.Conv2d(channels, self.filters, 3, padding=1), nn.MaxPool2d(self.kernel, self.stride)
        blocks = [_Residual(self.filters, activation) for _ in range(2)]
        # The paper activates only the last stage. A ReLU after each is checkpoint format 1.
        after = _ACTIVATIONS[activation]() if is_last or activation == "relu" else nn.Identity()
        return [widen, pool, *blocks, after]


class _Residual(nn.Module):
    def __init__(self, channels: int, activation: str) -> None:
        super().__init__()
        self.activation = _ACTIVATIONS[activation]()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.activation(self.first(self.activation(x))))


class Encoder(NamedTuple):
    stages: tuple[Convolution, ...]
    size: int
    """Of the dense layer that follows them."""


ENCODERS = {
    "small": Encoder((Convolution(16, 8, 4), Convolution(32, 4, 2)), 128),
    # Mnih et al., 2015
    "nature": Encoder((Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3, 1)), 512),
    # For boards, where every cell counts
    "match3": Encoder((Convolution(35, 3, 1), Convolution(144, 3, 1)), 128),
    # Espeholt et al., 2018
    "resnet": Encoder(tuple(ResidualStage(filters, 3, 2) for filters in (16, 32, 32)), 256),
    "fully_connected": Encoder((), 128),
}
