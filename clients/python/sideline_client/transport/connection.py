"""A game's stream to the server, opened again whenever it breaks."""

import itertools
import logging
import os
import queue
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import grpc

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import LimitError, RunFinished, ServerUnavailable, SidelineError
from sideline_client.protocol.rows import FIRST
from sideline_client.transport.channel import Channel

log = logging.getLogger("sideline")

BACKLOG_BYTES = 32 << 20  # until a server gives its own limits.backlog_bytes
IDLE_SECONDS = 0.1
PATIENCE_SECONDS = 3.0  # before a wait for the server is logged
CLOSE_SECONDS = 10.0

# How a stream ends when the server, rather than the game, is at fault.
_TRANSIENT = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.UNKNOWN)


class Inference(Protocol):
    def receive(self, message: pb.ServerMessage) -> None:
        """Called in order, on one of the connection's threads."""

    def flush(self, last: bool = False) -> None:
        """Called when nothing has been sent for a while, and a `last` time before closing."""


class Connection:
    def __init__(self, channels: Sequence[Channel], hello: pb.Hello, timeout: float | None) -> None:
        # Games that have the same list spread themselves over it.
        self._channels = random.sample(channels, len(channels))
        self.channel = self._channels[0]
        self._addresses = " or ".join(channel.address for channel in channels)
        self._obstacle = ""
        self.welcome = pb.Welcome()
        self.settings: pb.Settings | None = None  # replaced, never changed, since any thread may be reading
        self.connected = False
        self.streams = 0  # how many have broken; tells a sender whether its message can still be answered
        self._timeout = timeout
        self.waited = 0.0  # seconds in all, which tell the server a slow network from a slow game
        # A remote game sends again whatever was not answered, so only a local one keeps its backlog.
        self._keeps_backlog = self._awaits_receipts = hello.inference_mode == pb.INFERENCE_MODE_LOCAL
        self._realtime = hello.realtime
        self._opening = [pb.GameMessage(hello=hello).SerializeToString()]
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # for this stream to write
        self._backlog: deque[bytes] = deque()  # written or not, until the server has taken it in
        self._backlog_bytes, self._most_bytes = 0, BACKLOG_BYTES
        self._receipt = 0
        # `with` takes the lock itself: Ctrl-C could strike inside a Condition's own, and leave it held.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._failure: SidelineError | None = None
        self._closing = threading.Event()
        self._process = os.getpid()

    def start(self, inference: Inference) -> None:
        self._inference = inference
        self._thread = threading.Thread(target=self._run, name="sideline-connection", daemon=True)
        self._thread.start()

    @property
    def is_full(self) -> bool:
        """Whoever can send without end must then wait, or drop."""
        return self._backlog_bytes > self._most_bytes

    @property
    def must_drop(self) -> bool:
        return self.is_full and (self._realtime or not self.connected)

    def make_room(self) -> bool:
        """Wait for a slow network, if the game is paced. Returns whether there is room."""
        self.wait(lambda: not self.is_full or self.must_drop)
        return not self.is_full

    def declare(self, declare: pb.Declare) -> None:
        """Send a declaration, now and at the start of every later stream."""
        message = pb.GameMessage(declare=declare)
        with self._lock:
            self.send(message)
            self._opening.append(message.SerializeToString())

    def send(self, message: pb.GameMessage) -> int:
        """Queue a message without waiting. Returns the value of `streams` that it was queued under."""
        message.waited_microseconds = int(self.waited * 1e6)
        data = message.SerializeToString()
        if 0 < self.welcome.max_message_bytes < len(data):
            raise LimitError(
                f"A message of {len(data):,} bytes is over the server's limit of "
                f"{self.welcome.max_message_bytes:,}. Raise the server's limits.message_bytes, or send "
                "fewer agents in a tick."
            )
        with self._lock:
            self._backlog.append(data)
            self._backlog_bytes += len(data)
            self._outbox.put(data)
            return self.streams

    def check(self) -> None:
        """Raise whatever has ended the connection."""
        if self._failure:
            raise self._failure
        if os.getpid() != self._process:
            raise SidelineError("A client cannot be used after a fork. Make one in each process.")

    def wait(self, done: Callable[[], object]) -> None:
        """Wait until `done()`, which is tried again after each message from the server."""
        began, away_since, logged = time.perf_counter(), time.monotonic(), False
        with self._lock:
            while not done():
                self.check()
                away = time.monotonic() - away_since
                if self.connected:
                    away_since += away
                elif self._timeout is not None and away > self._timeout:
                    silence = f"No server answered at {self._addresses} within {self._timeout:g} s."
                    raise ServerUnavailable(f"{silence} {self._obstacle}")
                elif away > PATIENCE_SECONDS and not logged:
                    log.warning("Waiting for a server at %s. %s", self._addresses, self._obstacle)
                    logged = True
                self._changed.wait(IDLE_SECONDS)  # a bounded wait also lets Ctrl-C through on Windows
            self.waited += time.perf_counter() - began

    def close(self) -> None:
        """Deliver what is queued, if the server is there to take it, and leave for good."""
        if self._closing.is_set() or os.getpid() != self._process:
            return
        self._inference.flush(last=True)
        with self._lock:
            self._closing.set()
            self.send(pb.GameMessage(goodbye=pb.Goodbye()))
            self._outbox.put(None)
        try:
            self._deliver()
        finally:
            if not self._failure and (steps := self._steps_held()):
                log.warning("Closed with %s steps that may not have reached the server.", f"{steps:,}")
            self._fail(SidelineError("This client is closed."))
            for channel in self._channels:
                channel.close()
        self._thread.join(CLOSE_SECONDS)

    def _deliver(self) -> None:
        """A paced game's rows may take as long as they need."""
        began, patient = time.monotonic(), False
        while self.connected and self._thread.is_alive():
            self._thread.join(IDLE_SECONDS)
            if not patient and time.monotonic() - began > CLOSE_SECONDS:
                if self._realtime or not (steps := self._steps_held()):
                    return
                log.warning("Waiting for the server to take the last %s steps.", f"{steps:,}")
                patient = True

    def _steps_held(self) -> int:
        with self._lock:
            held = list(self._backlog) if self._keeps_backlog else []
        blocks = (block for data in held for block in pb.GameMessage.FromString(data).tick.blocks)
        return sum(len(block.agent) // 8 - sum(code > FIRST for code in block.status) for block in blocks)

    def _release(self, count: int) -> None:
        """Forget the oldest messages. It needs the lock."""
        for _ in range(min(count, len(self._backlog))):
            self._backlog_bytes -= len(self._backlog.popleft())

    def _run(self) -> None:
        channels = itertools.cycle(self._channels)
        while not self._closing.is_set() and not self._failure:
            self.channel = next(channels)
            try:
                # The channel backs off between its attempts to connect, so asking often costs nothing.
                if obstacle := self.channel.obstacle():
                    self._obstacle = obstacle
                    self._closing.wait(IDLE_SECONDS)
                    continue
                self._converse()
            except grpc.RpcError as error:
                if error.code() not in _TRANSIENT and not self._closing.is_set():
                    self._fail(self._refusal(error))
            except Exception as error:  # a game must never be left waiting on a dead thread
                self._fail(error if isinstance(error, SidelineError) else SidelineError(repr(error)))
            self._renew()
            self._closing.wait(IDLE_SECONDS)

    def _converse(self) -> None:
        with self._lock:
            requests = self._requests(list(self._opening), self._outbox)
            self._receipt = len(self._opening)
        call = self.channel.play(requests, self._read)
        try:
            for message in call:
                body = message.WhichOneof("body")
                if body == "actions":
                    continue
                if body == "finished":
                    raise RunFinished(message.finished.reason)
                if body == "settings":
                    self.settings = message.settings
                elif body == "warning":
                    log.warning("%s", message.warning)
                if not self._closing.is_set():
                    self._inference.receive(message)
                with self._lock:
                    if body == "welcome":
                        self.welcome, self.connected = message.welcome, True
                        self.settings = message.welcome.settings
                        self._most_bytes = message.welcome.backlog_bytes or BACKLOG_BYTES
                        self._awaits_receipts = self._keeps_backlog and message.welcome.backlog_bytes > 0
                    if message.receipt > self._receipt:
                        self._release(message.receipt - self._receipt)
                        self._receipt = message.receipt
                    self._changed.notify_all()
            if self._closing.is_set() and call.code() == grpc.StatusCode.OK:  # it has read up to the Goodbye
                with self._lock:
                    self._release(len(self._backlog))
        finally:
            call.cancel()

    def _read(self, data: bytes) -> pb.ServerMessage:
        """gRPC calls this on its own thread, once `_converse` is done with the last message.

        A game is waiting for its actions, so they go to it from here, and not by way of a third thread.
        """
        message = pb.ServerMessage.FromString(data)
        if message.HasField("actions"):
            self._inference.receive(message)
            with self._lock:
                self._changed.notify_all()
        return message

    def _requests(self, opening: list[bytes], outbox: queue.SimpleQueue[bytes | None]) -> Iterator[bytes]:
        yield from opening
        while True:
            try:
                data = outbox.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                self._inference.flush()
                continue
            if data is None:
                return
            with self._lock:
                if not self._awaits_receipts and outbox is self._outbox:
                    self._release(1)
            yield data

    def _renew(self) -> None:
        """Give the next stream an outbox of its own, since gRPC may still be reading the old one."""
        with self._lock:
            if self.connected and not self._closing.is_set() and not self._failure:
                log.warning("Lost the server at %s. Connecting again.", self.channel.address)
            self._outbox.put(None)
            self._outbox = queue.SimpleQueue()
            if not self._keeps_backlog:
                self._release(len(self._backlog))
            for data in self._backlog:
                self._outbox.put(data)
            self.connected = False
            self.streams += 1
            self._changed.notify_all()

    def _refusal(self, error: grpc.RpcError) -> SidelineError:
        kind = LimitError if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED else SidelineError
        return kind(f"The server at {self.channel.address} refused this game. {error.details()}")

    def _fail(self, failure: SidelineError) -> None:
        with self._lock:
            self._failure = self._failure or failure
            self._changed.notify_all()
