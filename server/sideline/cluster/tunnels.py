"""A link whose bytes travel in Ray's calls.

One end is in an actor, and the other calls it. A call takes all that has gathered, so the number of calls
stays low however many envelopes there are.
"""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import RayError

from sideline.processes.link import Link

CHUNK_BYTES = 1 << 20


def _plumb() -> tuple[Link, socket.socket, socket.socket]:
    """A link, the socket that feeds it and the one that drains it. Each direction can end by itself."""
    (feed, reader), (drain, writer) = socket.socketpair(), socket.socketpair()
    with reader, writer:  # their files keep them open
        return Link(reader.makefile("rb"), writer.makefile("wb")), feed, drain


class Tunnel:
    """The actor's end. Empty bytes end a direction."""

    def __init__(self) -> None:
        self.link, self._feed, self._drain = _plumb()
        self._feed.setblocking(False)
        self._drain.setblocking(False)

    async def put(self, data: bytes) -> None:
        if data:
            await asyncio.get_running_loop().sock_sendall(self._feed, data)
        else:
            self._feed.shutdown(socket.SHUT_WR)

    async def take(self) -> bytes:
        return await asyncio.get_running_loop().sock_recv(self._drain, CHUNK_BYTES)

    def cut(self) -> None:
        for end in (self._feed, self._drain):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def call(actor: Any, tunnel: str, opened: Any, broken: Callable[[], None] = lambda: None) -> Link:
    """The caller's end. It returns at once, and carries nothing before the call `opened` has returned.

    `broken` is called, on another thread, if the link ends before the caller has closed it.
    """
    (link, feed, drain), closed, ended = _plumb(), threading.Event(), threading.Event()

    def push() -> None:
        with drain:
            try:
                ray.get(opened)
                while data := drain.recv(CHUNK_BYTES):
                    ray.get(actor.put.remote(tunnel, data))
                closed.set()
                if not ended.is_set():
                    ray.get(actor.put.remote(tunnel, b""))
            except (RayError, OSError):
                with contextlib.suppress(OSError):
                    feed.shutdown(socket.SHUT_WR)  # bytes may be lost, so the other direction ends too

    def pull() -> None:
        with feed:
            with contextlib.suppress(RayError, OSError):
                ray.get(opened)
                while data := ray.get(actor.take.remote(tunnel)):
                    feed.sendall(data)
            unbidden = not closed.is_set()
            ended.set()
        if unbidden:
            broken()

    for pump in (push, pull):
        threading.Thread(target=pump, name=f"ray-{pump.__name__}", daemon=True).start()
    return link
