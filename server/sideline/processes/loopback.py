"""Links between gateways and learners on one machine."""

import contextlib
import hmac
import socket
import threading
from collections.abc import Callable

from sideline.processes.link import Link, LinkClosed

GREETING_SECONDS = 10


class Loopback:
    """TCP, which every system has. The secret keeps the machine's other users out."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def listen(self, accept: Callable[[Link], None]) -> tuple[str, Callable[[], None]]:
        listener, closed = socket.create_server(("127.0.0.1", 0)), threading.Event()

        def serve() -> None:
            while not closed.is_set():
                with contextlib.suppress(OSError):
                    threading.Thread(
                        target=self._greet, args=(listener.accept()[0], accept), daemon=True
                    ).start()

        def close() -> None:
            closed.set()
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)  # on Linux, closing alone does not end an accept
            listener.close()

        threading.Thread(target=serve, name="loopback", daemon=True).start()
        return "{}:{}".format(*listener.getsockname()), close

    def dial(self, address: str) -> Link:
        host, _, port = address.rpartition(":")
        try:
            with socket.create_connection((host, int(port))) as connection:
                connection.sendall(self._secret)
                return _link(connection)
        except OSError:
            raise LinkClosed from None

    def _greet(self, connection: socket.socket, accept: Callable[[Link], None]) -> None:
        with connection:
            try:
                connection.settimeout(GREETING_SECONDS)
                shown = connection.recv(len(self._secret))
                connection.settimeout(None)
            except OSError:
                return
            if hmac.compare_digest(shown, self._secret):
                accept(_link(connection))


def _link(connection: socket.socket) -> Link:
    """The link's files keep the connection open after the socket is closed."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return Link(connection.makefile("rb"), connection.makefile("wb"))
