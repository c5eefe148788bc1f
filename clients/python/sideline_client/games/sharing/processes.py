"""Keeping the processes playing. Each runs share.py, and hears and says lines of JSON.

It hears which game to open, and says how many `copies` it has. It hears where to play, and says how that has
ended. When its input closes, it stops. So it also stops if this process is killed.
"""

import contextlib
import dataclasses
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NoReturn, cast

from sideline_client.games import game_name
from sideline_client.games.builds import end_process, fate_of
from sideline_client.games.engines import QUIT_SECONDS, SHORT_SESSION_SECONDS, SHORT_SESSIONS
from sideline_client.games.options import GameOptions
from sideline_client.protocol.errors import RunFinished, SidelineError
from sideline_client.transport.credentials import Credentials

log = logging.getLogger("sideline")

POLL_SECONDS = 0.05
# With this process's import path from the start, so that it finds the same modules.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[1:]; from sideline_client.games.sharing.share import main; main()"
)
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Processes:
    def __init__(
        self, options: GameOptions, seed: int | None, copies: int, count: int, path: Sequence[str]
    ) -> None:
        """Returns once each has made its share of the copies."""
        self._options, self._seed, self._path, self._folder = options, seed, path, Path.cwd()
        self._processes: list[_Process] = []
        try:
            for number in range(count):
                share = len(range(number, copies, count))
                self._processes.append(self._launch(f"{game_name(options)}-{number}", share))
            for process in self._processes:
                while "copies" not in process.said and not process.has_ended:
                    time.sleep(POLL_SECONDS)
                if "copies" not in process.said:
                    raise SidelineError(f"{process.name} could not start. It {process.post_mortem()}")
        except BaseException:
            self.close()
            raise

    def play(self, address: str, credentials: Credentials) -> NoReturn:
        short_sessions = [0] * len(self._processes)
        with contextlib.closing(self):  # so that their last rows come while there is a server
            while True:
                for number, process in enumerate(self._processes):
                    if process.has_ended:
                        fate = process.post_mortem()
                        short_sessions[number] = short_sessions[number] + 1 if process.was_short else 0
                        if short_sessions[number] == SHORT_SESSIONS:
                            raise SidelineError(
                                f"Gave up on {process.name}, which played for under a minute "
                                f"{SHORT_SESSIONS} times in a row. The last time it {fate}"
                            )
                        log.warning("Starting %s again. It %s", process.name, fate)
                        self._processes[number] = self._launch(process.name, process.copies)
                    elif "copies" in process.said and process.began is None:
                        process.begin(address, credentials, self._take_seeds(process.said["copies"]))
                time.sleep(POLL_SECONDS)

    def close(self) -> None:
        deadline = time.monotonic() + QUIT_SECONDS
        try:
            for process in self._processes:
                process.hang_up()
            for process in self._processes:
                process.end(max(deadline - time.monotonic(), 0))
        finally:  # a second Ctrl-C ends the waiting
            while self._processes:
                self._processes.pop().end(0)

    def _launch(self, name: str, copies: int) -> "_Process":
        process = _Process(name, copies, self._path, self._folder)
        process.tell(name=name, copies=copies, options=dataclasses.asdict(self._options), argv=sys.argv)
        return process

    def _take_seeds(self, count: int) -> int | None:
        """The first of them. None is used twice, or a new process would replay the old one's crash."""
        if (first := self._seed) is not None:
            self._seed = first + count
        return first


class _Process:
    def __init__(self, name: str, copies: int, path: Sequence[str], folder: Path) -> None:
        self.name, self.copies = name, copies
        self.said: dict[str, Any] = {}
        self.began: float | None = None
        self._is_gone = False
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, path)],
                cwd=folder,
                env=_ONE_THREAD | dict(os.environ),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # In a group of its own, Ctrl-C does not reach it and look like a crash.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise SidelineError(f"Cannot start a process for {name}: {error}") from None
        self._input = cast(IO[bytes], self._process.stdin)
        self._listener = threading.Thread(target=self._listen, name=name, daemon=True)
        self._listener.start()

    @property
    def has_ended(self) -> bool:
        return "ending" in self.said or self._process.poll() is not None

    @property
    def was_short(self) -> bool:
        return self.began is None or time.monotonic() - self.began < SHORT_SESSION_SECONDS

    def begin(self, address: str, credentials: Credentials, seed: int | None) -> None:
        self.began = time.monotonic()
        self.tell(address=address, credentials=dataclasses.asdict(credentials), seed=seed)

    def tell(self, **message: Any) -> None:
        with contextlib.suppress(OSError):  # its death is seen elsewhere
            self._input.write(json.dumps(message, default=os.fspath).encode() + b"\n")
            self._input.flush()

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._input.close()

    def end(self, patience: float) -> None:
        self.hang_up()
        if not self._is_gone:
            end_process(self._process, patience)
            self._is_gone = True

    def post_mortem(self) -> str:
        """How it died, as the rest of a sentence. An ending that another process would meet too is raised."""
        self.end(QUIT_SECONDS)
        self._listener.join(QUIT_SECONDS)
        match self.said.get("ending"):
            case ["finished", reason]:
                raise RunFinished(reason)
            case ["refused", reason]:
                raise SidelineError(reason)
            case ["raised", error]:
                return f"raised {error}"
        return f"{fate_of(self._process.returncode)}."

    def _listen(self) -> None:
        with cast(IO[bytes], self._process.stdout) as lines:
            for line in lines:
                with contextlib.suppress(TypeError, ValueError):  # cut short, or printed as Python started
                    message = dict(json.loads(line))
                    if "log" in message:
                        log.log(message["level"], "%s: %s", self.name, message["log"])
                    else:
                        self.said |= message
