"""Storage for what is too large to keep with every row: frames of images, and memory states."""

import numpy as np

from sideline_client.protocol.spaces import Array, Space

CHANNELS_IN_A_FRAME = (1, 3)


def newest(count: int, *capacities: int) -> Array:
    """Of so many numbers, those that rings of all these capacities hold."""
    return np.arange(count - min(count, *capacities), count)


class Store:
    """A ring of arrays. Each gets the next number, by which it can be had until it is overwritten."""

    def __init__(self, capacity: int, shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> None:
        self.items = np.zeros((capacity, *shape), dtype)
        self.count = 0

    @property
    def oldest(self) -> int:
        return max(self.count - len(self.items), 0)

    def put(self, items: Array) -> Array:
        numbers = self.count + np.arange(len(items))
        self.items[numbers % len(self.items)] = items
        self.count += len(items)
        return numbers

    def __getitem__(self, numbers: Array) -> Array:
        return self.items[numbers % len(self.items)]

    def restore(self, items: Array, count: int) -> None:
        """From another's, whose capacity may differ."""
        self.count, latest = count, newest(count, len(items), len(self.items))
        if len(latest):
            self.items[latest % len(self.items)] = items[latest % len(items)]


class Planes:
    """One leaf's images, a channel at a time, so that a stack of frames shares all but its newest."""

    def __init__(self, leaf: Space, capacity: int) -> None:
        self._axis, self._leaf = _channel_axis(leaf) + 1, leaf
        self.store = Store(capacity, plane_shape(leaf), leaf.column_dtype)

    def put(self, images: Array, follows: Array, numbers: Array, known: Array) -> None:
        """Fill in `numbers`, [rows, channels], for the rows that are not `known` already.

        `follows` marks the rows that come next after the one above, in the same episode.
        """
        planes = np.moveaxis(images.reshape(-1, *_sides(self._leaf)), self._axis, 1)
        shift, repeats = max(
            ((shift, _repeats(planes, shift) & follows[:, None]) for shift in CHANNELS_IN_A_FRAME),
            key=lambda found: np.count_nonzero(found[1]),
        )
        new = ~repeats & ~known[:, None]
        numbers[new] = self.store.put(planes[new])
        for channel in reversed(range(planes.shape[1] - shift)):
            rows = np.flatnonzero(repeats[:, channel])
            numbers[rows, channel] = numbers[rows - 1, channel + shift]

    def __getitem__(self, numbers: Array) -> Array:
        return np.moveaxis(self.store[numbers], 1, self._axis).reshape(-1, *self._leaf.shape)


def channels(leaf: Space) -> int:
    return _sides(leaf)[_channel_axis(leaf)]


def plane_shape(leaf: Space) -> tuple[int, ...]:
    return _sides(leaf)[1:] if _channel_axis(leaf) == 0 else leaf.shape[:2]


def _channel_axis(leaf: Space) -> int:
    return 2 if leaf.layout == "image_hwc" and len(leaf.shape) == 3 else 0


def _sides(leaf: Space) -> tuple[int, ...]:
    """Always three. A grey image is one plane, and so is each frame of a stack with four sides."""
    frames = leaf.shape[0] if len(leaf.shape) == 4 else 1
    return leaf.shape if len(leaf.shape) == 3 else (frames, 1, leaf.width // frames)


def _repeats(planes: Array, shift: int) -> Array:
    """Which planes were in the row above, `shift` channels further on."""
    repeats = np.zeros(planes.shape[:2], bool)
    repeats[1:, :-shift] = (planes[1:, :-shift] == planes[:-1, shift:]).all((2, 3))
    return repeats
