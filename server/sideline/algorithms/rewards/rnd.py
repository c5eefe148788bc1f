"""Random network distillation (Burda et al., 2019): an outcome is new if a fixed network's view of it is."""

from torch import Tensor, nn

from sideline.algorithms.optimizer import Adam
from sideline.algorithms.rewards.signal import MAX_GRAD_NORM, Novelty
from sideline.config.policy import NetworkSettings, SignalSettings
from sideline.models.batch import Batch
from sideline.models.layers import linear, mlp
from sideline.models.sensors import Sensors
from sideline_client.protocol.spaces import Spaces


class Rnd(Novelty):
    def __init__(self, spaces: Spaces, settings: SignalSettings) -> None:
        super().__init__(spaces, settings)
        self.predictor = _features(self.sensors.size, settings.network)
        self.optimizer = Adam(self.parameters(), MAX_GRAD_NORM)
        self.target_sensors = Sensors(spaces.observation, settings.network).requires_grad_(False)
        self.target = _features(self.sensors.size, settings.network).requires_grad_(False)

    def observe(self, batch: Batch) -> None:
        self.target_sensors.observe(batch.observations, batch.learn, int(self.steps_observed))
        super().observe(batch)

    def earned(self, batch: Batch, steps: Tensor) -> Tensor:
        outcomes = [column[steps + 1] for column in batch.observations]
        errors = self.predictor(self.sensors(outcomes)) - self.target(self.target_sensors(outcomes))
        return errors.square().sum(1)

    def loss(self, batch: Batch, steps: Tensor) -> Tensor:
        return self.earned(batch, steps).mean()


def _features(inputs: int, settings: NetworkSettings) -> nn.Sequential:
    width = settings.hidden[-1]
    return nn.Sequential(mlp(inputs, settings.hidden, settings.activation), linear(width, width, gain=1))
