"""From raw observation columns to one vector of features."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sideline.config.policy import NetworkSettings
from sideline.models.encoders import ENCODERS
from sideline.models.layers import linear, masked
from sideline_client.protocol.spaces import Space

NUMBERS_AT_ONCE = 1 << 22  # that a pass over part of a batch may hold, however small `minibatch_size` is


class Sensor(nn.Module):
    """Reads one leaf of the observation space, and gives [rows, size]."""

    size: int
    footprint: int
    """About how many numbers it holds for each row, on the way."""


class Vector(Sensor):
    def __init__(self, space: Space, scale: float = 1.0) -> None:
        super().__init__()
        self.size, self.footprint, self._scale = space.width, space.width, scale

    def forward(self, column: Tensor) -> Tensor:
        flat = column.float() if column.dim() == 2 else column.float().reshape(-1, self.size)
        return flat if self._scale == 1 else flat * self._scale


class NormalizedVector(Vector):
    """Shifts and scales each number by the mean and deviation of all that were trained on."""

    LIMIT = 5.0
    mean: Tensor
    deviation: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.register_buffer("mean", torch.zeros(self.size))
        self.register_buffer("deviation", torch.ones(self.size))

    def forward(self, column: Tensor) -> Tensor:
        return ((super().forward(column) - self.mean) / self.deviation).clamp(-self.LIMIT, self.LIMIT)

    def observe(self, column: Tensor, seen: int) -> None:
        # Chan's formula, in float64: the squares of large observations overflow a float32.
        values = super().forward(column).cpu().double()
        mean, deviation = self.mean.cpu().double(), self.deviation.cpu().double()
        share, shift = len(values) / (seen + len(values)), values.mean(0) - mean
        variance = (
            torch.lerp(deviation**2, values.var(0, correction=0), share) + share * (1 - share) * shift**2
        )
        self.mean.copy_(mean + share * shift)
        self.deviation.copy_(variance.sqrt().clamp(1e-4, torch.finfo(torch.float32).max))


class OneHot(Sensor):
    owner: Tensor
    value: Tensor

    def __init__(self, starts: Sequence[int], sizes: Sequence[int]) -> None:
        super().__init__()
        self.size, self._width = int(sum(sizes)), len(sizes)
        self.footprint = self.size
        value = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=True)])
        self.register_buffer("owner", torch.tensor(np.repeat(np.arange(len(sizes)), sizes)), persistent=False)
        self.register_buffer("value", torch.tensor(value, dtype=torch.float32), persistent=False)

    def forward(self, column: Tensor) -> Tensor:
        chosen = column.float().reshape(-1, self._width).index_select(1, self.owner)
        return ((chosen - self.value).abs() < 0.5).float()


class Image(Sensor):
    def __init__(self, space: Space, encoder: str) -> None:
        super().__init__()
        self.size = ENCODERS[encoder].size
        self.channels_last, self.scale = space.layout == "image_hwc", 1 / space.brightest
        channels, height, width = self._shape = space.channels_first
        layers: list[nn.Module] = []
        self.footprint = space.width
        for stage in ENCODERS[encoder].stages:
            layers += stage.layers(channels)
            channels, height, width = stage.filters, stage.shrink(height), stage.shrink(width)
            self.footprint += channels * height * width * stage.maps
        self.convolutions = nn.Sequential(*layers)
        self.output = nn.Linear(channels * height * width, self.size)
        for layer in [*layers, self.output]:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, column: Tensor) -> Tensor:
        pixels = column.float() * self.scale
        if self.channels_last:
            pixels = pixels.permute(0, 3, 1, 2) if pixels.dim() == 4 else pixels.permute(0, 1, 4, 2, 3)
        maps = self.convolutions(pixels if pixels.dim() == 4 else pixels.reshape(-1, *self._shape))
        return self.output(maps.reshape(-1, self.output.in_features)).relu()

    @staticmethod
    def fits(space: Space, encoder: str) -> bool:
        side = min(space.channels_first[1:])
        for stage in ENCODERS[encoder].stages:
            side = stage.shrink(side)
        return side >= 1


class Entities(Sensor):
    """One layer of self-attention, then the mean. Neither order nor padding changes the result."""

    size = 64
    HEADS = 4
    PADDING = 0.01  # a row whose squares sum to less is no entity, as in Unity's buffer sensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self._count, features = space.shape
        self.footprint = self._count * (features + 8 * self.size + self.HEADS * self._count)
        self.embed = nn.Sequential(linear(features, self.size), nn.ReLU(), linear(self.size, self.size, 1))
        self.query, self.key, self.value, self.mix = (linear(self.size, self.size, 1) for _ in range(4))

    def forward(self, column: Tensor) -> Tensor:
        entities = column.float()
        present = ((entities * entities).sum(2, keepdim=True) * -1 < -self.PADDING).float()
        x = self.embed(entities)
        query, key, value = (
            layer(x).reshape(-1, self._count, self.HEADS, self.size // self.HEADS).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) * (self.size // self.HEADS) ** -0.5
        weights = masked(scores, present.reshape(-1, 1, 1, self._count)).softmax(3)
        x = (x + self.mix((weights @ value).transpose(1, 2).reshape(-1, self._count, self.size))).relu()
        return (x * present).sum(1) / (present.sum(1) + 1e-6)


class Sensors(nn.Module):
    def __init__(self, space: Space, settings: NetworkSettings) -> None:
        super().__init__()
        self.parts = [_sensor(leaf, settings) for leaf in space.leaves]
        self.leaves = nn.ModuleList(self.parts)
        self.size = sum(sensor.size for sensor in self.parts)
        self.footprint = sum(sensor.footprint for sensor in self.parts)

    def forward(self, columns: Sequence[Tensor]) -> Tensor:
        features = [sensor(column) for sensor, column in zip(self.parts, columns, strict=True)]
        return features[0] if len(features) == 1 else torch.cat(features, 1)

    @torch.no_grad()
    def observe(self, columns: Sequence[Tensor], rows: Tensor, seen: int) -> None:
        """Update the normalisers with the flagged rows of the columns, after `seen` earlier rows."""
        for sensor, column in zip(self.parts, columns, strict=True):
            if isinstance(sensor, NormalizedVector):
                at_once = rows_at_once(sensor.size)
                for earlier, piece in enumerate(rows.nonzero()[:, 0].split(at_once)):
                    sensor.observe(column[piece], seen + earlier * at_once)


def rows_at_once(footprint: int, minibatch_size: int = 1) -> int:
    """How many rows of this footprint go through a network together."""
    return max(NUMBERS_AT_ONCE // footprint, minibatch_size)


def encoder_for(image: Space, wanted: str) -> str | None:
    """An image that is too small for the encoder that is wanted gets the next that fits, if any."""
    return next((name for name in (wanted, "small") if Image.fits(image, name)), None)


def _sensor(leaf: Space, settings: NetworkSettings) -> Sensor:
    if leaf.kind == "multi_binary":
        return Vector(leaf)
    if leaf.kind != "box":
        starts, sizes = leaf.choices
        return OneHot(starts.tolist(), sizes.tolist())
    if leaf.layout == "entities":
        return Entities(leaf)
    if leaf.layout == "flat":
        return NormalizedVector(leaf) if settings.normalize else Vector(leaf)
    encoder = encoder_for(leaf, settings.encoder)
    return Image(leaf, encoder) if encoder else Vector(leaf, 1 / leaf.brightest)
