"""A running average of a network's weights (Polyak and Juditsky, 1992).

At a high learning rate the weights wander around good ones, so their average plays better than the latest.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from sideline.models.network import Network

LONGEST_SPAN = 700  # gradient steps
SHARE_OF_RUN = 0.1  # so that a short run is not held back by its start


class Average(nn.Module):
    """The latest weights are mixed in only when it is read, as cloning and a handover move them last."""

    earlier: Tensor
    latest_share: Tensor

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.register_buffer("earlier", torch.zeros(sum(weight.numel() for weight in network.parameters())))
        self.register_buffer("latest_share", torch.ones(()))

    def settle(self, network: Network) -> None:
        """Call it before an update, and `weigh` after."""
        self.earlier.copy_(self._weights(network))

    def weigh(self, gradient_steps: float, of_the_run: int) -> None:
        span = min(LONGEST_SPAN, SHARE_OF_RUN * of_the_run)
        self.latest_share.fill_(gradient_steps / span if gradient_steps < span else 1)

    def of(self, network: Network) -> Network:
        """A copy with the averaged weights, and the latest statistics."""
        averaged = copy.deepcopy(network)
        vector_to_parameters(self._weights(network), averaged.parameters())
        return averaged

    @torch.no_grad()
    def _weights(self, network: Network) -> Tensor:
        return self.earlier.lerp(parameters_to_vector(network.parameters()), self.latest_share)
