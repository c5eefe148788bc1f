"""What reward signals share, and their sum with the game's reward."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn

from sideline.algorithms.optimizer import Adam
from sideline.config.policy import SignalSettings
from sideline.models.batch import Batch
from sideline.models.sensors import Sensors, rows_at_once
from sideline_client.protocol.spaces import Spaces

MAX_GRAD_NORM = 10.0


class Signal(nn.Module, ABC):
    """A model with its own sensors, which pays for steps and learns from them.

    `steps` are always rows of a batch whose outcome is in the next row.
    """

    optimizer: Adam
    steps_observed: Tensor

    def __init__(self, spaces: Spaces, settings: SignalSettings) -> None:
        super().__init__()
        self.settings, self.sensors = settings, Sensors(spaces.observation, settings.network)
        self.footprint = self.sensors.footprint + sum(settings.network.hidden)
        self.rows_at_once = rows_at_once(self.footprint, settings.minibatch_size)
        self.register_buffer("steps_observed", torch.zeros((), dtype=torch.int64))

    @abstractmethod
    def earned(self, batch: Batch, steps: Tensor) -> Tensor:
        """For each of these steps, before the strength is applied."""

    @abstractmethod
    def loss(self, batch: Batch, steps: Tensor) -> Tensor: ...

    def sense(self, batch: Batch, rows: Tensor) -> Tensor:
        return self.sensors([column[rows] for column in batch.observations])

    @torch.no_grad()
    def pay(self, batch: Batch) -> Tensor:
        """For each step that is learned from."""
        pieces = batch.learn.nonzero()[:, 0].split(self.rows_at_once)
        return self.settings.strength * torch.cat([self.earned(batch, steps) for steps in pieces])

    def prepare(self, batch: Batch) -> dict[str, float]:
        """Meet new steps before they are paid for. Returns metrics."""
        self.observe(batch)
        return {"reward": float(self.pay(batch).mean())}

    def observe(self, batch: Batch) -> None:
        self.sensors.observe(batch.observations, batch.learn, int(self.steps_observed))
        self.steps_observed += batch.learn.sum()

    def learn(self, batch: Batch) -> dict[str, float]:
        """Train on new steps once they have been paid for. Returns metrics."""
        settings, steps = self.settings, batch.learn.nonzero()[:, 0]
        parts = max(round(len(steps) / settings.minibatch_size), 1)
        for _ in range(settings.epochs):
            losses = []
            for minibatch in steps[torch.randperm(len(steps), device=steps.device)].tensor_split(parts):
                for piece in minibatch.split(self.rows_at_once):
                    loss = self.loss(batch, piece) * (len(piece) / len(minibatch))
                    self.optimizer.accumulate(loss)
                    losses.append(loss.detach())
                self.optimizer.step(settings.learning_rate)
        return {"loss": float(torch.stack(losses).sum()) / parts}


class Novelty(Signal):
    """Pays for a model's error, less the mean in the latest batch.

    With the mean left in, ending an episode would forfeit a stream of bonuses, and a goal would repel.
    """

    usual: Tensor

    def __init__(self, spaces: Spaces, settings: SignalSettings) -> None:
        super().__init__(spaces, settings)
        self.register_buffer("usual", torch.zeros(()))

    def pay(self, batch: Batch) -> Tensor:
        return super().pay(batch).clamp(max=1) - self.usual

    def prepare(self, batch: Batch) -> dict[str, float]:
        self.usual.zero_()
        metrics = super().prepare(batch)
        self.usual.fill_(metrics["reward"])
        return metrics


class Rewards(nn.Module):
    """What a policy learns from: the game's reward at its strength, and each signal's."""

    def __init__(self, game_strength: float) -> None:
        super().__init__()
        self._game_strength = game_strength

    @property
    def signals(self) -> dict[str, Signal]:
        return cast(dict[str, Signal], dict(self.named_children()))

    @property
    def are_the_games(self) -> bool:
        return self._game_strength == 1 and not self.signals

    def prepare(self, batch: Batch) -> dict[str, float]:
        return self._each(lambda signal: signal.prepare(batch))

    def learn(self, batch: Batch) -> dict[str, float]:
        return self._each(lambda signal: signal.learn(batch))

    def forward(self, batch: Batch) -> Tensor:
        """Takes the place of `batch.reward`."""
        rewards = self._game_strength * batch.reward
        for signal in self.signals.values():
            rewards[batch.learn] += signal.pay(batch)
        return rewards

    def _each(self, call: Callable[[Signal], dict[str, float]]) -> dict[str, float]:
        reports = {name: call(signal) for name, signal in self.signals.items()}
        return {f"{name}_{key}": value for name, report in reports.items() for key, value in report.items()}
