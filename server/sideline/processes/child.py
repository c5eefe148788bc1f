"""How a gateway or the learner starts and ends, as a child of the supervisor."""

import logging
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NamedTuple

from sideline.config.schema import Config
from sideline.processes.link import Link, Transport
from sideline.processes.link_pb2 import Envelope, Launch
from sideline.processes.loopback import Loopback
from sideline_client.protocol.errors import SidelineError


class Start(NamedTuple):
    config: Config
    own_policy: str  # of a learner that has one to itself
    transport: Transport
    supervisor: Link
    orders: queue.SimpleQueue[Envelope]  # from the supervisor


class _Forwarder(logging.Handler):
    def __init__(self, supervisor: Link) -> None:
        super().__init__()
        self._supervisor = supervisor

    def emit(self, record: logging.LogRecord) -> None:
        self._supervisor.send(Envelope(note={"level": record.levelno, "text": self.format(record)}))


def run_child(main: Callable[[Start], None]) -> None:
    """Standard input and output are the link to the supervisor."""
    supervisor = Link(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a library that prints must not write into the link
    # A terminal or a service manager may signal every process. The supervisor stops us, in order.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    # No gentler exit: threads are still reading, and unloading torch takes a second.
    run_main(main, supervisor, lambda launch: Loopback(launch.secret), os._exit)


def run_main(
    main: Callable[[Start], None],
    supervisor: Link,
    transport: Callable[[Launch], Transport],
    leave: Callable[[int], None],
) -> None:
    """Run a child, wherever it has been placed. At its end, `leave` is called with an exit code."""
    logger = logging.getLogger("sideline")
    logger.addHandler(_Forwarder(supervisor))
    logger.setLevel(logging.INFO)

    def end(error: BaseException | None) -> None:
        if error:
            text = (
                str(error) if isinstance(error, SidelineError) else "".join(traceback.format_exception(error))
            )
            supervisor.send(Envelope(failure=text))
        supervisor.close()
        sys.stderr.flush()
        leave(1 if error else 0)

    threading.excepthook = lambda crash: end(crash.exc_value)  # half a process would hang its games
    orders: queue.SimpleQueue[Envelope] = queue.SimpleQueue()
    # Without its supervisor it holds no lock on the run folder, so it must not even save.
    supervisor.listen(orders.put, lambda: leave(1))
    try:
        launch = orders.get().launch
        config = Config.model_validate_json(launch.config)
        supervisor.capacity = config.limits.queue_bytes
        main(Start(config, launch.own_policy, transport(launch), supervisor, orders))
    except Exception as error:
        end(error)
    else:
        end(None)
