"""The WebSocket that a launched game dials. It is read on the game's own thread, which saves a hand-over."""

import contextlib
import socket
from collections import deque

from google.protobuf.message import DecodeError
from websockets.frames import DATA_OPCODES, Frame
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol
from websockets.typing import Subprotocol

from sideline_client.games.godot.port import FRAME_BYTES, STALL_SECONDS
from sideline_client.games.session import GameLeft
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.websocket import SUBPROTOCOL

FAREWELL_SECONDS = 2.0


class AddonConnection:
    """One session of a game."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        # A web page always sends an origin, so none can pose as the game.
        self._protocol = ServerProtocol(
            origins=[None], subprotocols=[Subprotocol(SUBPROTOCOL)], max_size=FRAME_BYTES
        )
        self._messages: deque[bytes] = deque()
        self._parts: list[bytes] = []

    def receive(self, timeout: float) -> pb.GameMessage | None:
        while not self._messages:
            self._socket.settimeout(timeout)
            try:
                data = self._socket.recv(1 << 16)
            except TimeoutError:
                return None
            except OSError:
                data = b""
            if not data:
                raise GameLeft
            self._take(data)
        try:
            return pb.GameMessage.FromString(self._messages.popleft())
        except DecodeError:
            raise SidelineError("The game sent bytes that are not a GameMessage.") from None

    def send(self, message: pb.ServerMessage) -> None:
        if self._protocol.state is not State.OPEN:
            raise GameLeft
        self._protocol.send_binary(message.SerializeToString())
        self._flush()

    def close(self) -> None:
        """Tell the game to quit. It closes first, since Godot drops what came just before a close."""
        with self._socket, contextlib.suppress(GameLeft, SidelineError):
            self.send(pb.ServerMessage(finished={"reason": "The command has ended."}))
            self.receive(FAREWELL_SECONDS)

    def _take(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        for event in self._protocol.events_received():
            if isinstance(event, Request):
                self._protocol.send_response(self._protocol.accept(event))
            elif isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                self._parts.append(bytes(event.data))
                if event.fin:
                    self._messages.append(b"".join(self._parts))
                    self._parts.clear()
        self._flush()
        if fault := self._protocol.handshake_exc or self._protocol.parser_exc:
            raise SidelineError(f"The game does not speak as the addon does: {fault}.")

    def _flush(self) -> None:
        self._socket.settimeout(STALL_SECONDS)
        try:
            for data in self._protocol.data_to_send():
                self._socket.sendall(data) if data else self._socket.shutdown(socket.SHUT_WR)
        except OSError:
            raise GameLeft from None
