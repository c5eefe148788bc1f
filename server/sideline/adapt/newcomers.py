"""What only the live game can tell of a policy's new numbers and new choices."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from sideline.adapt.grafting import TRIED, layers_of
from sideline.algorithms.imitation.cloning import with_states
from sideline.algorithms.imitation.examples import Material
from sideline.experience.segments import Segments
from sideline.models.batch import Batch
from sideline.models.layers import masked
from sideline.models.network import Network
from sideline.models.sensors import NormalizedVector

RIDGE = 0.01


class Newcomers(nn.Module):
    numbers: Tensor
    """Which of the sensors' features have no statistics from before."""
    choices: Tensor
    """Which are new, in a branch that is not."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        sensors = enumerate(network.sensors.parts)
        self._normalizers = {
            str(i): copy.deepcopy(each) for i, each in sensors if isinstance(each, NormalizedVector)
        }
        self.normalizers = nn.ModuleDict(self._normalizers)
        self.register_buffer("numbers", torch.zeros(network.sensors.size, dtype=torch.bool))
        self.register_buffer("choices", torch.zeros(sum(network.layout.branches), dtype=torch.bool))

    @torch.no_grad()
    def normalize(self, network: Network, batch: Batch, seen: int) -> None:
        """Give the new numbers statistics of their own steps, which all the old steps would outweigh."""
        sensors = network.sensors.parts
        starts = np.cumsum([0, *(sensor.size for sensor in sensors)])
        for key, own in self._normalizers.items():
            leaf = int(key)
            if (is_new := self.numbers[starts[leaf] : starts[leaf + 1]]).any():
                own.observe(batch.observations[leaf][batch.learn], seen)
                for name, statistic in sensors[leaf].state_dict().items():
                    statistic[is_new] = own.get_buffer(name)[is_new]

    @torch.no_grad()
    def offer(self, network: Network, segments: Segments, batch: Batch) -> None:
        """Fit the new choices' logits, so that they are tried also where the old policy is sure of itself."""
        head = network.head.state_dict()
        if not self.choices.any() or "epsilon" in head:
            return
        if network.state_interval:  # the states in the rows may be another network's
            segments, batch = with_states(network, Material(segments, batch))
        pieces = network.sequences(segments).in_pieces(network.rows_at_once)
        rows, hidden, _ = map(
            torch.cat,
            zip(*(network.unroll(batch, piece).where(batch.learn) for piece in pieces), strict=True),
        )
        ((weight, bias),), count = layers_of(head, ""), len(self.choices)
        weight, bias, start = weight[-count:], bias[-count:], 0
        for size in network.layout.branches:
            branch, start = slice(start, start + size), start + size
            is_new = self.choices[branch]
            legal = batch.mask[rows, branch].bool() & ~is_new
            if not (is_new.any() and (known := legal.any(1)).any()):
                continue
            logits = hidden[known] @ weight[branch].T + bias[branch]
            lacking = masked(logits, legal[known].float()).logsumexp(1) - logits[:, is_new][:, 0]
            slope = _ridge(hidden[known], lacking)
            weight[branch][is_new] += slope
            # By the mean chance, which is what a game feels, however loose the fit.
            excess = (hidden[known] @ slope - lacking).logsumexp(0) - math.log(len(lacking))
            bias[branch][is_new] += math.log(TRIED / int(is_new.sum())) - excess


def _ridge(x: Tensor, y: Tensor) -> Tensor:
    """The slopes of a regression with an intercept. x: [N, features]; y: [N]."""
    centred = (x - x.mean(0)).cpu().double()
    scatter = centred.T @ centred
    damping = (RIDGE * scatter.diagonal().mean() + 1e-9) * torch.eye(len(scatter))
    return torch.linalg.solve(scatter + damping, centred.T @ y.cpu().double()).to(x)
