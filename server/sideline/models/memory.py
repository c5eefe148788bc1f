"""What an agent carries from step to step. Each kind gives the same outputs by `step` and by `unroll`."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from sideline.config.policy import MemorySettings
from sideline.models.layers import linear, masked


class Memory(nn.Module, ABC):
    size: int
    state_size: int
    state_interval = 0
    """If set, the state is logged at this interval, and `unroll` starts from it."""
    lookback = 0
    """If set, `unroll` starts from this many earlier rows instead."""

    @abstractmethod
    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """x: [N, inputs]; state: [N, state_size], zeros at first. Gives [N, size] and the next state."""

    @abstractmethod
    def unroll(self, x: Tensor, state: Tensor, valid: Tensor) -> Tensor:
        """x: [B, lookback + T, inputs]; state: [B, as logged]; valid: as x. Gives [B, T, size]."""


class Lstm(Memory):
    def __init__(self, inputs: int, settings: MemorySettings) -> None:
        super().__init__()
        self.size, self.state_size = settings.size, 2 * settings.size
        self.state_interval = settings.sequence_length
        self.lstm = nn.LSTM(inputs, self.size, batch_first=True)
        for name, parameter in self.lstm.named_parameters():
            (nn.init.orthogonal_ if name.startswith("weight") else nn.init.zeros_)(parameter)

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        # Written out, because exporting nn.LSTM reorders its weights, and Unity reads it only in part.
        n, weights = self.size, dict(self.lstm.named_parameters())
        gates = functional.linear(x, weights["weight_ih_l0"], weights["bias_ih_l0"])
        gates = gates + functional.linear(state[:, :n], weights["weight_hh_l0"], weights["bias_hh_l0"])
        write, keep, new, show = (gates[:, i * n : (i + 1) * n] for i in range(4))
        cell = keep.sigmoid() * state[:, n:] + write.sigmoid() * new.tanh()
        output = show.sigmoid() * cell.tanh()
        return output, torch.cat([output, cell], 1)

    def unroll(self, x: Tensor, state: Tensor, valid: Tensor) -> Tensor:
        output, cell = (part.contiguous()[None] for part in state.chunk(2, 1))
        return self.lstm(x, (output, cell))[0]


class Attention(Memory):
    """A gated transformer (Parisotto et al., 2020) over the last `window` steps.

    Every layer attends to the steps' embeddings, not to the layer below. So a step depends on exactly
    `window` earlier rows, and the learner can rebuild it from them.
    """

    def __init__(self, inputs: int, settings: MemorySettings) -> None:
        super().__init__()
        self.size, self.lookback = settings.size, settings.window
        self.state_size = settings.window * (self.size + 1)  # each embedding, and a 1 to say it is there
        self.embed = linear(inputs, self.size, gain=1)
        self.layers = nn.ModuleList(_GatedLayer(settings) for _ in range(settings.layers))

    def step(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        newest = functional.pad(self.embed(x), (0, 1), value=1.0)
        window = torch.cat([state, newest], 1)
        slots = window.reshape(-1, self.lookback + 1, self.size + 1)
        return self._attend(slots[:, :, :-1], slots[:, :, -1], 1)[:, 0], window[:, self.size + 1 :]

    def unroll(self, x: Tensor, state: Tensor, valid: Tensor) -> Tensor:
        return self._attend(self.embed(x), valid.float(), x.shape[1] - self.lookback)

    def _attend(self, embeddings: Tensor, present: Tensor, steps: int) -> Tensor:
        places = torch.arange(self.lookback + steps, device=embeddings.device)
        distance = places[self.lookback :, None] - places  # [T, lookback + T]
        within = distance.clamp(0, self.lookback)
        allowed = (within == distance).float() * present[:, None, None, :]
        x = embeddings[:, self.lookback :]
        for layer in self.layers:
            x = layer(x, embeddings, within, allowed)
        return x


class _GatedLayer(nn.Module):
    def __init__(self, settings: MemorySettings) -> None:
        super().__init__()
        size, self._heads = settings.size, settings.heads
        self.norm_query, self.norm_past, self.norm_output = (nn.LayerNorm(size) for _ in range(3))
        self.query, self.key, self.value, self.mix = (linear(size, size, gain=1) for _ in range(4))
        self.distances = nn.Parameter(torch.randn(self._heads, size // self._heads, settings.window + 1))
        self.feed = nn.Sequential(linear(size, size), nn.ReLU(), linear(size, size, gain=1))
        self.attention_gate, self.feed_gate = _Gate(size), _Gate(size)

    def forward(self, x: Tensor, past: Tensor, distance: Tensor, allowed: Tensor) -> Tensor:
        past = self.norm_past(past)
        query = self._by_head(self.query(self.norm_query(x)))
        by_content = query @ self._by_head(self.key(past)).transpose(2, 3)
        by_distance = (query @ self.distances).gather(3, distance.expand_as(by_content))
        # Divided by the width, not by its root, or noisy gradients saturate the softmax on the wrong step.
        weights = masked((by_content + by_distance) / self.distances.shape[1], allowed).softmax(3)
        attended = (weights @ self._by_head(self.value(past))).transpose(1, 2).flatten(2)
        x = self.attention_gate(x, self.mix(attended).relu())
        return self.feed_gate(x, self.feed(self.norm_output(x)).relu())

    def _by_head(self, x: Tensor) -> Tensor:
        return x.reshape(
            x.shape[0], x.shape[1], self._heads, self.query.out_features // self._heads
        ).transpose(1, 2)


class _Gate(nn.Module):
    """A GRU's gate in place of a residual sum. It starts mostly closed, so the layer starts near identity."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.reset, self.update, self.candidate = (linear(2 * size, size, gain=1) for _ in range(3))
        nn.init.constant_(self.update.bias, -2.0)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        both = torch.cat([x, y], 2)
        candidate = self.candidate(torch.cat([self.reset(both).sigmoid() * x, y], 2)).tanh()
        return x + self.update(both).sigmoid() * (candidate - x)


MEMORIES: dict[str, Callable[[int, MemorySettings], Memory]] = {"lstm": Lstm, "attention": Attention}
