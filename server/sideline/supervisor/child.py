"""A gateway or a learner as its supervisor sees it."""

import time
from collections.abc import Callable
from concurrent.futures import Future

from sideline.processes.link_pb2 import Envelope, Ready, Stop
from sideline.processes.placement import Job, Process
from sideline_client.protocol.errors import SidelineError


class Child:
    def __init__(self, job: Job, process: Process) -> None:
        self.job, self.process, self.link = job, process, process.link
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
                self.failure = self.failure or SidelineError(f"The {self.job.name} ended with {how}.")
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
