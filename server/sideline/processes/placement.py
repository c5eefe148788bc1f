"""Where a gateway or a learner runs. The usual place is a child process."""

import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, Protocol, cast

from sideline.config.schema import Config
from sideline.processes.link import Acceptor, Link
from sideline.processes.link_pb2 import Envelope, Launch
from sideline.processes.loopback import Loopback

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class Job:
    """A child that is to run, and is started again if it dies."""

    role: Literal["gateway", "learner"]
    name: str
    config: Config
    own_policy: str = ""
    deaths: int = 0  # in a row

    @property
    def thread_limits(self) -> dict[str, str]:
        return dict.fromkeys(_THREAD_POOLS, str(self.config.num_cpus if self.role == "learner" else 1))


class Process(Protocol):
    link: Link

    def kill(self) -> None: ...

    def wait(self) -> str:
        """Called once its link has closed. Says how it ended."""


class Placement(Acceptor, Protocol):
    """Where children run. Gateways can also dial the supervisor's own process, which a frozen run is in."""

    def start(self, job: Job) -> Process:
        """Returns at once."""

    def close(self) -> None:
        """Called after the last child has ended."""


class ThisMachine:
    def __init__(self) -> None:
        self._secret = secrets.token_bytes(32)
        self._folder = Path.cwd()  # which the config's paths start from, also for a successor

    def start(self, job: Job) -> Process:
        return _Subprocess(job, self._secret, self._folder)

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        return Loopback(self._secret).listen(accept)

    def close(self) -> None:
        """Its processes leave nothing behind."""


class _Subprocess:
    """A fresh interpreter rather than multiprocessing's, which would run the user's main module again."""

    def __init__(self, job: Job, secret: bytes, folder: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"sideline.{job.role}"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"GRPC_VERBOSITY": "NONE", **os.environ, **job.thread_limits},
            # Out of the terminal's reach, so that Ctrl-C cannot catch it before it is ready to save.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.pid = self._process.pid
        self.link = Link(cast(IO[bytes], self._process.stdout), cast(IO[bytes], self._process.stdin))
        launch = Launch(config=job.config.model_dump_json(), secret=secret, own_policy=job.own_policy)
        self.link.send(Envelope(launch=launch))

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> str:
        return f"exit code {self._process.wait()}"
