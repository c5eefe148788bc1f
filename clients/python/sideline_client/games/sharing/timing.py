"""Timing a game's first seconds of play, to see whether more processes would pay."""

import time
from collections.abc import Callable, Mapping
from statistics import median
from typing import Any, NamedTuple

from sideline_client.acting.squad import Squad, Tick
from sideline_client.client import Client

TIMED_SECONDS = 2.0
TIMED_TICKS = 5
LEAST_TICK_SECONDS = 500e-6  # of game for each process, whose client costs a good part of that
LEARNING_SECONDS = 50e-6  # for a step with PPO's defaults. Steps that come faster would only queue


class Pace(NamedTuple):
    tick_seconds: float  # for all the copies to make a step
    share: float  # of the time, that went into that


def processes_for(pace: Pace, copies: int, cores: int) -> int:
    if pace.share < 0.5:  # it mostly waits for the server
        return 1
    fed = pace.tick_seconds / copies / LEARNING_SECONDS  # as many as keep a learner busy
    # A learner that is idle nine tenths of the time needs no core of its own.
    free = cores if fed > 10 * cores else cores - 1
    return max(int(min(copies, free, fed, pace.tick_seconds / LEAST_TICK_SECONDS)), 1)


class TimingClient(Client):
    """Times what its game does between steps, and calls `conclude` once."""

    def __init__(self, conclude: Callable[[Pace], None], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._conclude = conclude
        self._gaps: list[float] | None = []
        self._began = self._answered = 0.0

    def step(self, ticks: Mapping[Squad, Tick]) -> dict[Squad, Any]:
        if (gaps := self._gaps) is None:
            return super().step(ticks)
        if self._began:
            gaps.append((now := time.perf_counter()) - self._answered)
            if now - self._began > TIMED_SECONDS and len(gaps) >= TIMED_TICKS:
                self._gaps = None
                # The median, since a busy machine stretches some ticks of any game.
                self._conclude(Pace(median(gaps), sum(gaps) / (now - self._began)))
        actions = super().step(ticks)
        self._answered = time.perf_counter()
        self._began = self._began or self._answered
        return actions
