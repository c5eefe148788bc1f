"""The service over gRPC. No other part of a gateway knows it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from sideline.config.schema import Config
from sideline.gateway.limits import largest_read
from sideline.gateway.service import Ending, Service, ending
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

NAME = "sideline.v1.Sideline"
Context = grpc.aio.ServicerContext[Any, Any]


async def serve_grpc(config: Config, service: Service, address: str) -> tuple[grpc.aio.Server, int]:
    """The running server and its port. Raises RuntimeError if it cannot bind."""
    ping = int(config.limits.ping_seconds * 1000)
    # Above our own limit, so that only calls that never say what they want get gRPC's bare refusal.
    calls = min(4 * config.limits.connections + 100, 1 << 30)
    options = {
        # gRPC's default would let a second server share the port, and take some of the games.
        "grpc.so_reuseport": 0,
        "grpc.max_receive_message_length": largest_read(config.limits),
        "grpc.keepalive_time_ms": ping,
        "grpc.keepalive_timeout_ms": 2 * ping,
        "grpc.http2.ping_timeout_ms": 2 * ping,
        "grpc.keepalive_permit_without_calls": 1,
        "grpc.http2.max_pings_without_data": 0,
        "grpc.http2.min_ping_interval_without_data_ms": 500,
        # Beyond these, gRPC would cancel calls at random when a thousand games connect at once.
        "grpc.server.max_pending_requests": calls,
        "grpc.server.max_pending_requests_hard_limit": calls,
    }
    methods: dict[str, Any] = {
        "Play": grpc.stream_stream_rpc_method_handler(
            partial(_play, service), None, pb.ServerMessage.SerializeToString
        ),
        "FetchWeights": grpc.unary_stream_rpc_method_handler(
            partial(_fetch_weights, service), pb.WeightsRequest.FromString, pb.WeightsChunk.SerializeToString
        ),
        "GetStatus": _unary(service.get_status, pb.StatusRequest, pb.Status),
        "Command": _unary(service.command, pb.CommandRequest, pb.CommandReply),
    }
    handlers = [grpc.method_handlers_generic_handler(NAME, methods)]
    server = grpc.aio.server(handlers=handlers, options=list(options.items()), maximum_concurrent_rpcs=calls)
    health_service = health.aio.HealthServicer()
    await health_service.set(NAME, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection([NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    if tls := service.access.tls_files():
        key, cert, authority = tls
        credentials = grpc.ssl_server_credentials([(key, cert)], authority, bool(authority))
    port = server.add_secure_port(address, credentials) if tls else server.add_insecure_port(address)
    await server.start()
    return server, port


async def _play(service: Service, _: object, context: Context) -> None:
    async def write(message: pb.ServerMessage) -> None:
        try:
            await context.write(message)
        except grpc.aio.BaseError:
            raise ConnectionError from None

    if refusal := await service.play(_authorization(context), context.peer(), context.read, write):
        await _abort(context, refusal)


async def _fetch_weights(
    service: Service, request: pb.WeightsRequest, context: Context
) -> AsyncIterator[pb.WeightsChunk]:
    try:
        for chunk in service.fetch_weights(_authorization(context), request):
            yield chunk
    except SidelineError as error:
        await _abort(context, ending(error))


def _unary(call: Callable[[str, Any], Awaitable[Any]], takes: Any, gives: Any) -> Any:
    async def handle(request: Any, context: Context) -> Any:
        try:
            return await call(_authorization(context), request)
        except SidelineError as error:
            await _abort(context, ending(error))

    return grpc.unary_unary_rpc_method_handler(handle, takes.FromString, gives.SerializeToString)


def _authorization(context: Context) -> str:
    return str(dict(context.invocation_metadata() or ()).get("authorization", ""))


async def _abort(context: Context, refusal: Ending) -> None:
    await context.abort(grpc.StatusCode[refusal.code], refusal.text)
