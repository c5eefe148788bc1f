"""The gRPC server that a Unity game dials, which turns its unary calls into a conversation."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from sideline_client.games.session import GameLeft
from sideline_client.games.unity import communicator_pb2 as unity

SERVICE, METHOD = "communicator_objects.UnityToExternalProto", "Exchange"
GO_ON, QUIT = 200, 400
CLOSE_SECONDS = 1.0

_GOODBYE = unity.Envelope(header={"status": QUIT})


class UnityConnection:
    """One session of a game: the bridge receives and answers in turn, on its own thread."""

    def __init__(self, peer: str) -> None:
        self.peer = peer
        self._calls: queue.SimpleQueue[unity.Envelope] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[unity.Envelope] = queue.SimpleQueue()
        self._turn = threading.Lock()
        self._closed = False

    def receive(self, timeout: float) -> unity.Output | None:
        try:
            call = self._calls.get(timeout=timeout)
        except queue.Empty:
            return None
        if call.header.status != GO_ON:
            raise GameLeft
        return call.output

    def answer(self, envelope: unity.Envelope) -> None:
        envelope.header.status = GO_ON
        self._answers.put(envelope)

    def ask(self, call: unity.Envelope) -> unity.Envelope:
        """The game's side, on one of gRPC's threads."""
        with self._turn:
            if self._closed:
                return _GOODBYE
            self._calls.put(call)
            return self._answers.get()

    def close(self) -> None:
        """Release whichever side is waiting. The game is told to quit, now or at its next call."""
        self._closed = True
        self._answers.put(_GOODBYE)
        self._calls.put(_GOODBYE)


class UnityPort:
    """Takes one game at a time. A new one displaces the last, since an editor that crashes says nothing."""

    def __init__(self, number: int) -> None:
        # Not a SimpleQueue, whose get(timeout=0) may wait for ever on Python 3.10.
        self._arrivals: queue.Queue[UnityConnection] = queue.Queue()
        self._connection: UnityConnection | None = None
        # Any other peer may go on with it: a game's socket can be renewed during a long pause.
        self._displaced: set[str] = set()
        self._lock = threading.Lock()
        self._closed = False
        handler = grpc.unary_unary_rpc_method_handler(
            self._exchange, unity.Envelope.FromString, unity.Envelope.SerializeToString
        )
        self._server = grpc.server(
            ThreadPoolExecutor(4, "sideline-unity"),
            [grpc.method_handlers_generic_handler(SERVICE, {METHOD: handler})],
            # A step of many cameras is over gRPC's default limit, and a port that is shared loses games.
            options=[("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)],
        )
        self.number = self._server.add_insecure_port(f"127.0.0.1:{number}")
        self._server.start()

    def accept(self, timeout: float) -> UnityConnection | None:
        try:
            return self._arrivals.get(timeout=timeout)
        except queue.Empty:
            return None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._connection:
                self._connection.close()
        self._server.stop(CLOSE_SECONDS).wait()

    def _exchange(self, call: unity.Envelope, context: grpc.ServicerContext) -> unity.Envelope:
        peer = context.peer()
        with self._lock:
            if call.output.HasField("greeting") and not call.output.HasField("step") and not self._closed:
                if self._connection:
                    self._connection.close()
                    self._displaced.add(self._connection.peer)
                self._displaced.discard(peer)
                self._connection = UnityConnection(peer)
                self._arrivals.put(self._connection)
            connection = None if peer in self._displaced else self._connection
        return connection.ask(call) if connection else _GOODBYE
