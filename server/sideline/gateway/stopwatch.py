"""Where one game's time goes: into playing, into the way to the server, or into waiting for the learner."""

import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from sideline_client.protocol import sideline_pb2 as pb

LEAST_SECONDS = 2.0
WINDOW_SECONDS = 15


class _Reading(NamedTuple):
    at: float
    network: float
    learner: float


class Stopwatch:
    """The gateway knows how long it holds a game. Whatever else the game has waited is the network's."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._network = self._learner = 0.0
        self._held_since: float | None = None
        self._waited, self._learner_then = 0, 0.0  # at the last tick
        self._readings: deque[_Reading] = deque(maxlen=WINDOW_SECONDS)  # a second or more apart

    @property
    def is_held(self) -> bool:
        return self._held_since is not None

    def hold(self, is_held: bool) -> None:
        if is_held or self._held_since is not None:
            now = self._clock()
            self._learner += 0 if self._held_since is None else now - self._held_since
            self._held_since = now if is_held else None

    def tick(self, waited_microseconds: int) -> None:
        if self._readings:
            waited = (waited_microseconds - self._waited) / 1e6
            self._network += max(waited - (self._learner - self._learner_then), 0)
        else:
            self._readings.append(self._read())
        self._waited, self._learner_then = waited_microseconds, self._learner

    def shares(self) -> pb.TimeShares | None:
        if not self._readings:
            return None
        now, then = self._read(), self._readings[0]
        if now.at - self._readings[-1].at >= 1:
            self._readings.append(now)
        if (seconds := now.at - then.at) < LEAST_SECONDS:
            return None
        learner = min((now.learner - then.learner) / seconds, 1)
        network = min((now.network - then.network) / seconds, 1 - learner)
        return pb.TimeShares(
            game=1 - learner - network, network=network if self._waited else None, learner=learner
        )

    def _read(self) -> _Reading:
        self.hold(self.is_held)
        return _Reading(self._clock(), self._network, self._learner)
