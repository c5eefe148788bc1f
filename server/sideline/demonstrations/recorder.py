"""Writing to a folder what people and scripts play, as it comes."""

import logging
import math
import time
import uuid
from pathlib import Path

import numpy as np

from sideline.demonstrations.format import SUFFIX, Demonstration, write_demonstration
from sideline.experience.outside import Shown
from sideline_client.acting.checkpoints import file_name
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array, Spaces

log = logging.getLogger("sideline")

GATHER_SECONDS = 2.0  # so a person gets a file for each episode, and a script does not get thousands


class Recorder:
    """Files are whole and never change, so a crash costs little more than the episodes that were open."""

    def __init__(self, folder: Path, policy: str, spaces: Spaces, most_bytes: int) -> None:
        """Past a quarter of `most_bytes` it writes open episodes too. Past all, it drops what it cannot."""
        self._most_bytes = most_bytes
        self._folder, self._policy, self._spaces = folder, policy, spaces
        self._parts: list[Shown] = []
        self._bytes, self._looked, self._failing = 0, -math.inf, False
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise SidelineError(f"Cannot record to the folder {folder}: {error.strerror}.") from None

    def watch(self, shown: Shown | None, open_episodes: Array) -> None:
        if shown:
            self._parts.append(shown)
            self._bytes += shown.nbytes
        if self._parts and time.monotonic() - self._looked > GATHER_SECONDS:
            self._looked = time.monotonic()
            self._write(open_episodes if self._bytes < self._most_bytes // 4 else open_episodes[:0])

    def close(self) -> None:
        if self._parts:
            self._write(np.empty(0, np.int64))

    def _write(self, unfinished: Array) -> None:
        if all(np.isin(part.episode, unfinished).all() for part in self._parts):
            return
        held = Shown.concat(self._parts)
        waits = np.isin(held.episode, unfinished)
        done = held.take(~waits)
        name = f"{file_name(self._policy)}-{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}{SUFFIX}"
        try:
            write_demonstration(self._folder / name, Demonstration(self._policy, self._spaces, done))
        except OSError as error:  # the rows stay, since the disk may have room again
            if not self._failing:
                log.warning("Recorded play could not be written to %s, and is held: %s", self._folder, error)
            self._failing = True
            if self._bytes > self._most_bytes:
                log.warning("Dropped %s recorded steps, which could not be written.", f"{held.steps:,}")
                self._parts, self._bytes = [], 0
            return
        log.info("Recorded %s steps in %s", f"{done.steps:,}", self._folder / name)
        self._parts = [held.take(waits)] if waits.any() else []
        self._bytes, self._failing = sum(part.nbytes for part in self._parts), False
