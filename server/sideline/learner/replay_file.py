"""A policy's replay, kept beside its checkpoints so that a restart loses no steps."""

import logging
import time
import zipfile
from pathlib import Path

import numpy as np

from sideline.algorithms.replay.drawing import Replay
from sideline.runs.files import writing_whole

log = logging.getLogger("sideline")

NAME = "replay.npz"
SHARE_OF_TIME = 0.02  # the most that goes into saving it in passing


class ReplayFile:
    """Only the newest is kept, since it can be large. It goes with any of the policy's checkpoints."""

    def __init__(self, replay: Replay, policy: str) -> None:
        self._replay, self._policy = replay, policy
        self._due_at = 0.0

    def save(self, folder: Path, in_passing: bool) -> None:
        if in_passing and time.monotonic() < self._due_at:
            return
        began = time.monotonic()
        try:
            with writing_whole(folder / NAME) as file:
                np.savez(file, **self._replay.arrays())  # type: ignore[arg-type]
        except OSError as error:
            log.warning("The replay of policy %r could not be saved: %s", self._policy, error)
        self._due_at = began + (time.monotonic() - began) / SHARE_OF_TIME

    def restore(self, folder: Path) -> None:
        if not (path := folder / NAME).exists():
            return
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                self._replay.restore(arrays)
        except (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile) as error:
            log.warning(
                "The replay %s is damaged, so policy %r fills a new one: %s", path, self._policy, error
            )
        else:
            log.info("Policy %r has %s rows back in its replay.", self._policy, f"{len(self._replay.ring):,}")
