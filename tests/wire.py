"""A game that speaks the contract directly, so that it can send what our client never would."""

import contextlib
import queue
import threading

import grpc
import numpy as np
from gymnasium.spaces import Discrete
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.gymnasium_spaces import as_space
from tests.toys import NUMBER

PLAY = "/sideline.v1.Sideline/Play"


def socket_url(server, scheme="ws"):
    return f"{scheme}://{server.http_address}/v1/play"


class Ended(grpc.RpcError):
    def __init__(self, code, text):
        self.code, self.details = lambda: grpc.StatusCode[code], lambda: text


class SocketChannel(contextlib.ExitStack):
    """The WebSocket as docs/protocol.md has it, with the manners of a gRPC channel."""

    def __init__(self, url, **options):
        super().__init__()
        self._url, self._options = url, {"max_size": None, "proxy": None, "open_timeout": 120} | options

    def stream_stream(self, _, serialize=None, parse=None):
        def play(messages, timeout=120, metadata=None):
            tokens = [value.removeprefix("Bearer ").encode().hex() for _, value in metadata or ()]
            offered = ["sideline.v1", *(f"sideline.token.{token}" for token in tokens)]
            socket = self.enter_context(connect(self._url, subprotocols=offered, **self._options))
            assert socket.subprotocol == "sideline.v1"
            data = map(serialize, messages) if serialize else messages
            threading.Thread(target=_send_all, args=(socket, data), daemon=True).start()
            return _answers(socket, parse or bytes, timeout)

        return play


def _send_all(socket, messages):
    with contextlib.suppress(ConnectionClosed):
        for data in messages:
            socket.send(data)


def _answers(socket, parse, timeout):
    try:
        while not (message := pb.ServerMessage.FromString(data := socket.recv(timeout))).HasField("ending"):
            if not message.heartbeat_seconds:
                yield parse(data)
    except ConnectionClosed:
        if socket.close_code == 1000:
            return
        raise Ended("UNAVAILABLE", "The socket closed.") from None
    socket.close()
    raise Ended(message.ending.code, message.ending.text)


def open_channel(address, **socket_options):
    if "://" in address:
        return SocketChannel(address, **socket_options)
    return grpc.insecure_channel(
        address, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    )


def declare(behavior, observation_space=NUMBER, action_space=Discrete(2), squad=0):  # noqa: B008
    spaces = pb.Spaces(
        observation=as_space(observation_space).to_proto(), action=as_space(action_space).to_proto()
    )
    return pb.GameMessage(declare=pb.Declare(squad=squad, behavior=behavior, spaces=spaces))


def tick(sequence, agents, status, observations, **fields):
    block = pb.Block(
        sequence=sequence,
        agent=np.int64(agents).tobytes(),
        status=np.uint8(status).tobytes(),
        observations=[np.float32(observations).tobytes()],
        **fields,
    )
    return pb.GameMessage(tick=pb.Tick(blocks=[block]))


class RawGame:
    def __init__(
        self, address, game_id="raw", local=False, hello=True, metadata=None, socket=(), **hello_fields
    ):
        self.channel, self._outbox = open_channel(address, **dict(socket)), queue.SimpleQueue()
        play = self.channel.stream_stream(PLAY, None, pb.ServerMessage.FromString)
        self.call = play(iter(self._outbox.get, None), timeout=120, metadata=metadata)
        if hello:
            self.send(
                pb.GameMessage(hello=pb.Hello(game_id=game_id, inference_mode=int(local), **hello_fields))
            )

    def send(self, message):
        self._outbox.put(message if isinstance(message, bytes | str) else message.SerializeToString())

    def read(self, body):
        return next(getattr(message, body) for message in self.call if message.HasField(body))

    def outcome(self):
        """The status that the stream ends with."""
        try:
            list(self.call)
        except grpc.RpcError as error:
            return error.code().name, error.details()
        return "OK", ""

    def refusal(self):
        outcome = self.outcome()
        assert outcome[0] != "OK", "The stream ended without an error."
        return outcome

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._outbox.put(None)
        self.channel.close()
