"""One session of an engine's game, from its launch or the press of Play until it leaves."""

import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from sideline_client.client import Client

log = logging.getLogger("sideline")

POLL_SECONDS = 0.25
SILENCE_SECONDS = 15.0  # before a game's silence is logged
HANDSHAKE, PLAYING = "connected, in the handshake", "playing"  # stages that every engine has

T = TypeVar("T")


class GameLeft(Exception):
    """The game has quit or crashed, or we are stopping it. Either way this session is over."""


class GameSilent(Exception):
    """It has said nothing for too long. The text says for how long, and at which stage."""


class Timeouts(NamedTuple):
    """The seconds for which a game may be silent."""

    before_play: float = math.inf
    in_play: float = math.inf


class Session:
    """What a bridge needs beside its engine's protocol. `is_running` says if the game's process is alive."""

    def __init__(
        self, name: str, client: Client, seed: int, stopping: threading.Event, is_running: Callable[[], bool]
    ) -> None:
        self.name, self.client, self.seed = name, client, seed
        self.has_connected = False
        self.timeouts = Timeouts()
        self.output: Path | None = None  # where what a build prints goes
        self._started = self._heard = time.monotonic()
        self._stopping = stopping
        self._is_running = is_running
        self._stage = ""
        self._hint: str | None = None

    @property
    def has_played(self) -> bool:
        return self._stage == PLAYING

    @property
    def seconds(self) -> float:
        """From its start to its last word."""
        return self._heard - self._started

    def reach(self, stage: str, hint: str | None = "") -> None:
        """Show a stage in `sideline status`. A silence in it is logged, unless `hint` is None."""
        self._stage, self._hint = stage, hint
        self.client.report(stage=stage)

    def wait(self, poll: Callable[[float], T | None]) -> T:
        """The game's next word. `poll` takes a time-out, and then gives None."""
        since, shown = time.monotonic(), self._stage
        timeout = self.timeouts.in_play if self.has_played else self.timeouts.before_play
        while not self._stopping.is_set():
            if (heard := poll(POLL_SECONDS)) is not None:
                self.has_connected, self._heard = True, time.monotonic()
                if shown != self._stage:
                    self.client.report(stage=self._stage)
                return heard
            if not self._is_running():
                break
            silence = time.monotonic() - since
            if silence > timeout:
                hint = f" {self._hint}" if self._hint else ""
                raise GameSilent(f"was silent for {timeout:g} s. Its stage: {self._stage}.{hint}")
            if silence > SILENCE_SECONDS and self._hint is not None:
                if shown == self._stage:
                    log.warning("%s is silent. Its stage: %s. %s", self.name, self._stage, self._hint)
                shown = f"{self._stage}; silent for {silence:.0f} s"
            # This also tells a restarted server, and raises once the run has finished.
            self.client.report(stage=shown)
        raise GameLeft
