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
from sideline.link import Link
from sideline.link_pb2 import Envelope, Stop
from sideline_client.errors import SidelineError


class Start(NamedTuple):
    config: Config
    secret: bytes
    supervisor: Link
    orders: queue.SimpleQueue[Envelope]  # from the supervisor; if that dies, the last is a Stop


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
    supervisor.listen(orders.put, lambda: orders.put(Envelope(stop=Stop())))
    try:
        if (first := orders.get()).HasField("launch"):
            main(
                Start(
                    Config.model_validate_json(first.launch.config), first.launch.secret, supervisor, orders
                )
            )
    except Exception as error:
        end(error)
    end(None)
