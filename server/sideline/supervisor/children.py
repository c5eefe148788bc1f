"""A gateway or a learner as its supervisor sees it, and the usual place to run one: a child process."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal, Protocol, cast

from sideline.config.schema import Config
from sideline.link import Acceptor, Link
from sideline.link_pb2 import Envelope, Launch, Ready, Stop
from sideline.loopback import Loopback
from sideline_client.errors import SidelineError

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


@dataclass
class Post:
    """A job that is kept filled."""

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

    def start(self, post: Post) -> Process:
        """Returns at once."""

    def close(self) -> None:
        """Called after the last child has ended."""


class ThisMachine:
    def __init__(self) -> None:
        self._secret = secrets.token_bytes(32)
        self._folder = Path.cwd()  # which the config's paths start from, also for a successor

    def start(self, post: Post) -> Process:
        return _Subprocess(post, self._secret, self._folder)

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        return Loopback(self._secret).listen(accept)

    def close(self) -> None:
        """Its processes leave nothing behind."""


def placement_for(config: Config) -> Placement:
    if not config.ray:
        return ThisMachine()
    from sideline.cluster.placement import RayCluster  # Ray is an extra

    return RayCluster(config)


class _Subprocess:
    """A fresh interpreter rather than multiprocessing's, which would run the user's main module again."""

    def __init__(self, post: Post, secret: bytes, folder: Path) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"sideline.{post.role}"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"GRPC_VERBOSITY": "NONE", **os.environ, **post.thread_limits},
            # Out of the terminal's reach, so that Ctrl-C cannot catch it before it is ready to save.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.pid = self._process.pid
        self.link = Link(cast(IO[bytes], self._process.stdout), cast(IO[bytes], self._process.stdin))
        launch = Launch(config=post.config.model_dump_json(), secret=secret, own_policy=post.own_policy)
        self.link.send(Envelope(launch=launch))

    def kill(self) -> None:
        self._process.kill()

    def wait(self) -> str:
        return f"exit code {self._process.wait()}"


class Child:
    def __init__(self, post: Post, process: Process) -> None:
        self.post, self.process, self.link = post, process, process.link
        self.began = time.monotonic()
        self.ready: Future[Ready] = Future()
        self.failure: SidelineError | None = None
        self.ended: Future[None] = Future()
        self._stopping = False

    def listen(self, receive: Callable[["Child", Envelope], None], died: Callable[["Child"], None]) -> None:
        def hear(envelope: Envelope) -> None:
            if envelope.HasField("ready"):
                self.ready.set_result(envelope.ready)
            elif envelope.HasField("failure"):
                self.failure = SidelineError(envelope.failure)
            else:
                receive(self, envelope)

        def end() -> None:
            how, unbidden = self.process.wait(), not self._stopping
            if unbidden:
                self.failure = self.failure or SidelineError(f"The {self.post.name} ended with {how}.")
            self.ended.set_result(None)
            if unbidden:
                died(self)

        self.link.listen(hear, end)

    def stop(self, finished: str = "") -> None:
        """Ask it to stop. One that is still starting has nothing to save."""
        if not self.ready.done():
            self.kill()
        self._stopping = True
        self.link.send(Envelope(stop=Stop(finished=finished)))

    def kill(self) -> None:
        self._stopping = True
        self.process.kill()
