"""A server that does nothing by itself: the check reads and writes each of its streams by hand."""

import contextlib
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

End = tuple[grpc.StatusCode, str]


class Stream:
    def __init__(self, metadata: dict[str, str | bytes]) -> None:
        self.metadata = metadata
        self.incoming: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()  # None is the last
        self.outgoing: queue.SimpleQueue[bytes | End] = queue.SimpleQueue()

    def end(self, code: grpc.StatusCode = grpc.StatusCode.OK, details: str = "") -> None:
        self.outgoing.put((code, details))


class MockServer:
    def __init__(self) -> None:
        self.arrivals: queue.SimpleQueue[Stream] = queue.SimpleQueue()
        methods: dict[str, Any] = {"Play": grpc.stream_stream_rpc_method_handler(self._play)}
        self._server = grpc.server(
            ThreadPoolExecutor(8),
            [grpc.method_handlers_generic_handler("sideline.v1.Sideline", methods)],
            options=[("grpc.so_reuseport", 0), ("grpc.http2.max_ping_strikes", 0)],
        )
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()

    def _play(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        stream = Stream(dict(context.invocation_metadata()))

        def read() -> None:
            with contextlib.suppress(grpc.RpcError):
                for data in requests:
                    stream.incoming.put(data)
            stream.incoming.put(None)

        if not context.add_callback(stream.end):
            return
        threading.Thread(target=read, daemon=True).start()
        self.arrivals.put(stream)
        while isinstance(item := stream.outgoing.get(), bytes):
            yield item
        context.set_code(item[0])
        context.set_details(item[1])
