"""Actions over HTTP, from the actors that play for remote games. Nothing that comes here is trained on."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from sideline.config.schema import Config, Limits
from sideline.gateway.access import Access, Forbidden, Unauthenticated
from sideline.gateway.acting import Batch, BatchAnswer, Single, SingleAnswer, read_question
from sideline.gateway.policy import ServedPolicy
from sideline.gateway.prometheus import CONTENT_TYPE, exposition
from sideline.gateway.relay import Relay
from sideline.gateway.service import Service
from sideline.gateway.websocket import PlaySocket
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Space

ACT = "/v1/policies/{id:path}/act"
KEEP_ALIVE_SECONDS = 75  # longer than most proxies keep theirs, so that they close first
FAREWELL_SECONDS = 2
SMALL_BODY = 64 << 10  # as much as uvicorn buffers for a connection anyway
LARGE_BODIES = 8  # read at once. The others wait, in their senders' sockets
STALLED_PINGS = 3
StatusSource = Callable[[], Awaitable[pb.Status]]
_BODIES = {"oneOf": [Single.model_json_schema(), Batch.model_json_schema()]}
_ACT_TAKES = {
    "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
    "requestBody": {"required": True, "content": {"application/json": {"schema": _BODIES}}},
}


class PolicyEntry(BaseModel):
    id: str
    version: int
    has_memory: bool
    observation_space: Space
    action_space: Space


class Refusal(BaseModel):
    detail: str


def make_app(config: Config, access: Access, relay: Relay, status: StatusSource) -> FastAPI:
    app = FastAPI(
        title="Sideline",
        summary="Actions from a server's policies.",
        version="1",
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    causes = {404: "No such policy", 413: "The body is too large", 422: "The body does not fit the policy"}
    refusals: dict[int | str, dict[str, Any]] = {
        code: {"model": Refusal, "description": cause} for code, cause in causes.items()
    }

    turns = asyncio.Semaphore(LARGE_BODIES)

    def admit(request: Request, check: Callable[[str], object] = access.admit) -> None:
        try:
            check(request.headers.get("authorization", ""))
        except Unauthenticated as error:
            raise HTTPException(401, str(error), {"WWW-Authenticate": "Bearer"}) from None
        except Forbidden as error:
            raise HTTPException(403, str(error)) from None

    def find(policy_id: str) -> ServedPolicy:
        if policy_id not in relay.policies:
            known = ", ".join(map(repr, relay.policies)) or "none yet"
            raise HTTPException(404, f"There is no policy {policy_id!r:.200}. This server has {known}.")
        return relay.policies[policy_id]

    # The body is read here and not by FastAPI, which would take in any amount of it.
    async def act(request: Request) -> Response:
        """Choose an action for one agent, or for each of a batch."""
        admit(request)
        if config.repeatable:
            raise HTTPException(409, "The run is repeatable, and this would draw on its game's exploration.")
        async with _body(request, config.limits, turns) as body:
            policy, version = await find(request.path_params["id"]).newest()
            try:
                answer = read_question(body).answer(policy) | {"version": version}
            except SidelineError as error:
                refusal = str(error)
            else:
                text = to_json(answer, fallback=lambda array: array.tolist())
                return Response(text, media_type="application/json")
        raise HTTPException(422, refusal)  # out here, so that no traceback keeps the parsed body alive

    # The plain route answers, since FastAPI's own costs as much as the action. The second is for /docs.
    app.add_route(ACT, act, ["POST"], include_in_schema=False)
    app.post(ACT, response_model=SingleAnswer | BatchAnswer, responses=refusals, openapi_extra=_ACT_TAKES)(
        act
    )

    @app.get("/v1/policies")
    async def policies(request: Request) -> list[PolicyEntry]:
        """Every policy, with its spaces."""
        admit(request)
        return [await _describe(served) for served in list(relay.policies.values())]

    @app.get("/v1/policies/{id:path}", responses={404: refusals[404]})
    async def policy(id: str, request: Request) -> PolicyEntry:
        """One policy, with its spaces."""
        admit(request)
        return await _describe(find(id))

    @app.get("/metrics", response_class=Response)
    async def metrics(request: Request) -> Response:
        """The server's status, for Prometheus."""
        admit(request, access.admit_fully)
        return Response(exposition(await status()), media_type=CONTENT_TYPE)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the server can act."""
        return {"status": "ok"}

    return app


@contextlib.asynccontextmanager
async def _body(request: Request, limits: Limits, turns: asyncio.Semaphore) -> AsyncIterator[bytearray]:
    """A large body holds one of the `turns` for as long as it is in memory."""
    body, size, has_turn = bytearray(), 0, False
    chunks, patience = request.stream(), STALLED_PINGS * limits.ping_seconds
    try:
        with contextlib.suppress(ClientDisconnect, StopAsyncIteration):
            while True:
                chunk = await (asyncio.wait_for(anext(chunks), patience) if has_turn else anext(chunks))
                # The excess is read and dropped: most clients see no answer until they have sent it all.
                if (size := size + len(chunk)) <= limits.http_body_bytes:
                    body += chunk
                if len(body) > SMALL_BODY and not has_turn:
                    has_turn = await turns.acquire()
        if size > (limit := limits.http_body_bytes):
            raise HTTPException(
                413, f"A body of {size:,} bytes is over limits.http_body_bytes, which is {limit:,}."
            )
        yield body
    except asyncio.TimeoutError:
        raise HTTPException(
            408, f"The body stopped after {size:,} bytes, for {patience:g} seconds."
        ) from None
    finally:
        body.clear()
        if has_turn:
            turns.release()


async def _describe(served: ServedPolicy) -> PolicyEntry:
    policy, version = await served.newest()
    return PolicyEntry(
        id=served.name,
        version=version,
        has_memory=bool(policy.get_initial_state()),
        observation_space=policy.observation_space,
        action_space=policy.action_space,
    )


class _Server(uvicorn.Server):
    def capture_signals(self) -> Any:
        return contextlib.nullcontext()  # the supervisor says when to stop


@contextlib.asynccontextmanager
async def serving_http(
    config: Config, service: Service, relay: Relay, listener: socket.socket
) -> AsyncIterator[None]:
    conversations: set[asyncio.Task[None]] = set()
    play_socket: Any = lambda **_: PlaySocket(config.limits, service, conversations)  # noqa: E731
    settings = uvicorn.Config(
        make_app(config, service.access, relay, service.status),
        ssl_certfile=config.security.tls_cert,
        ssl_keyfile=config.security.tls_key,
        ssl_ca_certs=str(client_ca) if (client_ca := config.security.tls_client_ca) else None,
        ssl_cert_reqs=ssl.CERT_REQUIRED if client_ca else ssl.CERT_NONE,
        limit_concurrency=config.limits.connections + 1,
        lifespan="off",
        ws=play_socket,
        proxy_headers=False,
        access_log=False,
        log_level="error",
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=FAREWELL_SECONDS,
    )
    server = _Server(settings)
    # Without this an answer's body would wait 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    async def serve() -> None:
        await relay.briefed.wait()  # callers queue on the socket meanwhile, rather than hear of no policies
        await server.serve([listener])

    task = asyncio.create_task(serve())
    try:
        yield
    finally:
        server.should_exit = True
        for conversation in conversations:
            conversation.cancel()
        await asyncio.gather(*conversations, return_exceptions=True)
        if server.started:
            await task
        task.cancel()
