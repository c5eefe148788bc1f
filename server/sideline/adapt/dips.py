"""Noticing that a policy's return has fallen below what it was."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn

from sideline.experience.segments import Segments
from sideline_client.protocol.spaces import Array

FEWEST_EPISODES = 5  # that make a standard
STANDARD_ERRORS, LEAST_SHARE = 3.0, 0.05  # a dip is deeper than both


class Dips(nn.Module):
    moments: Tensor
    """Of the returns that set the standard: their count, their sum, and the sum of their squares."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("moments", torch.zeros(3))
        self._earned: defaultdict[int, float] = defaultdict(float)  # by open episode

    def found_in(self, segments: Segments, rewards: Tensor, is_excused: bool) -> bool:
        """Whether the episodes that end here fell short. If not, or if excused, they join the standard."""
        if not len(returns := self._returns(segments, rewards)):
            return False
        count, total, squares = self.moments.tolist()
        if count >= FEWEST_EPISODES and not is_excused:
            mean = total / count
            error = (max(squares / count - mean**2, 0) * (1 / count + 1 / len(returns))) ** 0.5
            if returns.mean() < mean - max(STANDARD_ERRORS * error, LEAST_SHARE * abs(mean)):
                return True
        self.moments += self.moments.new_tensor([len(returns), returns.sum(), (returns**2).sum()])
        return False

    def _returns(self, segments: Segments, rewards: Tensor) -> Array:
        episodes, owners = np.unique(segments.episode, return_inverse=True)
        sums = np.bincount(owners, rewards.cpu().numpy() * segments.learn)
        for episode, earned in zip(episodes.tolist(), sums.tolist(), strict=True):
            self._earned[episode] += earned
        return np.array(
            [self._earned.pop(each) for each in segments.episode[~segments.rows.is_step].tolist()]
        )
