"""A loopback relay that can be slow, or fall silent without closing, as a dead router does."""

import contextlib
import socket
import threading
import time


class Relay:
    def __init__(self, target, bytes_per_second=None):
        self._rate, self.flowing = bytes_per_second, threading.Event()
        self.flowing.set()
        host, _, port = target.rpartition(":")
        self._target = host, int(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._silent = set()
        self.address = "{}:{}".format(*self._listener.getsockname())
        self.connections = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def fall_silent(self):
        """For the connections so far. Later ones work."""
        self._silent.update(self._sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection(self._target)
                self.connections += 1
                self._sockets += pair
                for ends in (pair, pair[::-1]):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.flowing.wait()
                if source not in self._silent:
                    sink.sendall(data)
                if self._rate:
                    time.sleep(len(data) / self._rate)
            if source not in self._silent:
                sink.shutdown(socket.SHUT_WR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for end in self._sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
