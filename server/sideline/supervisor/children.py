"""Starting and stopping the supervisor's child processes."""

import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future
from typing import IO, cast

from sideline.config.schema import Config
from sideline.link import Link
from sideline.link_pb2 import Envelope, Launch, Stop
from sideline_client.errors import SidelineError

_THREAD_POOLS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Child:
    """A fresh interpreter rather than multiprocessing's, which would run the user's main module again."""

    def __init__(
        self,
        role: str,
        config: Config,
        secret: bytes,
        receive: Callable[["Child", Envelope], None],
        died: Callable[[SidelineError], None],
    ) -> None:
        self.role = role
        self.ready: Future[str] = Future()  # its address
        self.failure: SidelineError | None = None
        self._receive, self._died = receive, died
        self._ended: Future[None] = Future()
        self._stopping = False
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"sideline.{role}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict.fromkeys(_THREAD_POOLS, str(config.num_cpus if role == "learner" else 1)),
            # Out of the terminal's reach, so that Ctrl-C cannot catch it before it is ready to save.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self.pid = self._process.pid
        self.link = Link(cast(IO[bytes], self._process.stdout), cast(IO[bytes], self._process.stdin))
        self.link.send(Envelope(launch=Launch(config=config.model_dump_json(), secret=secret)))
        self.link.listen(self._hear, self._end)

    def stop(self, finished: str = "") -> None:
        """Ask it to stop, and wait until it has. One that is still starting has nothing to save."""
        self._stopping = True
        if self.ready.done():
            self.link.send(Envelope(stop=Stop(finished=finished)))
            self._ended.result()
        else:
            self.kill()

    def kill(self) -> None:
        self._stopping = True
        self._process.kill()
        self._ended.result()

    def _hear(self, envelope: Envelope) -> None:
        if envelope.HasField("ready"):
            self.ready.set_result(envelope.ready)
        elif envelope.HasField("failure"):
            self.failure = SidelineError(envelope.failure)
        else:
            self._receive(self, envelope)

    def _end(self) -> None:
        code = self._process.wait()
        if not self._stopping:
            self.failure = self.failure or SidelineError(f"The {self.role} died, with exit code {code}.")
            self._died(self.failure)
        self._ended.set_result(None)
