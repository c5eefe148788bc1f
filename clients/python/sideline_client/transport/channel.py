"""A gRPC channel to a server, and the calls that need no game."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import grpc
from google.protobuf.message import Message

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import ServerUnavailable, SidelineError
from sideline_client.transport.credentials import Credentials, checked_token, read_file, read_token

DEFAULT_ADDRESS = "127.0.0.1:9900"
PING_SECONDS = 10.0
_SERVICE = "/sideline.v1.Sideline/"
_HEALTH = "/grpc.health.v1.Health/Check"
_UNREACHABLE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
PROBE_SECONDS = 5.0


class Channel:
    def __init__(self, address: str, credentials: Credentials | None = None) -> None:
        host, _, port = address.rpartition(":")
        if not host or not port.isdecimal() or not 0 < int(port) < 65536:
            raise SidelineError(
                f"A server's address is HOST:PORT, such as {DEFAULT_ADDRESS}. Got {address!r}."
            )
        self.address = address
        ping = int(PING_SECONDS * 1000)
        options = {
            # A proxy meant for the web would swallow the stream, even on loopback.
            "grpc.enable_http_proxy": 0,
            "grpc.max_receive_message_length": -1,
            "grpc.keepalive_time_ms": ping,
            "grpc.keepalive_timeout_ms": 2 * ping,
            "grpc.http2.ping_timeout_ms": 2 * ping,
            "grpc.http2.max_pings_without_data": 0,
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 2000,
            # Clients in one process would otherwise share a connection, and its backoff.
            "grpc.use_local_subchannel_pool": 1,
            # gRPC would keep a copy of what was sent, for a retry that the contract does better.
            "grpc.enable_retries": 0,
        }
        credentials = credentials or Credentials()
        token = (
            read_token(None) if credentials.token is None else checked_token(credentials.token, "Credentials")
        )
        self._channel = _open(address, credentials, list(options.items()))
        self._metadata = [("authorization", f"Bearer {token}")] if token else None
        self._check_health: Any = self._channel.unary_unary(_HEALTH)

    def call(self, method: str, request: Message, timeout: float | None) -> bytes:
        call: Any = self._channel.unary_unary(_SERVICE + method)
        return call(request.SerializeToString(), timeout=timeout, metadata=self._metadata)

    def fetch_weights(self, request: pb.WeightsRequest) -> Iterator[pb.WeightsChunk]:
        fetch: Any = self._channel.unary_stream(_SERVICE + "FetchWeights", None, pb.WeightsChunk.FromString)
        return fetch(request.SerializeToString(), metadata=self._metadata)

    def play(
        self,
        messages: Iterator[bytes],
        read: Callable[[bytes], Any] = pb.ServerMessage.FromString,
        **options: Any,
    ) -> Any:
        """Takes messages that are already serialized, so that the sender knows their size."""
        play: Any = self._channel.stream_stream(_SERVICE + "Play", None, read)
        return play(messages, metadata=self._metadata, **options)

    def obstacle(self) -> str | None:
        """What keeps us from the server right now, if anything does."""
        try:
            self._check_health(b"", timeout=PROBE_SECONDS)
        except grpc.RpcError as error:
            return _cause(error) if error.code() in _UNREACHABLE else None
        return None

    def close(self) -> None:
        self._channel.close()


def _open(address: str, credentials: Credentials, options: list[tuple[str, int]]) -> grpc.Channel:
    files = credentials.ca, credentials.key, credentials.cert
    if not (credentials.tls or any(files)):
        return grpc.insecure_channel(address, options)
    if bool(credentials.cert) != bool(credentials.key):
        raise SidelineError("A client's certificate and its key go together. Give both, or neither.")
    pem = [read_file(file) if file else None for file in files]
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pem), options)


def _cause(error: grpc.RpcError) -> str:
    details = str(error.details()).rpartition("last error: ")[2]
    if "refused" in details.lower():
        return "Is `sideline serve` running?"
    return f"Do both ends agree about TLS? The last attempt gave: {details:.300}"


def fetch_status(
    address: str, credentials: Credentials | None = None, timeout: float = 10.0
) -> dict[str, Any]:
    """The server's policies, games and counters, with the fields of the contract's `Status`."""
    reply = _call(address, credentials, "GetStatus", pb.StatusRequest(), timeout)
    return as_dict(pb.Status.FromString(reply))


def send_command(address: str, credentials: Credentials | None, request: pb.CommandRequest) -> str:
    """It has no time-out, since a learner first finishes its update."""
    return pb.CommandReply.FromString(_call(address, credentials, "Command", request, None)).text


def _call(
    addresses: str, credentials: Credentials | None, method: str, request: Message, timeout: float | None
) -> bytes:
    address = addresses.partition(",")[0]  # any gateway speaks for the whole server
    with closing(Channel(address, credentials)) as channel:
        try:
            return channel.call(method, request, timeout)
        except grpc.RpcError as error:
            if error.code() in _UNREACHABLE:
                raise ServerUnavailable(f"No server answers at {address}. {_cause(error)}") from None
            raise SidelineError(f"The server at {address} refused. {error.details()}") from None


def as_dict(message: Message) -> dict[str, Any]:
    """Unlike protobuf's own JSON, this keeps 64-bit counters as numbers, and gives None for unset options."""

    def plain(value: Any) -> Any:
        if isinstance(value, Message):
            return as_dict(value)
        return value if isinstance(value, str | int | float) else [plain(item) for item in value]

    return {
        field.name: None
        if field.containing_oneof and not message.HasField(field.name)
        else plain(getattr(message, field.name))
        for field in message.DESCRIPTOR.fields
    }
