"""Drawing minibatches from past steps, by priority (Schaul et al., 2016)."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sideline.algorithms.replay.ring import Ring
from sideline.algorithms.returns import n_step
from sideline.algorithms.rewards.signal import Rewards
from sideline.config.algorithms import ReplaySettings
from sideline.experience.queue import Demand
from sideline.experience.segments import Segments
from sideline.models.batch import Batch, Sequences
from sideline.models.network import Features, Network
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Array

BLOCK = 32  # slots


class Minibatch(NamedTuple):
    """S steps. The target of each is its reward, plus its discount times the value of its outcome."""

    batch: Batch
    sequences: Sequences | None  # with memory: they cover the batch, in order
    steps: Tensor  # [S], rows of the batch
    outcomes: Tensor  # [S], rows of the batch
    rewards: Tensor  # [S]
    discounts: Tensor  # [S]
    weights: Tensor  # [S], which undo the bias of drawing by priority
    starts: Tensor  # the slots that were drawn, on the CPU
    owners: Tensor  # [S], which of `starts` each step came from

    def targets(self, onward: Tensor) -> Tensor:
        """From the outcomes' values, [S]."""
        return self.rewards + self.discounts * onward

    def read(self, network: Network) -> tuple[Features, Features]:
        """The steps' features, and without a gradient the outcomes'."""
        if self.sequences is None:
            return self._alone(network, self.steps), self.read_outcomes(network)
        features = network.unroll(self.batch, self.sequences)
        return (
            Features(*(values[self.steps] for values in features)),
            Features(*(values.detach()[self.outcomes] for values in features)),
        )

    @torch.no_grad()
    def read_outcomes(self, network: Network) -> Features:
        return self._alone(network, self.outcomes) if self.sequences is None else self.read(network)[1]

    def split(self, parts: int) -> list["Minibatch"]:
        """Equal parts that share the batch. With no memory only, where each start is one step."""
        names = ("steps", "outcomes", "rewards", "discounts", "weights", "starts")
        columns = zip(*(getattr(self, name).chunk(parts) for name in names), strict=True)
        owners = self.owners[: len(self.owners) // parts]
        return [self._replace(owners=owners, **dict(zip(names, part, strict=True))) for part in columns]

    def _alone(self, network: Network, rows: Tensor) -> Features:
        return network.unroll(self.batch, Sequences(rows[:, None], torch.ones_like(rows[:, None]).bool()))


def draw(priorities: Array, count: int, random: np.random.Generator) -> Array:
    """Slots, in proportion to their priorities: first a block, and then a slot in it.

    A running sum over a million slots would take longer than several gradient steps.
    """
    blocks = np.append(priorities, np.zeros(-len(priorities) % BLOCK, priorities.dtype)).reshape(-1, BLOCK)
    bounds = np.cumsum(np.einsum("ij->i", blocks), dtype=np.float64)
    chosen = np.searchsorted(bounds, random.random(count) * bounds[-1], side="right")
    within = torch.from_numpy(blocks.take(chosen, axis=0)).cumsum(1, dtype=torch.float64)
    points = torch.from_numpy(random.random((count, 1))) * within[:, -1:]
    return chosen * BLOCK + torch.searchsorted(within, points, right=True)[:, 0].numpy()


def corrections(priorities: Array, power: float) -> Array:
    """Weights with a mean of 1 in each row. At a power of 1, they wholly undo the bias of the draw."""
    weights = priorities**-power
    return weights / weights.mean(-1, keepdims=True)


class Replay:
    def __init__(self, network: Network, settings: ReplaySettings, rewards: Rewards) -> None:
        self._rewards = rewards
        if network.memory and not network.state_interval:
            raise Mismatch(
                f"--algo {settings.algo} cannot replay an {settings.memory.kind} memory. "
                "Use --memory lstm, or --algo ppo."
            )
        self._settings, self._interval = settings, network.state_interval
        self._rows_at_once = network.rows_at_once
        try:
            self.ring = Ring(network, settings.replay)
        except (MemoryError, ValueError):  # the second for a size that no array can have
            raise Mismatch(
                f"There is no room for a replay of {settings.replay.bytes:,} bytes. Lower replay.bytes."
            ) from None
        if self.ring.fewest_rows < (needed := max(settings.batch_size, 2 * self._interval)):
            raise Mismatch(
                f"The replay has room for {self.ring.fewest_rows:,} of this game's rows, but needs at "
                f"least {needed:,}. Raise replay.bytes or replay.rows."
            )
        self._random = np.random.default_rng(int(torch.randint(1 << 62, ())))
        self._steps = self._starts = 0
        self._owed = self._allowed = 0.0  # minibatches: by the replay ratio, and by its ceiling

    def add(self, segments: Segments, batch: Batch) -> None:
        settings = self._settings
        self._starts += self.ring.add(segments, batch)
        self._steps += segments.steps
        after_warmup = min(max(self._steps - settings.warmup, 0), segments.steps)
        self._owed += after_warmup * settings.replay_ratio / settings.minibatch_size
        self._allowed += after_warmup * settings.max_replay_ratio / settings.minibatch_size

    def rewards_of(self, batch: Batch) -> Tensor:
        """Those to learn from: the game's, clipped if that is asked for, and the signals'."""
        return self._rewards(replace(batch, reward=self._clipped(batch.reward)))

    def as_many_as(self, batch: Batch) -> Batch:
        """Steps of every age, drawn evenly and without their outcomes."""
        if not len(held := np.flatnonzero(self.ring.priorities)):
            return batch
        return self.ring.batch(self._random.choice(held, int(batch.learn.sum())))

    def arrays(self) -> dict[str, Array]:
        return self.ring.arrays() | {"totals": np.array([self._steps, self._starts, self._interval])}

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Its steps count towards the warm-up, and are owed no minibatches."""
        steps, starts, interval = arrays["totals"].tolist()
        if interval != self._interval:
            raise ValueError("its states were logged at another memory.sequence_length")
        self.ring.restore(arrays)
        self._steps, self._starts = steps, starts

    def minibatches(self, demand: Callable[[], Demand] = lambda: Demand.WAITING) -> Iterator[Minibatch]:
        """As many as the replay ratio asks for the steps that were added since the last call.

        There are more, up to the ratio's ceiling, while nothing waits, and fewer if steps would be lost.
        """
        owed, self._owed = divmod(self._owed, 1)
        spare, self._allowed = max(self._allowed - owed, 0), 0.0
        for minibatch in self._drawn(int(owed)):
            yield minibatch
            if spare and demand() is Demand.OVERFLOWING:
                return
        if demand() is Demand.NONE:
            for minibatch in self._drawn(int(spare)):
                yield minibatch
                if demand() is not Demand.NONE:
                    return

    def _drawn(self, count: int) -> Iterator[Minibatch]:
        """All by the priorities as they are at first, which is cheaper than a tree of their sums."""
        priorities = self.ring.priorities
        if not count or not priorities.any():
            return
        size = max(round(self._settings.minibatch_size * self._starts / self._steps), 1)
        starts = draw(priorities, count * size, self._random).reshape(count, size)
        weights = corrections(priorities[starts], self._settings.priority_correction)
        # Fetching costs more in calls than in rows, so minibatches of single steps are fetched together.
        together = 1 if self._interval else max(self._rows_at_once // (2 * size), 1)
        for first in range(0, count, together):
            some = slice(first, first + together)
            fetched = self.minibatch(starts[some].ravel(), weights[some].ravel())
            yield from [fetched] if together == 1 else fetched.split(len(starts[some]))

    def minibatch(self, starts: Array, weights: Array) -> Minibatch:
        """The step in each of these slots, or with an LSTM, the sequence that starts there."""
        ring, settings, length = self.ring, self._settings, self._interval or 1
        tensor = partial(torch.as_tensor, device=ring.device)

        # Each path has its burn-in, then its steps from place 0, then the rows that their returns reach.
        first, burn_in = self._burn_in(starts)
        last_place = length - 1 + settings.n_step
        paths = ring.follow(first, "next", burn_in.max() + last_place)
        places = np.arange(paths.shape[1]) - burn_in[:, None]
        valid = (np.diff(paths, prepend=-1) != 0) & (places <= last_place)
        slots, place = paths[valid], tensor(places[valid])

        reward, continues, learn = (ring.tensor(name, slots) for name in ("reward", "continues", "learn"))
        reward = self._clipped(reward)
        with_outcome = learn & (place < last_place)  # the row after a path's last is another path's
        if not self._rewards.are_the_games:  # the signals have learned since these steps came
            reward = self._rewards(replace(ring.batch(slots), reward=reward, learn=with_outcome))
        steps = (learn & (place >= 0) & (place < length)).nonzero()[:, 0]
        returns = n_step(reward, settings.gamma * continues, with_outcome, settings.n_step)
        rewards, discounts, outcomes = (values[steps] for values in returns)
        owners = tensor(valid.nonzero()[0])[steps]

        if self._interval:
            sequences = Sequences(tensor(np.cumsum(valid).reshape(valid.shape) - 1), tensor(valid))
        else:  # the rows in between are not needed, and may be images
            slots, sequences = slots[torch.cat([steps, outcomes]).cpu().numpy()], None
            steps, outcomes = tensor(np.arange(len(slots))).chunk(2)
        batch, own_weights = ring.batch(slots), tensor(weights)[owners]
        drawn = torch.from_numpy(starts)
        return Minibatch(batch, sequences, steps, outcomes, rewards, discounts, own_weights, drawn, owners)

    def prioritize(self, minibatch: Minibatch, errors: Tensor) -> None:
        """Take each step's error, [S]. A sequence has the priority of its worst step."""
        if not self._settings.priority:
            return
        worst = np.abs(errors.detach().cpu().numpy())
        if not math.isfinite(worst.max()):
            return
        if self._interval:
            sizes, worst = worst, np.zeros(len(minibatch.starts), np.float32)
            np.maximum.at(worst, minibatch.owners.cpu().numpy(), sizes)
        self.ring.priorities[minibatch.starts.numpy()] = (worst + 1e-4) ** self._settings.priority

    def _clipped(self, rewards: Tensor) -> Tensor:
        most = self._settings.max_reward
        return rewards if most is None else rewards.clamp(-most, most)

    def _burn_in(self, starts: Array) -> tuple[Array, Array]:
        """Where to unroll from, and how many rows early that is: a whole sequence, if it is still held."""
        rows, keys = self._interval * self._settings.burn_in, self.ring.columns["key"]
        earlier = self.ring.follow(starts, "previous", rows)[:, -1]
        held = (keys[earlier] == keys[starts] - rows) & (self.ring.priorities[earlier] > 0)
        return np.where(held, earlier, starts), held * rows
