"""A policy's network: sensors, a torso, memory if it has any, and a head."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sideline.config.policy import PolicySettings
from sideline.experience.segments import BatchSpec, Segments
from sideline.models.actions import ActionLayout, Head
from sideline.models.batch import Batch, Sequences, cut
from sideline.models.layers import mlp
from sideline.models.memory import MEMORIES, Memory
from sideline.models.own import OwnModule
from sideline.models.sensors import Sensors, rows_at_once
from sideline_client.protocol.spaces import Spaces


class Features(NamedTuple):
    rows: Tensor  # which of the batch's rows these are
    hidden: Tensor  # for the head
    situation: Tensor  # for a critic: what the sensors and the memory give, but not the torso

    def where(self, flags: Tensor) -> "Features":
        """Those of the rows that are flagged in the batch."""
        wanted = flags[self.rows]
        return self if wanted.all() else Features(*(values[wanted] for values in self))


class Network(nn.Module):
    """The state of a network with memory is a 1 once the episode has started, and then the memory's own."""

    def __init__(
        self, spaces: Spaces, settings: PolicySettings, head: Callable[[int, ActionLayout], Head]
    ) -> None:
        super().__init__()
        self.spaces, self.memory_settings, self.own_modules = spaces, settings.memory, settings.modules
        layout, hidden = ActionLayout(spaces), settings.network.hidden
        self.sensors = Sensors(spaces.observation, settings.network, settings.modules.encoders)
        self.torso: nn.Module
        if trunk := settings.modules.trunk:
            self.torso = own = OwnModule(trunk, "modules.trunk", [self.sensors.size], self.sensors.size)
            hidden = own.footprint, own.size
        else:
            self.torso = mlp(self.sensors.size, hidden, settings.network.activation)
        width = self.torso_size = hidden[-1]
        self.memory: Memory | None = None
        if settings.memory.kind != "none":
            extra = layout.encoded_size * settings.memory.prev_action + settings.memory.prev_reward
            self.memory = MEMORIES[settings.memory.kind](width + extra, settings.memory)
        remembered = self.memory.size if self.memory else 0
        self.head = head(width + remembered, layout)
        self.situation_size = self.sensors.size + remembered
        self.state_size = 1 + self.memory.state_size if self.memory else 0
        self.state_interval = self.memory.state_interval if self.memory else 0
        self.footprint = self.sensors.footprint + sum(hidden) + self.state_size + layout.encoded_size
        self.rows_at_once = rows_at_once(self.footprint, getattr(settings, "minibatch_size", 1))

    @property
    def layout(self) -> ActionLayout:
        return self.head.layout

    def batch_spec(
        self, batch_size: int, horizon: int, max_lag: int | None, outside: bool = False
    ) -> BatchSpec:
        """An algorithm's needs, with the network's own."""
        # One row more than the memory looks back holds the previous action of the earliest.
        lookback = self.memory.lookback + 1 if self.memory else 0
        horizon = max(horizon, self.state_interval)
        return BatchSpec(batch_size, horizon, max_lag, outside, self.state_interval, lookback)

    def step(
        self, observations: Sequence[Tensor], state: Tensor, prev_action: Tensor, prev_reward: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One decision of each agent, as an actor makes it. Gives `dist_inputs` and the next state."""
        x = self.torso(self.sensors(observations))
        if self.memory is None:
            return self.head(x), state
        started = state[:, :1]
        remembered, state = self.memory.step(
            self._recalled(x, started, prev_action, prev_reward), state[:, 1:]
        )
        return self.head(torch.cat([x, remembered], 1)), torch.cat([started * 0 + 1, state], 1)

    def sequences(self, segments: Segments) -> Sequences:
        length = self.memory_settings.sequence_length if self.memory else 1
        lookback = self.memory.lookback if self.memory else 0
        return cut(segments, length, bool(self.state_interval), lookback, self.layout.scale.device)

    def unroll(self, batch: Batch, sequences: Sequences) -> Features:
        """The same computation as `step`, up to the head, over whole sequences."""
        rows = sequences.gather(sequences.index) if self.memory else sequences.index.flatten()
        sensed = self.sensors([column.index_select(0, rows) for column in batch.observations])
        x = self.torso(sensed)
        if self.memory is None:
            return Features(rows, x, sensed)
        inputs = self._recalled(
            x, batch.started[rows][:, None], batch.prev_action[rows], batch.prev_reward[rows]
        )
        state, lookback = batch.state[sequences.index[:, 0]][:, 1:], sequences.lookback
        remembered = sequences.gather(
            self.memory.unroll(sequences.scatter(inputs), state, sequences.valid), lookback
        )
        if lookback:
            rows = sequences.rows
            x, sensed = (
                sequences.gather(sequences.scatter(each)[:, lookback:], lookback) for each in (x, sensed)
            )
        return Features(rows, torch.cat([x, remembered], 1), torch.cat([sensed, remembered], 1))

    def _recalled(self, x: Tensor, started: Tensor, prev_action: Tensor, prev_reward: Tensor) -> Tensor:
        parts = [x]
        if self.memory_settings.prev_action:
            parts.append(self.layout.encode(self.layout.unplay(prev_action)) * started)
        if self.memory_settings.prev_reward:
            # A signed logarithm, since a game's rewards may be of any size.
            parts.append((prev_reward.sign() * (prev_reward.abs() + 1).log())[:, None] * started)
        return torch.cat(parts, 1) if len(parts) > 1 else x
