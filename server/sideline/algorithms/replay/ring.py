"""A ring of rows within a budget of bytes. Each row is held once, and linked to its agent's next."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sideline.algorithms.replay.storage import Planes, Store, channels, newest, plane_shape
from sideline.config.algorithms import ReplaySize
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.network import Network
from sideline_client.protocol.spaces import Array

_KNOWN_ON_ARRIVAL = ("mask", "sample", "started", "prev_action", "prev_reward")
_KNOWN_WITH_THE_OUTCOME = ("learn", "reward", "continues")
_BLANK = np.iinfo(np.int64).max  # in place of a state's number: an episode's first state, which is zeros


class Ring:
    """A *slot* is a row's place in the ring. `columns` has an entry for each, with these beside a batch's:

    next, previous  the slots of the agent's neighbouring rows, or the row's own where there is none
    priority        above 0 only where a replay can start: at a step, and with an LSTM at a logged state
    key             tells the row from all others
    waiting         its outcome may come in a later batch
    """

    def __init__(self, network: Network, size: ReplaySize) -> None:
        self._layout = network.layout
        self._interval, self._state_size = network.state_interval, network.state_size
        leaves = network.spaces.observation.leaves
        self._observations = [f"observation_{index}" for index in range(len(leaves))]
        images = {name: leaf for name, leaf in zip(self._observations, leaves, strict=True) if leaf.is_image}
        kinds = _column_kinds(network)
        row_bytes = sum(_bytes(*kind) for kind in kinds.values())
        if self._interval:
            row_bytes += math.ceil(_bytes(np.float32, (self._state_size,)) / self._interval)
        plane_bytes = sum(_bytes(leaf.column_dtype, plane_shape(leaf)) for leaf in images.values())

        # A row brings at least one plane of each image. If it brings more, the planes run out first.
        self.capacity = min(size.rows, size.bytes // (row_bytes + plane_bytes))
        planes = (size.bytes - self.capacity * row_bytes) // max(plane_bytes, 1)
        self.fewest_rows = min([self.capacity, *(planes // channels(leaf) for leaf in images.values())])
        self.columns = {
            name: np.zeros((self.capacity, *shape), dtype) for name, (dtype, shape) in kinds.items()
        }
        self._planes = {
            name: Planes(leaf, min(planes, self.capacity * channels(leaf))) for name, leaf in images.items()
        }
        states = self.capacity // self._interval if self._interval else 0
        self._states = Store(states, (self._state_size,), np.dtype(np.float32))
        self.stores = {name: planes.store for name, planes in self._planes.items()} | {"state": self._states}
        self._count = 0

    def __len__(self) -> int:
        return min(self._count, self.capacity)

    @property
    def bytes_when_full(self) -> int:
        arrays = [*self.columns.values(), *(store.items for store in self.stores.values())]
        return sum(array.nbytes for array in arrays)

    @property
    def device(self) -> torch.device:
        """Where rows go when they are drawn. The ring itself stays in main memory."""
        return self._layout.scale.device

    @property
    def priorities(self) -> Array:
        return self.columns["priority"][: len(self)]

    def add(self, segments: Segments, batch: Batch) -> int:
        """Returns how many places to start from that added. They get the highest priority there is."""
        columns, rows, begins = self.columns, segments.rows, segments.begins
        keys = (segments.episode << 32) + segments.age
        slots, rejoined, new = self._place(keys, begins)
        ends = np.roll(begins, -1)
        starts = segments.learn & (rows.has_state != 0 if self._interval else True)

        # A row that was waiting takes these too. It goes first, as a new row may be about to replace it.
        late = {name: getattr(batch, name).cpu().numpy() for name in _KNOWN_WITH_THE_OUTCOME} | {
            "next": np.where(ends, slots, np.roll(slots, -1)),
            "priority": starts * (self.priorities.max(initial=0) or 1),
            "waiting": ends & rows.is_step,
        }
        early = {name: getattr(batch, name).cpu().numpy() for name in _KNOWN_ON_ARRIVAL} | {
            "previous": np.where(begins, slots, np.roll(slots, 1)),
            "key": keys,
            "state": np.full(rows.size, _BLANK),
        }
        if self._interval:
            logged = new & (rows.has_state != 0) & (early["started"] != 0)
            early["state"][logged] = self._states.put(rows.state[logged])
        for name, column in zip(self._observations, rows.observations, strict=True):
            early[name] = column
            if name in self._planes:
                early[name] = columns[name][slots]
                self._planes[name].put(column, new & ~begins, early[name], known=~new)
        for name, values in late.items():
            columns[name][slots[rejoined]] = values[rejoined]
        for name, values in (late | early).items():
            columns[name][slots[new]] = values[new]
        self._count += int(np.count_nonzero(new))
        self._retire_the_incomplete()
        return int(np.count_nonzero(starts))

    def arrays(self) -> dict[str, Array]:
        """All that `restore` needs, without a copy."""
        arrays = {name: column[: len(self)] for name, column in self.columns.items()}
        for name, store in self.stores.items():
            arrays |= {f"{name}.items": store.items[: store.count], f"{name}.count": np.array(store.count)}
        return arrays | {"count": np.array(self._count)}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Fill an empty ring with the newest rows of another, whose capacity may differ.

        If that fails, the ring is still empty.
        """
        count, held, columns = int(arrays["count"]), len(arrays["key"]), self.columns
        slots = newest(count, held, self.capacity) % max(held, 1)
        own = np.arange(len(slots))
        for name, column in columns.items():
            column[own] = arrays[name][slots]
        moved_to = np.full(held, -1)
        moved_to[slots] = own
        for link in ("next", "previous"):
            columns[link][own] = np.where((to := moved_to[columns[link][own]]) < 0, own, to)
        # Their episodes are over, and those to come will be numbered from 0 again.
        columns["key"][own] -= columns["key"][own].max(initial=0) + (1 << 32)
        columns["waiting"][own] = False
        for name, store in self.stores.items():
            store.restore(arrays[f"{name}.items"], int(arrays[f"{name}.count"]))
        self._count = len(slots)
        self._retire_the_incomplete()

    def follow(self, slots: Array, link: str, rows: int) -> Array:
        """[slots, 1 + rows]: each slot, and where its links lead. A path that ends early repeats its end."""
        path, links = [slots], self.columns[link]
        for _ in range(rows):
            path.append(links[path[-1]])
        return np.stack(path, axis=1)

    def tensor(self, name: str, slots: Array) -> Tensor:
        values = self.columns[name].take(slots, axis=0)
        if name in self._planes:
            values = self._planes[name][values]
        return torch.from_numpy(values).to(self.device)

    def batch(self, slots: Array) -> Batch:
        """These rows, in any order. No log-probabilities are kept."""
        fields = {name: self.tensor(name, slots) for name in _KNOWN_ON_ARRIVAL + _KNOWN_WITH_THE_OUTCOME}
        state = np.zeros((len(slots), self._state_size), np.float32)
        if self._interval:
            numbers = self.columns["state"][slots]
            state[numbers != _BLANK] = self._states[numbers[numbers != _BLANK]]
        return Batch(
            observations=tuple(self.tensor(name, slots) for name in self._observations),
            logp=torch.zeros_like(fields["reward"]),
            state=torch.from_numpy(state).to(self.device),
            **fields,
        )

    def _place(self, keys: Array, begins: Array) -> tuple[Array, Array, Array]:
        """Each row's slot, the rows that were waiting for their outcome, and a flag for each that is new.

        The rest came before a waiting row. They are here already, and their slots mean nothing.
        """
        waiting = np.flatnonzero(self.columns["waiting"][: len(self)])
        _, rejoined, which = np.intersect1d(keys, self.columns["key"][waiting], return_indices=True)
        segment, first_new = np.cumsum(begins) - 1, np.flatnonzero(begins)
        first_new[segment[rejoined]] = rejoined + 1
        new = np.arange(len(keys)) >= first_new[segment]
        slots = (self._count + np.cumsum(new) - 1) % self.capacity
        slots[rejoined] = waiting[which]
        return slots, rejoined, new

    def _retire_the_incomplete(self) -> None:
        """No replay starts where a plane or the state has been overwritten. Later rows have later ones."""
        for name, store in self.stores.items():
            if store.oldest:
                for numbers in self.columns[name][: len(self)].reshape(len(self), -1).T:
                    self.priorities[numbers < store.oldest] = 0


def _column_kinds(network: Network) -> dict[str, tuple[Any, tuple[int, ...]]]:
    layout = network.layout
    return {
        **{
            f"observation_{index}": (
                (np.int64, (channels(leaf),)) if leaf.is_image else (leaf.column_dtype, leaf.shape)
            )
            for index, leaf in enumerate(network.spaces.observation.leaves)
        },
        "mask": (np.uint8, (sum(layout.branches),)),
        **dict.fromkeys(("sample", "prev_action"), (np.float32, (layout.width,))),
        **dict.fromkeys(("started", "prev_reward", "reward", "continues", "priority"), (np.float32, ())),
        **dict.fromkeys(("learn", "waiting"), (np.bool_, ())),
        **dict.fromkeys(("next", "previous", "key", "state"), (np.int64, ())),
    }


def _bytes(dtype: Any, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * np.dtype(dtype).itemsize
