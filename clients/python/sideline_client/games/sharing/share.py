"""The process that plays one share of a game's copies. processes.py starts it."""

import _thread
import atexit
import contextlib
import faulthandler
import json
import logging
import os
import queue
import random
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from sideline_client.client import Client
from sideline_client.games.connecting import connector
from sideline_client.games.engines import QUIT_SECONDS
from sideline_client.games.environments import open_environments
from sideline_client.games.options import GameOptions, Mode
from sideline_client.protocol.errors import RunFinished, SidelineError
from sideline_client.transport.credentials import Credentials

FRAMES_SHOWN = 5
_PACKAGE = Path(__file__).parents[2]

Message = dict[str, Any]


def main() -> None:
    # The pipes are moved aside, so that a game can print and read as it likes.
    heard, said = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable()  # where a game's compiled code crashes, there are no other last words
    signal.signal(signal.SIGINT, signal.default_int_handler)
    atexit.register(_leave)  # first, so that it runs last
    logging.getLogger("sideline").addHandler(_Forwarder(said))
    orders: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(heard, orders.put), daemon=True).start()
    try:
        _play(partial(_next, orders), said)
    except KeyboardInterrupt:
        _say(said, ending=["raised", "KeyboardInterrupt."])
    except RunFinished as finished:
        _say(said, ending=["finished", str(finished)])
    except SidelineError as error:
        _say(said, ending=["refused", str(error)])
    except (Exception, SystemExit) as error:
        _say(said, ending=["raised", _in_words(error)])


def _play(hear: Callable[[], Message], said: IO[bytes]) -> None:
    game = hear()
    sys.argv, name, given = game["argv"], game["name"], game["options"]
    own = {"inference_mode": Mode(given["inference_mode"]), "num_envs": given["num_envs"] and game["copies"]}
    options = GameOptions(**given | own)
    games = open_environments(options, None, game["copies"])
    try:
        _say(said, copies=games.copies)
        place = hear()
        games.name, games.seed = name, place["seed"]
        # A game that seeds these as it is imported would otherwise play alike in every process.
        random.seed(games.seed)
        np.random.seed(random.getrandbits(32))  # noqa: NPY002
        make = partial(Client, credentials=Credentials(**place["credentials"]))
        games.play(connector(place["address"], options, games.seed, make))
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is stopping already
        games.close()


def _listen(heard: IO[bytes], deliver: Callable[[Message], None]) -> None:
    try:
        for line in heard:
            deliver(json.loads(line))
    finally:
        _thread.interrupt_main()
        time.sleep(QUIT_SECONDS)
        _leave()
        os._exit(1)


def _next(orders: "queue.SimpleQueue[Message]") -> Message:
    while True:
        with contextlib.suppress(queue.Empty):
            return orders.get(timeout=0.1)  # a wait without a time-out would not see the interrupt


def _leave() -> None:
    """Take along whatever the game has started, since no parent may be left to see to that."""
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)


def _say(said: IO[bytes], **message: Any) -> None:
    with contextlib.suppress(OSError):  # the parent has gone
        said.write(json.dumps(message).encode() + b"\n")
        said.flush()


def _in_words(error: BaseException) -> str:
    """With the last places in the game's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not Path(frame.filename).is_relative_to(_PACKAGE)] or frames
    return "".join(
        [*traceback.format_exception_only(error), *traceback.format_list(own[-FRAMES_SHOWN:])]
    ).strip()


class _Forwarder(logging.Handler):
    def __init__(self, said: IO[bytes]) -> None:
        super().__init__()
        self._said = said

    def emit(self, record: logging.LogRecord) -> None:
        _say(self._said, level=record.levelno, log=self.format(record))
