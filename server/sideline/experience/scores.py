"""The returns of a policy's latest episodes."""

from collections import deque
from collections.abc import Collection
from statistics import fmean

from sideline_client.protocol.spaces import Array


class Scores:
    """Episodes for training, and apart from them, those that were not."""

    def __init__(self, window: int) -> None:
        self.episodes = 0
        self.final = False
        self.returns: deque[float] = deque(maxlen=window)
        self.lengths: deque[int] = deque(maxlen=window)
        self.evaluation_returns: deque[float] = deque(maxlen=window)

    def add(self, finished: Array) -> None:
        """Takes `Placed.finished`. An episode played wholly from outside says nothing of the policy."""
        self.episodes += len(finished)
        training = finished[finished["training"] & (not self.final)]
        self.returns.extend(training["score"].tolist())
        self.lengths.extend((training["rows"] - 1).tolist())
        self.evaluation_returns.extend(finished["score"][finished["evaluation"]].tolist())


def mean(values: Collection[float]) -> float | None:
    return fmean(values) if values else None
