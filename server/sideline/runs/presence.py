""".server.json: which server trains into a run folder, or how the last one ended.

The folder's lock cannot tell a reader that, since to try it could turn away a server that is starting.
"""

import socket
import time
from pathlib import Path
from typing import Any, Literal

import psutil
from pydantic import BaseModel, ValidationError

from sideline.runs import metrics

FILE = ".server.json"
CLOCK_SLACK_SECONDS = 60  # a process's start time moves when the clock is set
QUIET_SECONDS = 120

State = Literal["live", "finished", "stopped", "failed", "killed"]


class Presence(BaseModel):
    address: str
    folder: str
    """As a URL, so that a copy of a live run is not taken for it."""
    machine: str
    pid: int
    started: float
    settings: dict[str, dict[str, Any]]
    """Each policy's, before it has a checkpoint. Those of no name are for any other policy."""
    ending: State | None = None
    reason: str = ""

    @staticmethod
    def of_this_process(address: str, run: Path, settings: dict[str, dict[str, Any]]) -> "Presence":
        process = psutil.Process()
        return Presence(
            address=address,
            folder=run.resolve().as_uri(),
            machine=socket.gethostname(),
            pid=process.pid,
            started=process.create_time(),
            settings=settings,
        )

    @staticmethod
    def read(run: Path) -> "Presence | None":
        try:
            return Presence.model_validate_json((run / FILE).read_bytes())
        except (OSError, ValidationError):
            return None

    def runs_here(self, run: Path) -> bool:
        """Whether the server is alive on this machine. Only then is its address to be trusted."""
        if self.ending or self.machine != socket.gethostname() or self.folder != run.resolve().as_uri():
            return False
        try:
            process = psutil.Process(self.pid)
            is_the_same = abs(process.create_time() - self.started) < CLOCK_SLACK_SECONDS
            return is_the_same and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.Error, ValueError, OverflowError):
            return False

    def state(self, run: Path) -> State:
        if self.machine != socket.gethostname():  # on shared storage, only its writing shows
            written = max(path.stat().st_mtime for name in (FILE, metrics.FILE) for path in run.glob(name))
            return self.ending or ("live" if time.time() - written < QUIET_SECONDS else "killed")
        return self.ending or ("live" if self.runs_here(run) else "killed")
