"""The `Play` call over a WebSocket. The HTTP server hands over each connection that asks to become one.

It is not an ASGI route, since that would read a whole message before the token is known, and would take a
game that waits for the learner, and whose pong is therefore unread, for a dead one.
"""

import asyncio
import contextlib
from collections import deque
from typing import Any, cast

from websockets.exceptions import PayloadTooBig
from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

from sideline.config.schema import Limits
from sideline.gateway.access import Forbidden
from sideline.gateway.limits import largest_read
from sideline.gateway.service import Service
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import LimitError, SidelineError
from sideline_client.transport.websocket import (
    LINGER_SECONDS,
    PATH,
    authorization,
    choose_subprotocol,
    close_code,
)

SILENT_PINGS = 3
LAST_BYTES = 64 << 10  # that are parsed once the conversation is over, in search of the game's close


class PlaySocket(asyncio.Protocol):
    def __init__(self, limits: Limits, service: Service, conversations: set[asyncio.Task[None]]) -> None:
        self._limits, self._service, self._conversations = limits, service, conversations
        choose: Any = choose_subprotocol
        self._wire = ServerProtocol(select_subprotocol=choose, max_size=largest_read(limits))
        self._inbox: deque[bytes | SidelineError] = deque()
        self._fragments = bytearray()
        self._arrived, self._writable, self._lost = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._writable.set()
        self._silences = 0  # pings since the game was last heard
        self._last_bytes: int | None = None
        self._conversation: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._silences = 0
        if self._last_bytes is not None:
            self._last_bytes -= len(data)
            if self._last_bytes < 0:  # it is still read, or the reset could overtake the Ending
                return
        self._wire.receive_data(data)
        for event in self._wire.events_received():
            self._open(event) if isinstance(event, Request) else self._take(cast(Frame, event))
        if isinstance(self._wire.parser_exc, PayloadTooBig):
            self._refuse_unread()
        self._flush()
        self._throttle()

    def pause_writing(self) -> None:
        self._writable.clear()
        self._throttle()

    def resume_writing(self) -> None:
        self._silences = 0
        self._writable.set()
        self._throttle()

    def connection_lost(self, _: Exception | None) -> None:
        for event in (self._lost, self._arrived, self._writable):
            event.set()
        if self._conversation:  # it may read what has come, but not wait for the learner on nobody's behalf
            asyncio.get_running_loop().call_later(LINGER_SECONDS, self._conversation.cancel)

    def _open(self, request: Request) -> None:
        if request.path.partition("?")[0] == PATH:
            self._wire.send_response(self._wire.accept(request))
        else:
            self._wire.send_response(self._wire.reject(404, f"Games connect to {PATH}.\n"))
        if self._wire.state is not State.OPEN:
            return
        try:
            for origin in request.headers.get_all("Origin"):
                self._service.access.admit_page(origin)
        except Forbidden as error:
            self._inbox.append(error)
        self._conversation = asyncio.create_task(self._converse(authorization(request.headers.raw_items())))
        self._conversations.add(self._conversation)
        self._conversation.add_done_callback(self._conversations.remove)

    def _take(self, frame: Frame) -> None:
        if frame.opcode is Opcode.TEXT:
            self._inbox.append(SidelineError("Got a text message, but each must be a binary GameMessage."))
        elif frame.opcode in (Opcode.BINARY, Opcode.CONT):
            self._fragments += frame.data
            if frame.fin:
                self._inbox.append(bytes(self._fragments))
                self._fragments.clear()
        self._arrived.set()

    def _refuse_unread(self) -> None:
        """The library would only close the socket, and the game would send that message again for ever."""
        self._wire, self._last_bytes = ServerProtocol(state=State.OPEN), 0
        limit = self._limits.message_bytes
        self._inbox.append(LimitError(f"A message is far over limits.message_bytes, which is {limit:,}."))
        self._arrived.set()

    def _throttle(self) -> None:
        """Nothing piles up for a game that sends faster than it is heard, or that does not read."""
        if self._transport.is_closing():
            return
        is_behind = len(self._inbox) > 1 and self._last_bytes is None
        if is_behind or not self._writable.is_set():
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()

    def _flush(self) -> None:
        for data in self._wire.data_to_send():
            if not self._transport.is_closing():
                self._transport.write(data) if data else self._transport.close()

    def _send(self, message: pb.ServerMessage) -> None:
        if self._wire.state is State.OPEN:
            self._wire.send_binary(message.SerializeToString())
            self._flush()

    async def _read(self) -> bytes | None:
        while not self._inbox and not self._lost.is_set():
            self._arrived.clear()
            await self._arrived.wait()
        item = self._inbox.popleft() if self._inbox else None
        if isinstance(item, SidelineError):
            raise item
        self._throttle()
        return item

    async def _write(self, message: pb.ServerMessage) -> None:
        if self._wire.state is not State.OPEN or self._transport.is_closing():
            raise ConnectionError
        self._send(message)
        await self._writable.wait()

    async def _converse(self, token: str) -> None:
        heartbeat = pb.ServerMessage(heartbeat_seconds=self._limits.ping_seconds)
        self._send(heartbeat)
        keeper = asyncio.create_task(self._keep_alive(heartbeat))
        try:
            peer = str((self._transport.get_extra_info("peername") or ["unknown"])[0])
            refusal = await self._service.play(token, peer, self._read, self._write)
            keeper.cancel()
            if self._last_bytes is None:
                self._last_bytes = LAST_BYTES
            self._throttle()
            if refusal:
                self._send(pb.ServerMessage(ending=refusal._asdict()))
                await self._linger()
            if self._wire.state is State.OPEN:
                self._wire.send_close(close_code(refusal.code if refusal else "OK"))
                self._flush()
            await self._linger()
        finally:
            keeper.cancel()
            self._inbox.clear()
            self._transport.abort()

    async def _keep_alive(self, heartbeat: pb.ServerMessage) -> None:
        while self._silences < SILENT_PINGS:
            await asyncio.sleep(self._limits.ping_seconds)
            self._silences += 1
            if self._writable.is_set() and self._wire.state is State.OPEN:
                if not self._transport.is_reading():  # the silence is our own doing
                    self._silences = 0
                self._wire.send_ping(b"")
                self._send(heartbeat)
        self._transport.abort()

    async def _linger(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._lost.wait(), LINGER_SECONDS)
