"""Where a gateway or a learner runs. The usual place is a child process."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, Protocol, cast

from sideline.config.schema import Config
from sideline.processes.interpreters import start_interpreter
from sideline.processes.link import Acceptor, Link
from sideline.processes.link_pb2 import Envelope, Launch
from sideline.processes.loopback import Loopback


@dataclass
class Job:
    """A child that is to run, and is started again if it dies."""

    role: Literal["gateway", "learner"]
    name: str
    config: Config
    own_policy: str = ""
    deaths: int = 0  # in a row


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
    def __init__(self, job: Job, secret: bytes, folder: Path) -> None:
        self._process = start_interpreter(job.role, folder)
        self.pid = self._process.pid
        self.link = Link(cast(IO[bytes], self._process.stdout), cast(IO[bytes], self._process.stdin))
        launch = Launch(config=job.config.model_dump_json(), secret=secret, own_policy=job.own_policy)
        self.link.send(Envelope(launch=launch))

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> str:
        return f"exit code {self._process.wait()}"
