"""A gRPC channel to a server, and the calls that need no game."""

from typing import Any

import grpc
from google.protobuf.message import Message

from sideline_client.errors import ServerUnavailable, SidelineError
from sideline_client.protocol import sideline_pb2 as pb

DEFAULT_ADDRESS = "127.0.0.1:9900"
PING_SECONDS = 10.0
_SERVICE = "/sideline.v1.Sideline/"


class Channel:
    def __init__(self, address: str) -> None:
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
        self._channel = grpc.insecure_channel(address, list(options.items()))
        # Takes messages that are already serialized, so that the sender knows their size.
        self.play: Any = self._channel.stream_stream(_SERVICE + "Play", None, pb.ServerMessage.FromString)
        self.fetch_weights: Any = self._channel.unary_stream(
            _SERVICE + "FetchWeights", pb.WeightsRequest.SerializeToString, pb.WeightsChunk.FromString
        )
        self.get_status: Any = self._channel.unary_unary(
            _SERVICE + "GetStatus", pb.StatusRequest.SerializeToString, pb.Status.FromString
        )

    def close(self) -> None:
        self._channel.close()


def fetch_status(address: str, timeout: float = 10.0) -> dict[str, Any]:
    """The server's policies, games and counters, with the fields of the contract's `Status`."""
    channel = Channel(address)
    try:
        return as_dict(channel.get_status(pb.StatusRequest(), timeout=timeout))
    except grpc.RpcError as error:
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            raise ServerUnavailable(f"No server answers at {address}. Is `sideline serve` running?") from None
        raise SidelineError(f"The server at {address} gave no status: {error.details()}") from None
    finally:
        channel.close()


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
