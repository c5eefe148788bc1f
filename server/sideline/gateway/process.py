"""A gateway's process: listen, follow the supervisor's orders, and tell the games of the end."""

import asyncio
import contextlib
import socket
import sys
import time

from sideline.gateway.access import Access
from sideline.gateway.grpc_server import serve_grpc
from sideline.gateway.relay import Relay
from sideline.gateway.service import Service
from sideline.processes.child import Start
from sideline.processes.link_pb2 import Envelope, Ready
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

REPORT_SECONDS = 0.25
FAREWELL_SECONDS = 2.0
REPLY_SECONDS = 0.5  # for whoever asked it to stop to hear that it will


async def run_gateway(start: Start) -> None:
    config = start.config
    _allow_many_sockets()
    access, relay = Access(config), Relay(config, start.transport)
    relay.settings.steer(start.orders.get().course)
    service = Service(config, access, relay, start.supervisor)
    _bind(config.host, config.port, "--port").close()  # gRPC gives no cause when it cannot bind
    try:
        server, port = await serve_grpc(config, service, _address(config.host, config.port))
    except RuntimeError as error:
        raise _cannot_listen(config.host, config.port, "--port", str(error)) from None
    service.address = _address(config.host, port)
    ready = Ready(address=service.address)
    async with contextlib.AsyncExitStack() as stack:
        if config.http_port is not None:
            from sideline.gateway.http import serving_http  # its libraries are slow to import

            listener = stack.enter_context(_bind(config.host, config.http_port, "--http-port"))
            await stack.enter_async_context(serving_http(config, service, relay, listener))
            ready.http_address = _address(config.host, listener.getsockname()[1])
        start.supervisor.send(Envelope(ready=ready))
        reporter = asyncio.create_task(_report(service))
        while not (order := await asyncio.to_thread(start.orders.get)).HasField("stop"):
            relay.settings.steer(order.course) if order.HasField("course") else relay.connect(order.learner)
        reporter.cancel()
        if order.stop.finished:
            await _tell_finished(service, order.stop.finished)
    await server.stop(grace=REPLY_SECONDS if service.was_told_to_stop else None)
    relay.close()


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
        for game in service.games:
            game.catch_up()
        await asyncio.sleep(REPORT_SECONDS)


async def _tell_finished(service: Service, reason: str) -> None:
    """Tell the games that the run has finished, and give them a moment to hang up."""
    deadline = time.monotonic() + FAREWELL_SECONDS
    farewells = (game.send(pb.ServerMessage(finished={"reason": reason})) for game in service.games)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*farewells, return_exceptions=True), FAREWELL_SECONDS)
    while service.games and time.monotonic() < deadline:
        await asyncio.sleep(0.01)


def _allow_many_sockets() -> None:
    """A shell's usual limit, 256 or 1,024 open files, would turn games away without a word."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError, OSError):  # macOS refuses its own hard limit
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
