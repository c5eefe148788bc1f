"""A gateway's life: listen, follow the supervisor's orders, and see the games off."""

import asyncio
import contextlib
import socket
import sys
import time

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from sideline.child import Start
from sideline.config.schema import Config
from sideline.gateway.access import Access
from sideline.gateway.relay import Relay
from sideline.gateway.service import NAME, Service
from sideline.link_pb2 import Envelope, Ready
from sideline_client.errors import SidelineError
from sideline_client.protocol import sideline_pb2 as pb

REPORT_SECONDS = 0.25
FAREWELL_SECONDS = 2.0


async def run_gateway(start: Start) -> None:
    config = start.config
    _allow_many_sockets()
    access, relay = Access(config), Relay(config, start.transport)
    service = Service(config, access, relay, start.supervisor)
    server, service.address = await _listen(config, access, service)
    ready = Ready(address=service.address)
    async with contextlib.AsyncExitStack() as stack:
        if config.http_port is not None:
            from sideline.gateway.http import serving_http  # its libraries are slow to import

            listener = stack.enter_context(_bind(config.host, config.http_port, "--http-port"))
            await stack.enter_async_context(serving_http(config, access, relay, service.status, listener))
            ready.http_address = _address(config.host, listener.getsockname()[1])
        start.supervisor.send(Envelope(ready=ready))
        reporter = asyncio.create_task(_report(service))
        while not (order := await asyncio.to_thread(start.orders.get)).HasField("stop"):
            relay.connect(order.learner)
    reporter.cancel()
    if order.stop.finished:
        await _see_off(service, order.stop.finished)
    await server.stop(grace=None)
    relay.close()


async def _listen(config: Config, access: Access, service: Service) -> tuple[grpc.aio.Server, str]:
    ping = int(config.limits.ping_seconds * 1000)
    # Above our own limit, so that only calls that never say what they want get gRPC's bare refusal.
    calls = min(4 * config.limits.connections + 100, 1 << 30)
    options = {
        # gRPC's default would let a second server share the port, and take some of the games.
        "grpc.so_reuseport": 0,
        # Above our own limit, so that the refusal can name the setting.
        "grpc.max_receive_message_length": 2 * config.limits.message_bytes + (16 << 20),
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
    server = grpc.aio.server(
        handlers=[service.handler()], options=list(options.items()), maximum_concurrent_rpcs=calls
    )
    health_service = health.aio.HealthServicer()
    await health_service.set(NAME, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    reflection.enable_server_reflection([NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server)

    # gRPC gives no cause when it cannot bind, so a plain socket tries first.
    _bind(config.host, config.port, "--port").close()
    try:
        address, tls = _address(config.host, config.port), access.grpc_credentials()
        port = server.add_secure_port(address, tls) if tls else server.add_insecure_port(address)
    except RuntimeError as error:
        raise _cannot_listen(config.host, config.port, "--port", str(error)) from None
    await server.start()
    return server, _address(config.host, port)


def _bind(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise _cannot_listen(host, port, flag, str(error.strerror).partition(" (while")[0]) from None


def _cannot_listen(host: str, port: int, flag: str, cause: str) -> SidelineError:
    return SidelineError(
        f"Cannot listen on {_address(host, port)}: {cause}. "
        f"Stop what is using port {port}, or choose another with {flag} or --host."
    )


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _report(service: Service) -> None:
    while True:
        service.report()
        await asyncio.sleep(REPORT_SECONDS)


async def _see_off(service: Service, reason: str) -> None:
    """Tell the games that the run has finished, and give them a moment to hang up."""
    message, deadline = (
        pb.ServerMessage(finished=pb.Finished(reason=reason)),
        time.monotonic() + FAREWELL_SECONDS,
    )
    with contextlib.suppress(TimeoutError):
        sent = asyncio.gather(*(game.send(message) for game in service.games), return_exceptions=True)
        await asyncio.wait_for(sent, FAREWELL_SECONDS)
    while service.games and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


def _allow_many_sockets() -> None:
    """A shell's usual limit, 256 or 1,024 open files, would turn games away without a word."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):  # macOS refuses its own hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
