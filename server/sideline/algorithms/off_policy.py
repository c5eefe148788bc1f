"""What the algorithms that learn from a replay share: new steps go in, and minibatches come out."""

import copy
from abc import abstractmethod
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.compiled.step import Compiled
from sideline.algorithms.optimizer import Adam
from sideline.algorithms.replay.drawing import Minibatch, Replay
from sideline.config.algorithms import ReplaySettings
from sideline.experience.outside import Shown
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.network import Network

M = TypeVar("M", bound=nn.Module)


class Judgement(NamedTuple):
    loss: Tensor
    errors: Tensor  # [S], which become the steps' priorities
    metrics: dict[str, Tensor]


class OffPolicy(Algorithm):
    """It learns from steps of any age, whoever chose them."""

    optimizer: Adam

    def __init__(self, network: Network, settings: ReplaySettings) -> None:
        super().__init__(network.spaces, settings)
        self.settings, self.network = settings, network
        self.replay = Replay(network, settings, self.rewards)
        self.batch_spec = network.batch_spec(settings.batch_size, settings.n_step, max_lag=None, outside=True)
        self.differentiate = Compiled(self._differentiate, self)
        self.policy_pace = 1.0
        """The share of each gradient step that the network takes. Critics beside it take all of theirs."""
        self._followers: list[Tensor] = []
        self._leaders: list[Tensor] = []

    def target_of(self, module: M) -> M:
        """A copy that is not trained, but moves towards the module after each gradient step."""
        target = copy.deepcopy(module).requires_grad_(False)
        self._followers += target.parameters()
        self._leaders += module.parameters()
        return target

    def update(self, segments: Segments, env_steps: int) -> dict[str, float]:
        batch = Batch.of(segments, self.network.layout)
        self.observe(batch)
        self.replay.add(segments, batch)
        learning_rate = self.settings.scheduled(self.settings.learning_rate, env_steps)
        reports = [self.learn(minibatch, learning_rate) for minibatch in self.replay.minibatches(self.demand)]
        names = reports[0] if reports else ()
        return {name: sum(report[name] for report in reports) / len(reports) for name in names} | {
            "gradient_steps": len(reports),
            "replay_rows": len(self.replay.ring),
            "learning_rate": learning_rate,
        }

    def add_recording(self, shown: Shown) -> None:
        """As if it had been played from outside. An LSTM's states were not recorded, so they are zeros."""
        rows, network = shown.rows, self.network
        if interval := network.state_interval:
            logged = (rows.is_step & (shown.age % interval == 0)).astype(np.uint8)
            states = np.zeros((rows.size, network.state_size), np.float32)
            rows = rows._replace(has_state=logged, state=states)
        shown = Shown(rows, -1 - shown.episode, shown.age)  # no live episode has these numbers
        # In parts, since the ring cannot take more rows at once than it holds.
        order, size = np.lexsort((shown.age, shown.episode)), max(self.replay.ring.fewest_rows - 1, 1)
        for start in range(0, len(order), size):
            batch = Batch.of(
                segments := shown.take(order[start : start + size + 1]).segments(), network.layout
            )
            self.observe(batch)
            self.replay.add(segments, batch)

    @abstractmethod
    def judge(self, minibatch: Minibatch) -> Judgement:
        """It keeps to the rules of `Compiled`: it changes nothing, and only picks rows of the batch."""

    def learn(self, minibatch: Minibatch, learning_rate: float) -> dict[str, float]:
        """Take one gradient step, and return its metrics."""
        gradient, errors, metrics = self.differentiate(*minibatch)
        slowed: list[Tensor] = list(self.network.parameters()) if self.policy_pace < 1 else []
        before = [each.detach().clone() for each in slowed]
        self.optimizer.descend(gradient, learning_rate)
        self.replay.prioritize(minibatch, errors)
        with torch.no_grad():
            if slowed:
                torch._foreach_lerp_(slowed, before, 1 - self.policy_pace)
            torch._foreach_lerp_(self._followers, self._leaders, self.settings.tau)
        return {name: value.item() for name, value in metrics.items()}

    def _differentiate(self, *minibatch: Any) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        loss, errors, metrics = self.judge(Minibatch(*minibatch))
        return self.optimizer.gradient(loss), errors, metrics
