"""Envelopes between the server's own processes, over a pipe or a socket."""

import contextlib
import itertools
import logging
import math
import queue
import struct
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import IO, Protocol

from sideline.processes.link_pb2 import Answer, Envelope

_LENGTH = struct.Struct("<I")
_EXPENDABLE = {"note", "metrics", "report"}
UNLIMITED = 1 << 62  # as an allowance


class LinkClosed(Exception):
    """The other process has gone."""


class Link:
    """Sending never waits, so that no process can stall another.

    Yet little piles up for a peer that has stalled. News replaces the unsent news that it outdates, a full
    link drops notes and metrics, and whoever else can send without end must first look at `is_full`.
    """

    def __init__(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._reader, self._writer = reader, writer
        self.capacity = math.inf  # in bytes
        self._outbox: queue.SimpleQueue[Hashable | None] = queue.SimpleQueue()  # the keys of `_unsent`
        self._unsent: dict[Hashable, bytes] = {}
        self._lock = threading.Lock()
        self._backlog_bytes = self._skipped = 0
        self._closed = False
        self._questions: dict[int, Future[Answer]] = {}
        self._numbers = itertools.count(1)
        self._sender = threading.Thread(target=self._write, name="link-writer", daemon=True)
        self._sender.start()

    def listen(self, receive: Callable[[Envelope], object], closed: Callable[[], object]) -> None:
        """Call `receive` for each envelope but the answers, and `closed` at the end, on a new thread."""
        threading.Thread(target=self._read, args=(receive, closed), name="link-reader", daemon=True).start()

    @property
    def is_full(self) -> bool:
        return self._backlog_bytes > self.capacity and not self._closed

    def send(self, envelope: Envelope) -> None:
        data, key = envelope.SerializeToString(), _subject(envelope) or object()
        with self._lock:
            if self.is_full and envelope.WhichOneof("body") in _EXPENDABLE:
                self._skipped += 1
            elif not self._closed:
                if key not in self._unsent:
                    self._outbox.put(key)
                self._backlog_bytes += len(data) - len(self._unsent.get(key, b""))
                self._unsent[key] = data

    def ask(self, envelope: Envelope) -> Future[Answer]:
        future: Future[Answer] = Future()
        future.set_running_or_notify_cancel()  # a caller that gives up cannot take the question back
        with self._lock:
            if self._closed:
                future.set_exception(LinkClosed())
                return future
            envelope.question = next(self._numbers)
            self._questions[envelope.question] = future
        self.send(envelope)
        return future

    def answer(self, question: Envelope, answer: Answer) -> None:
        self.send(Envelope(question=question.question, answer=answer))

    def close(self, timeout: float = 5.0) -> None:
        """Deliver what was sent, and end this direction."""
        self._outbox.put(None)
        self._sender.join(timeout)

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._writer:
            while (key := self._outbox.get()) is not None:
                with self._lock:
                    data = self._unsent.pop(key)
                self._writer.write(_LENGTH.pack(len(data)))
                self._writer.write(data)
                self._writer.flush()
                with self._lock:
                    self._backlog_bytes -= len(data)
                    if self._backlog_bytes or not self._skipped:
                        continue
                    skipped, self._skipped = self._skipped, 0
                text = f"Dropped {skipped:,} notes and metrics that waited beyond limits.queue_bytes."
                self.send(Envelope(note={"level": logging.WARNING, "text": text}))

    def _read(self, receive: Callable[[Envelope], object], closed: Callable[[], object]) -> None:
        with self._reader:
            while (envelope := self._next()) is not None:
                if envelope.HasField("answer"):
                    self._questions.pop(envelope.question).set_result(envelope.answer)
                else:
                    receive(envelope)
        with self._lock:
            self._closed = True
            self._outbox.put(None)
        for future in self._questions.values():
            future.set_exception(LinkClosed())
        closed()

    def _next(self) -> Envelope | None:
        try:
            (length,) = _LENGTH.unpack(self._reader.read(_LENGTH.size))
            data = self._reader.read(length)
        except (OSError, struct.error):
            return None
        return Envelope.FromString(data) if len(data) == length else None


def _subject(envelope: Envelope) -> Hashable | None:
    """What an envelope is about, if a later one about the same makes it needless."""
    match kind := envelope.WhichOneof("body"):
        case "publication" | "matchup" | "allowance" | "surplus" | "lost":
            return kind, getattr(envelope, kind).policy
        case "eviction":
            return kind, envelope.eviction.game_id
        case "status":
            return kind
    return None


class Acceptor(Protocol):
    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        """Call `accept` for each gateway that dials. Returns the address, and a way to stop listening."""


class Transport(Acceptor, Protocol):
    """How gateways reach learners."""

    def dial(self, address: str) -> Link:
        """Raises `LinkClosed` if the learner has gone."""
