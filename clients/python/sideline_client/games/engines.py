"""Keeps an engine's games playing: launches builds and relaunches them, or waits for the editor."""

import ctypes
import itertools
import logging
import math
import platform
import queue
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Generic, NamedTuple, NoReturn, Protocol, TypeVar

from sideline_client.client import Client
from sideline_client.games import Connect, game_name
from sideline_client.games.builds import Build, expand, split_arguments
from sideline_client.games.options import GameOptions
from sideline_client.games.session import POLL_SECONDS, GameLeft, GameSilent, Session, Timeouts
from sideline_client.protocol.errors import RunFinished, SidelineError

log = logging.getLogger("sideline")

# A build is given up when this many sessions in a row were short, or never came to play.
SHORT_SESSIONS = 3
SHORT_SESSION_SECONDS = 60.0
QUIT_SECONDS = 5.0
# Twice mlagents-learn's, which many copies that load a large scene at once overrun.
TIMEOUT_WAIT = 120.0
LAST_PORT = 65535
BUILD_FLAGS = frozenset({"--game-args", "--game-logs", "--no-graphics", "--timeout-wait"})


class GameConnection(Protocol):
    """A game that has connected."""

    def close(self) -> None:
        """Tell it to quit."""


class Port(Protocol):
    """Where one game at a time connects, on loopback."""

    number: int

    def accept(self, timeout: float) -> GameConnection | None: ...

    def close(self) -> None: ...


P = TypeVar("P", bound=Port)


class Engine(Protocol[P]):
    """All that differs between engines."""

    name: str
    editor_port: int

    def program(self, game: str) -> list[str]:
        """The start of the command that runs the game at this path."""

    def listen(self, port: int) -> P:
        """0 takes any free port."""

    def arguments(self, port: int, seed: int, log_file: Path) -> list[str]:
        """What makes a build connect."""

    def bridge(self, port: P, session: Session) -> NoReturn:
        """Wait for a game and relay it, until `GameLeft` or an error. Then tell the game to quit."""


class _Ending(NamedTuple):
    build: Build
    fate: str
    """The rest of a sentence whose subject is the build."""
    was_short: bool


class EngineGames(Generic[P]):
    """Each copy of the game has a port and a thread, so that none waits for another."""

    def __init__(self, engine: Engine[P], options: GameOptions, seed: int | None) -> None:
        self._engine, self._options = engine, options
        self._seed = secrets.randbits(31) if seed is None else seed
        self._program = engine.program(options.game) if options.game else []
        self._arguments = split_arguments(options.game_args or "")
        if not self._program and (options.num_envs or 1) > 1:
            raise SidelineError("The editor is one game, so --num-envs needs a build. Name one with --game.")
        if not self._program:
            for flag in sorted(BUILD_FLAGS.intersection(options.engine_flags())):
                log.warning("%s has no effect on the editor.", flag)
        first = options.game_port
        if first is None:
            first = 0 if self._program else engine.editor_port
        numbers = [first and first + copy for copy in range(options.num_envs or 1)]
        if numbers[-1] > LAST_PORT:
            raise SidelineError(
                f"{len(numbers)} copies from --game-port {first} pass the last port, {LAST_PORT}."
            )
        with ExitStack() as stack:
            self._ports = [stack.enter_context(closing(_listen(engine, number))) for number in numbers]
            self.close = stack.pop_all().close
        self._stopping = threading.Event()
        self._clients: set[Client] = set()

    def play(self, connect: Connect) -> None:
        """A game that fails is left out, and the others go on. The last one's error is raised."""
        self._connect = connect
        _give_back_large_blocks()
        with ThreadPoolExecutor(len(self._ports), "sideline-game") as threads:
            games: list[Future[None]] = []
            try:
                if self._program:
                    logs = expand(self._options.game_logs or tempfile.mkdtemp(prefix="sideline-logs-"))
                    log.info("Launching %s. Its logs are in %s.", " ".join(self._program), logs)
                    for copy in range(len(self._ports)):
                        games.append(threads.submit(self._keep_launching, copy, logs))
                else:
                    games.append(threads.submit(self._keep_waiting))
                _watch(games)
            finally:
                self._stopping.set()
                if wait(games, 4 * POLL_SECONDS).not_done:
                    for client in list(self._clients):
                        client.close()  # which releases a thread that is waiting for the server

    def _keep_waiting(self) -> None:
        port, name = self._ports[0], f"{self._engine.name} editor"
        waiting = stage = f"waiting for Play in the editor, on port {port.number}"
        for seed in self._seeds(0):
            log.info("Listening on port %d. Press Play in the %s.", port.number, name)
            with self._session(name, seed, lambda: True) as session:
                session.reach(stage, hint=None)
                try:
                    self._engine.bridge(port, session)
                except GameLeft:
                    stage = waiting
                except SidelineError as error:
                    if isinstance(error, RunFinished) or not session.has_connected or self._stopping.is_set():
                        raise
                    # The fault can be mended in the editor, so the run need not end.
                    log.error("Stopped the %s. %s", name, error)
                    stage = f"{waiting}; the last game was stopped. {error}"

    def _keep_launching(self, copy: int, logs: Path) -> None:
        name, short_sessions = f"{game_name(self._options)}-{copy}", 0
        for launch, seed in enumerate(self._seeds(copy), 1):
            try:
                ending = self._launch(name, self._ports[copy], seed, logs / f"{name}-launch-{launch}.log")
            except RunFinished:
                raise
            except SidelineError as error:
                raise SidelineError(f"Stopped {name}. {error}") from None
            short_sessions = short_sessions + 1 if ending.was_short else 0
            if short_sessions == SHORT_SESSIONS:
                raise SidelineError(
                    f"Gave up on {name}, which played for under a minute, or not at all, "
                    f"{SHORT_SESSIONS} times in a row. The last time it {ending.fate}\n"
                    f"{ending.build.last_lines()}"
                )
            if not self._stopping.is_set():
                log.warning("%s %s Launching it again.", name, ending.fate)

    def _launch(self, name: str, port: P, seed: int, log_file: Path) -> _Ending:
        """One session of a build. Its process has ended when this returns or raises."""
        # One that came during the last session would be taken for this build, and this build for the next.
        while stale := port.accept(0):
            stale.close()
        command = [*self._program, *self._engine.arguments(port.number, seed, log_file), *self._arguments]
        build, session, silence = Build(command, log_file), None, ""
        try:
            with self._session(name, seed, build.is_running) as session, suppress(GameLeft):
                session.timeouts, session.output = timeouts(self._options), build.output
                session.reach(
                    "launched, but never connected", hint=f"Has it an agent? See {log_file.parent}."
                )
                self._engine.bridge(port, session)
        except GameSilent as silent:
            silence = str(silent)
        finally:
            build.end(QUIT_SECONDS if session and session.has_connected and not silence else 0)
        assert session
        if silence and not session.has_played:  # another launch would only wait as long again
            raise SidelineError(
                f"It {silence} If it only needs longer, raise --timeout-wait.\n{build.last_lines()}"
            )
        was_short = not session.has_played or session.seconds < SHORT_SESSION_SECONDS
        return _Ending(build, silence or f"{build.fate}.", was_short)

    @contextmanager
    def _session(self, name: str, seed: int, is_running: Callable[[], bool]) -> Iterator[Session]:
        with self._connect(name) as client:
            self._clients.add(client)
            try:
                yield Session(name, client, seed, self._stopping, is_running)
            finally:
                self._clients.discard(client)

    def _seeds(self, copy: int) -> Iterator[int]:
        """One for each session until we stop. No two are alike, or a relaunch would replay its crash."""
        for seed in itertools.count(self._seed + copy, len(self._ports)):
            if self._stopping.is_set():
                return
            yield seed % 2**31


def _listen(engine: Engine[P], number: int) -> P:
    try:
        return engine.listen(number)
    except (OSError, OverflowError, RuntimeError):  # the last is gRPC's
        raise SidelineError(
            f"Cannot listen for {engine.name} on port {number}. Stop the trainer that is using it, or choose "
            "another with --game-port."
        ) from None


def timeouts(options: GameOptions) -> Timeouts:
    if options.timeout_wait is not None:
        return Timeouts(options.timeout_wait or math.inf, options.timeout_wait or math.inf)
    # Someone who plays or watches a game may pause it.
    return Timeouts(TIMEOUT_WAIT, math.inf if options.realtime or options.render else TIMEOUT_WAIT)


def _give_back_large_blocks() -> None:
    """Otherwise glibc keeps, for each thread, the memory of frames and weights that were freed."""
    if platform.libc_ver()[0] == "glibc":
        mmap_threshold = -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 128 << 10)


def _watch(games: list[Future[None]]) -> None:
    ended: queue.SimpleQueue[Future[None]] = queue.SimpleQueue()
    for game in games:
        game.add_done_callback(ended.put)
    playing = len(games)
    while playing:
        try:
            # A bounded wait lets Ctrl-C through on Windows.
            ended.get(timeout=POLL_SECONDS).result()
        except queue.Empty:
            continue
        except SidelineError as error:
            if isinstance(error, RunFinished) or playing == 1:
                raise
            log.error("%s", error)
        playing -= 1
