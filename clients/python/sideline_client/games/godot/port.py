"""The socket that a Godot game dials, and its frames: a little-endian uint32 count of bytes, then JSON."""

import contextlib
import json
import re
import socket
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from sideline_client.games.session import GameLeft
from sideline_client.protocol.errors import SidelineError

Message = dict[str, Any]
C = TypeVar("C")

FRAME_BYTES = 256 << 20  # pixels are hex, so this is about the server's default limit
STALL_SECONDS = 30.0  # a game may pause for ever between frames, but it writes each in one call
_HEADER_BYTES = 4
_STRING_OR_UNREAL = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|-?nan|inf')


class GodotConnection:
    """One session of a game."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        self._frame = bytearray()  # as much of it as has come
        self._stalled = 0.0

    def receive(self, timeout: float) -> Message | None:
        self._socket.settimeout(timeout)
        while missing := self._size() - len(self._frame):
            try:
                data = self._socket.recv(min(missing, 1 << 20))
            except TimeoutError:
                self._stalled += timeout if self._frame else 0
                if self._stalled < STALL_SECONDS:
                    return None
                data = b""
            except OSError:
                data = b""
            if not data:
                raise self._cut_off() if self._frame else GameLeft
            self._frame += data
            self._stalled = 0.0
        text = str(memoryview(self._frame)[_HEADER_BYTES:], "utf-8", "replace")
        self._frame = bytearray()
        return _parse(text)

    def send(self, kind: str, **fields: Any) -> None:
        data = json.dumps({"type": kind, **fields}).encode()  # escaped, since the game reads only ASCII
        self._socket.settimeout(STALL_SECONDS)
        try:
            self._socket.sendall(len(data).to_bytes(_HEADER_BYTES, "little") + data)
        except OSError:
            raise GameLeft from None

    def close(self) -> None:
        """Tell the game to quit."""
        with self._socket, contextlib.suppress(GameLeft):
            self.send("close")

    def _size(self) -> int:
        """Of the whole frame, as far as is known."""
        if len(self._frame) < _HEADER_BYTES:
            return _HEADER_BYTES
        if (size := int.from_bytes(self._frame[:_HEADER_BYTES], "little")) > FRAME_BYTES:
            raise SidelineError(
                f"The game announced a frame of {size:,} bytes, but the most is {FRAME_BYTES:,}. Use fewer "
                "agents or smaller cameras in each copy, and check that it speaks godot_rl_agents' protocol."
            )
        return _HEADER_BYTES + size

    def _cut_off(self) -> SidelineError:
        came, size = len(self._frame) - _HEADER_BYTES, self._size() - _HEADER_BYTES
        place = f"after {came:,} of its {size:,} bytes" if came >= 0 else "inside its count of bytes"
        return SidelineError(f"The game sent a frame that is cut off {place}.")


def _parse(text: str) -> Message:
    try:
        message = _load(text)
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 40, 0) : error.pos + 20]
        raise SidelineError(f"The game sent a frame that is not JSON, near {near!r}.") from None
    except (ValueError, RecursionError) as error:  # too many digits, or too deep
        raise SidelineError(f"The game sent a frame that cannot be read as JSON: {error}.") from None
    if not isinstance(message, dict):
        raise SidelineError(f"The game sent {message!r:.80}, but expected a JSON object.")
    return message


def _load(text: str) -> Any:
    """Godot writes what JSON forbids: `nan`, `inf`, `\\v` and control characters. An `info` may hold any."""
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError:
        return json.loads(_STRING_OR_UNREAL.sub(_as_python_reads_it, text), strict=False)


def _as_python_reads_it(token: re.Match[str]) -> str:
    if token[0].startswith('"'):
        return re.sub(r"\\.", lambda escape: "\v" if escape[0] == r"\v" else escape[0], token[0])
    return "Infinity" if token[0] == "inf" else "NaN"


class GodotPort(Generic[C]):
    def __init__(self, number: int, connection: Callable[[socket.socket], C]) -> None:
        self._connection = connection
        self._socket = socket.create_server(("127.0.0.1", number))
        self.number: int = self._socket.getsockname()[1]

    def accept(self, timeout: float) -> C | None:
        self._socket.settimeout(timeout)
        try:
            return self._connection(self._socket.accept()[0])
        except (TimeoutError, BlockingIOError, ConnectionError):  # the second is for a time-out of 0
            return None

    def close(self) -> None:
        self._socket.close()
