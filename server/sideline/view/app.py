"""The view's routes, and who may call them. docs/view.md lists them."""

import hmac
import mimetypes
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import uvicorn
from fastapi import Body, FastAPI, Query, Request, Response
from fastapi.staticfiles import StaticFiles
from google.protobuf.json_format import ParseDict, ParseError
from pydantic import FiniteFloat
from pydantic_core import to_json

from sideline.export.suffixes import SUFFIXES
from sideline.view.downloads import export
from sideline.view.library import Library, NotFound
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

STATIC = Path(__file__).with_name("static")
LOOPBACK = ("127.0.0.1", "localhost", "::1")
LARGEST_BODY = 4096
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def make_app(library: Library, token: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = _refusal(request, token) or await answer(request)
        except (SidelineError, OSError) as error:
            response = _json({"detail": str(error)}, 404 if isinstance(error, NotFound) else 409)
        response.headers.update(_HEADERS)
        return response

    @app.get("/api/runs")
    def runs() -> Response:
        entries = [run.summary() for run in library.look().values()]
        return _json({"folder": str(library.folder), "runs": entries, "formats": list(SUFFIXES)})

    @app.get("/api/run")
    def details(run: str) -> Response:
        return _json(library.find(run).details())

    @app.get("/api/curves")
    def curves(run: str) -> Response:
        return _json(library.find(run).curves())

    @app.get("/api/findings")
    def findings(run: str) -> Response:
        return _json(library.find(run).reports())

    @app.get("/api/compare")
    def compare(run: Annotated[list[str], Query()], goal: FiniteFloat | None = None) -> Response:
        return _json(library.compare(run, goal))

    @app.post("/api/command")
    def command(run: str, body: Annotated[dict[str, Any], Body()]) -> Response:
        try:
            request = ParseDict(body, pb.CommandRequest())
        except ParseError as error:
            raise SidelineError(f"That is not a command. {error}") from None
        return _json({"text": library.find(run).command(request)})

    @app.post("/api/export")
    def download(run: str, checkpoint: Annotated[str, Body()], format: Annotated[str, Body()]) -> Response:
        name, data, note = export(library.find(run), checkpoint, format)
        headers = {"Content-Disposition": f'attachment; filename="{name}"', "Sideline-Note": quote(note)}
        return Response(data, headers=headers, media_type="application/octet-stream")

    # Windows' registry may say otherwise, and a browser then runs no module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=STATIC, html=True))
    return app


def make_server(library: Library, token: str | None) -> uvicorn.Server:
    options: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False, "log_level": "error"}
    return uvicorn.Server(uvicorn.Config(make_app(library, token), timeout_graceful_shutdown=1, **options))


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if host not in LOOPBACK and not token:
        raise SidelineError(
            f"Anyone who can reach {host} could take the weights and steer the runs. Set a token, with "
            "--token-file or SIDELINE_TOKEN."
        )
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)


def _refusal(request: Request, token: str | None) -> Response | None:
    """The token travels in a header and never in a cookie, so no other site's request carries it."""
    headers = request.headers
    host = headers.get("host", "")
    # Another site can point its own name at loopback, and would then count as this one.
    if not token and (host if host.endswith("]") else host.rsplit(":", 1)[0]).strip("[]") not in LOOPBACK:
        return _json({"detail": "Without a token, the view answers only to localhost."}, 403)
    if not request.scope["path"].startswith("/api/"):
        return None
    is_ours = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not is_ours or headers.get("origin", f"//{host}").partition("//")[2] != host:
        return _json({"detail": "Another site cannot use the view."}, 403)
    if token and not hmac.compare_digest(
        headers.get("authorization", "").encode(), f"Bearer {token}".encode()
    ):
        return _json({"detail": "The token is missing or wrong."}, 401)
    is_json = headers.get("content-type", "").startswith("application/json")  # which no form can send
    if request.method == "POST" and not (
        is_json and 0 < int(headers.get("content-length", 0)) <= LARGEST_BODY
    ):
        return _json({"detail": f"Send up to {LARGEST_BODY} bytes, as application/json."}, 415)
    return None


def _json(content: Any, status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")
