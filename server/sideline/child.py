"""How a gateway or the learner starts and ends, as a child of the supervisor."""

import logging
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from sideline.config.schema import Config
from sideline.link import Link, Transport
from sideline.link_pb2 import Envelope
from sideline.loopback import Loopback
from sideline_client.errors import SidelineError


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


def run_child(main: Callable[[Start], None]) -> NoReturn:
    """Standard input and output are the link to the supervisor."""
    supervisor = Link(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # a library that prints must not write into the link
    # A terminal or a service manager may signal every process. The supervisor stops us, in order.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    logger = logging.getLogger("sideline")
    logger.addHandler(_Forwarder(supervisor))
    logger.setLevel(logging.INFO)

    def end(error: BaseException | None) -> NoReturn:
        if error:
            text = (
                str(error) if isinstance(error, SidelineError) else "".join(traceback.format_exception(error))
            )
            supervisor.send(Envelope(failure=text))
        supervisor.close()
        sys.stderr.flush()
        os._exit(1 if error else 0)  # threads are still reading, and unloading torch takes a second

    threading.excepthook = lambda crash: end(crash.exc_value)  # half a process would hang its games
    orders: queue.SimpleQueue[Envelope] = queue.SimpleQueue()
    # Without its supervisor it holds no lock on the run folder, so it must not even save.
    supervisor.listen(orders.put, lambda: os._exit(1))
    try:
        launch = orders.get().launch
        config = Config.model_validate_json(launch.config)
        main(Start(config, launch.own_policy, Loopback(launch.secret), supervisor, orders))
    except Exception as error:
        end(error)
    end(None)
