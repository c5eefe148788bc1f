"""The server of streams.py, over a WebSocket."""

import contextlib
import queue
import socket
import threading
from http import HTTPStatus
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from sideline_client.conformance.streams import Stream
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.websocket import (
    LINGER_SECONDS,
    PATH,
    authorization,
    choose_subprotocol,
    close_code,
)

HEARTBEAT_SECONDS = 10.0
_HEARTBEAT = pb.ServerMessage(heartbeat_seconds=HEARTBEAT_SECONDS).SerializeToString()
_BROKEN = ("CANCELLED", "UNKNOWN")  # a WebSocket has no such endings: the network just fails


class MockSocketServer:
    def __init__(self) -> None:
        self.arrivals: queue.SimpleQueue[Stream] = queue.SimpleQueue()
        options: dict[str, Any] = {"select_subprotocol": choose_subprotocol, "process_request": _check_path}
        self._server = serve(self._play, "127.0.0.1", 0, compression=None, ping_interval=None, **options)
        self.address = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}{PATH}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()

    def _play(self, connection: ServerConnection) -> None:
        assert connection.request
        stream = Stream({"authorization": authorization(connection.request.headers.raw_items())})

        def read() -> None:
            with contextlib.suppress(ConnectionClosed):
                for data in connection:
                    stream.incoming.put(data if isinstance(data, bytes) else b"\xff")  # text is no message
            stream.incoming.put(None)
            stream.end()

        (reader := threading.Thread(target=read, daemon=True)).start()
        self.arrivals.put(stream)
        with contextlib.suppress(ConnectionClosed, OSError):
            status, last = _write(connection, stream)
            if status in _BROKEN:
                connection.socket.shutdown(socket.SHUT_RDWR)
            elif pb.ServerMessage.FromString(last).WhichOneof("body") in ("ending", "finished"):
                reader.join(LINGER_SECONDS)
            connection.close(close_code(status))


def _write(connection: ServerConnection, stream: Stream) -> tuple[str, bytes]:
    """Up to the stream's end. Gives its status, and the last message."""
    data = _HEARTBEAT
    while True:
        connection.send(data)
        try:
            item = stream.outgoing.get(timeout=HEARTBEAT_SECONDS)
        except queue.Empty:
            item = _HEARTBEAT
        if not isinstance(item, bytes):
            break
        data = item
    code, text = item
    if code.name not in ("OK", *_BROKEN):
        connection.send(
            data := pb.ServerMessage(ending={"code": code.name, "text": text}).SerializeToString()
        )
    return code.name, data


def _check_path(connection: ServerConnection, request: Request) -> Response | None:
    return None if request.path == PATH else connection.respond(HTTPStatus.NOT_FOUND, f"Connect to {PATH}.\n")
