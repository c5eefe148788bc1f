"""Actions over HTTP, from the actors that play for remote games. Nothing that comes here is trained on."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, Discriminator, Tag, TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from sideline.config.schema import Config
from sideline.gateway.access import Access, Forbidden, Unauthenticated
from sideline.gateway.acting import Batch, BatchAnswer, Single, SingleAnswer
from sideline.gateway.policy import ServedPolicy
from sideline.gateway.prometheus import CONTENT_TYPE, exposition
from sideline.gateway.relay import Relay
from sideline_client.errors import SidelineError
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.spaces import Space

ACT = "/v1/policies/{id:path}/act"
KEEP_ALIVE_SECONDS = 75  # longer than most proxies keep theirs, so that they close first
FAREWELL_SECONDS = 2
StatusSource = Callable[[], Awaitable[pb.Status]]


def _kind(body: Any) -> str:
    return "batch" if isinstance(body, dict) and "observations" in body else "single"


_QUESTION: TypeAdapter[Single | Batch] = TypeAdapter(
    Annotated[Annotated[Single, Tag("single")] | Annotated[Batch, Tag("batch")], Discriminator(_kind)]
)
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
        body = await _read(request, config.limits.http_body_bytes)
        policy, version = await find(request.path_params["id"]).newest()
        try:
            answer = _QUESTION.validate_json(body).answer(policy) | {"version": version}
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            place = ".".join(map(str, fault["loc"][1:])) or "The body"
            raise HTTPException(422, f"{place:.200}: {fault['msg']}.") from None
        except SidelineError as error:
            raise HTTPException(422, str(error)) from None
        return Response(to_json(answer, fallback=lambda array: array.tolist()), media_type="application/json")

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


async def _read(request: Request, limit: int) -> bytearray:
    body, size = bytearray(), 0
    with contextlib.suppress(ClientDisconnect):
        # The excess is read and dropped: most clients see no answer until they have sent it all.
        async for chunk in request.stream():
            if (size := size + len(chunk)) <= limit:
                body += chunk
    if size > limit:
        raise HTTPException(
            413, f"A body of {size:,} bytes is over limits.http_body_bytes, which is {limit:,}."
        )
    return body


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
    config: Config, access: Access, relay: Relay, status: StatusSource, listener: socket.socket
) -> AsyncIterator[None]:
    settings = uvicorn.Config(
        make_app(config, access, relay, status),
        ssl_certfile=config.security.tls_cert,
        ssl_keyfile=config.security.tls_key,
        ssl_ca_certs=str(client_ca) if (client_ca := config.security.tls_client_ca) else None,
        ssl_cert_reqs=ssl.CERT_REQUIRED if client_ca else ssl.CERT_NONE,
        limit_concurrency=config.limits.connections + 1,
        lifespan="off",
        ws="none",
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
        if server.started:
            await task
        task.cancel()
