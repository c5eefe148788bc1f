"""From raw observation columns to one vector of features."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from sideline.config.policy import NetworkSettings
from sideline.models.encoders import ENCODERS
from sideline.models.layers import dense_of_maps, is_traced, linear, masked, mlp
from sideline.models.own import OwnModule
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Space, observation_label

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
    def __init__(self, space: Space, encoder: str, size: int | None = None, activation: str = "relu") -> None:
        super().__init__()
        stages, self.size = ENCODERS[encoder].stages, size or ENCODERS[encoder].size
        self.channels_last, self.scale = space.layout == "image_hwc", 1 / space.brightest
        channels, height, width = self._shape = space.channels_first
        layers: list[nn.Module] = []
        self.footprint = space.width
        for stage in stages:
            layers += stage.layers(channels, activation, is_last=stage is stages[-1])
            channels, height, width = stage.filters, stage.shrink(height), stage.shrink(width)
            self.footprint += channels * height * width * stage.maps
        self.convolutions = nn.Sequential(*layers)
        self.output = nn.Linear(channels * height * width, self.size)
        self.rectify = nn.LeakyReLU() if activation == "leaky_relu" else nn.ReLU()
        for layer in [*layers, self.output]:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
                nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, column: Tensor) -> Tensor:
        if is_traced(column):
            pixels = column.float() * self.scale
        else:  # one copy, with the channels last in memory, as convolutions like them
            turns = column.dim() == 4 and not self.channels_last
            order = torch.channels_last if turns else torch.preserve_format
            pixels = column.to(torch.float32, memory_format=order, copy=True).mul_(self.scale)
        if self.channels_last:
            pixels = pixels.permute(0, 3, 1, 2) if pixels.dim() == 4 else pixels.permute(0, 1, 4, 2, 3)
        maps = self.convolutions(pixels if pixels.dim() == 4 else pixels.reshape(-1, *self._shape))
        return self.rectify(dense_of_maps(self.output, maps))

    @staticmethod
    def fits(space: Space, encoder: str) -> bool:
        side = min(space.channels_first[1:])
        for stage in ENCODERS[encoder].stages:
            side = stage.shrink(side)
        return side >= 1


class SelfAttention(nn.Module):
    """What the two ways of reading entities share."""

    size: int
    HEADS = 4
    PADDING = 0.01  # a row whose squares sum to less is no entity, as in Unity's buffer sensor

    def _add_attention(self, count: int, features: int) -> None:
        self._count = count
        self.footprint = count * (features + 8 * self.size + self.HEADS * count)
        self.query, self.key, self.value, self.mix = (linear(self.size, self.size, 1) for _ in range(4))

    def _present(self, entities: Tensor) -> Tensor:
        return ((entities * entities).sum(2, keepdim=True) * -1 < -self.PADDING).float()

    def _attend(self, x: Tensor, present: Tensor, scale: float) -> Tensor:
        """x: [rows, count, size]; present: [rows, count, 1]. Gives x plus what each entity finds."""
        query, key, value = (
            layer(x).reshape(-1, self._count, self.HEADS, self.size // self.HEADS).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        scores = query @ key.transpose(2, 3) * scale
        weights = masked(scores, present.reshape(-1, 1, 1, self._count)).softmax(3)
        return x + self.mix((weights @ value).transpose(1, 2).reshape(-1, self._count, self.size))

    def _mean(self, x: Tensor, present: Tensor) -> Tensor:
        return (x * present).sum(1) / (present.sum(1) + 1e-6)


class Entities(SelfAttention, Sensor):
    """One layer of self-attention, then the mean. Neither order nor padding changes the result."""

    size = 64

    def __init__(self, space: Space) -> None:
        super().__init__()
        count, features = space.shape
        self.embed = nn.Sequential(linear(features, self.size), nn.ReLU(), linear(self.size, self.size, 1))
        self._add_attention(count, features)

    def forward(self, column: Tensor) -> Tensor:
        entities = column.float()
        present = self._present(entities)
        x = self._attend(self.embed(entities), present, (self.size // self.HEADS) ** -0.5)
        return self._mean(x.relu(), present)


class EntityList(Sensor):
    """Embeds its entities for `JointEntities`, and gives no features of its own."""

    size = footprint = 0

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.count, self.features = space.shape
        self.embed = linear(self.features, JointEntities.size)


class JointEntities(SelfAttention):
    """One self-attention over every list's entities, each embedded with the agent's other features."""

    size = 128

    def __init__(self, lists: Sequence[EntityList], others: int) -> None:
        super().__init__()
        self._lists = tuple(lists)  # which `Sensors` holds
        self.agent = mlp(others, [self.size], "swish") if others else None
        self.contexts = nn.ModuleList(nn.Linear(self.size, self.size, bias=False) for _ in lists if others)
        self._add_attention(sum(each.count for each in lists), max(each.features for each in lists))

    def forward(self, columns: Sequence[Tensor], others: Sequence[Tensor]) -> Tensor:
        embedded = [each.embed(column) for each, column in zip(self._lists, columns, strict=True)]
        if self.agent:
            agent = self.agent(_joined(others))
            pairs = zip(embedded, self.contexts, strict=True)
            embedded = [x + context(agent)[:, None] for x, context in pairs]
        x, present = _joined(embedded), _joined([self._present(column) for column in columns])
        x = self._attend(_standardized(x * x.sigmoid()), present, self.size**-0.5)
        return self._mean(_standardized(x), present)


class Encoded(Sensor):
    """Read by the user's module: an image from 0 to 1 with its channels first, and choices one-hot."""

    def __init__(self, space: Space, settings: NetworkSettings, path: str, key: str) -> None:
        super().__init__()
        self._channels_last = space.layout == "image_hwc"
        if space.kind == "box" and space.layout != "flat":
            self.reader: Sensor = Vector(space, 1 / space.brightest if space.is_image else 1)
        else:
            self.reader = _sensor(space, settings)
        self._shape = space.shape if space.kind == "box" and space.shape else (self.reader.size,)
        shape = space.channels_first if space.is_image else self._shape
        self.encoder = OwnModule(path, key, shape, tuple(shape))
        self.size, self.footprint = self.encoder.size, self.encoder.footprint

    def forward(self, column: Tensor) -> Tensor:
        x = self.reader(column).reshape(-1, *self._shape)
        if self._channels_last:
            x = x.permute(0, 3, 1, 2) if x.dim() == 4 else x.permute(0, 1, 4, 2, 3)
        return self.encoder(x.contiguous().reshape(-1, *self.encoder.shape))


class Sensors(nn.Module):
    """Gives each leaf's features in order, and after them those of the `joint` entities."""

    def __init__(
        self, space: Space, settings: NetworkSettings, encoders: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        own = {
            _leaf_named(space, key): (path, f"modules.encoders.{key}")
            for key, path in (encoders or {}).items()
        }
        self.parts = [
            Encoded(leaf, settings, *own[number]) if number in own else _sensor(leaf, settings)
            for number, leaf in enumerate(space.leaves)
        ]
        self.leaves = nn.ModuleList(self.parts)
        self.size = sum(sensor.size for sensor in self.parts)
        self.footprint = sum(sensor.footprint for sensor in self.parts)
        lists = [sensor for sensor in self.parts if isinstance(sensor, EntityList)]
        self.joint = JointEntities(lists, self.size) if lists else None
        if self.joint:
            self.size += self.joint.size
            self.footprint += self.joint.footprint

    def forward(self, columns: Sequence[Tensor]) -> Tensor:
        pairs = list(zip(self.parts, columns, strict=True))
        features = [sensor(column) for sensor, column in pairs if not isinstance(sensor, EntityList)]
        if self.joint:
            lists = [column.float() for sensor, column in pairs if isinstance(sensor, EntityList)]
            features.append(self.joint(lists, features))
        return _joined(features)

    @torch.no_grad()
    def observe(self, columns: Sequence[Tensor], rows: Tensor, seen: int) -> None:
        """Update the normalisers with the flagged rows of the columns, after `seen` earlier rows."""
        for part, column in zip(self.parts, columns, strict=True):
            if isinstance(sensor := getattr(part, "reader", part), NormalizedVector):
                at_once = rows_at_once(sensor.size)
                for earlier, piece in enumerate(rows.nonzero()[:, 0].split(at_once)):
                    sensor.observe(column[piece], seen + earlier * at_once)


def rows_at_once(footprint: int, minibatch_size: int = 1) -> int:
    """How many rows of this footprint go through a network together."""
    return max(NUMBERS_AT_ONCE // footprint, minibatch_size)


def encoder_for(image: Space, wanted: str) -> str | None:
    """An image that is too small for the encoder that is wanted gets the next that fits, if any."""
    return next((name for name in (wanted, "small") if Image.fits(image, name)), None)


def _leaf_named(space: Space, key: str) -> int:
    found = [number for number, leaf in enumerate(space.leaves) if key in (leaf.name, str(number))]
    if len(found) != 1:
        labels = ", ".join(observation_label(*each) for each in enumerate(space.leaves))
        raise Mismatch(f"modules.encoders names {key!r}, but the game has {labels}. Give a name or a number.")
    return found[0]


def _sensor(leaf: Space, settings: NetworkSettings) -> Sensor:
    if leaf.kind == "multi_binary":
        return Vector(leaf)
    if leaf.kind != "box":
        starts, sizes = leaf.choices
        return OneHot(starts.tolist(), sizes.tolist())
    if leaf.layout == "entities":
        return EntityList(leaf) if settings.entities == "joint" else Entities(leaf)
    if leaf.layout == "flat":
        return NormalizedVector(leaf) if settings.normalize else Vector(leaf)
    if encoder := encoder_for(leaf, settings.encoder):
        return Image(leaf, encoder, settings.encoder_size, settings.encoder_activation)
    return Vector(leaf, 1 / leaf.brightest)


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts), 1)


def _standardized(x: Tensor) -> Tensor:
    """A layer norm with no weights, written out in operators that Unity has."""
    centred = x - x.mean(2, keepdim=True)
    return centred / ((centred * centred).mean(2, keepdim=True) + 1e-5).sqrt()
