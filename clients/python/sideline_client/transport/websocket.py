"""What the server and the conformance check agree on about the WebSocket. See docs/protocol.md."""

from collections.abc import Iterable

import grpc

PATH, SUBPROTOCOL, TOKEN_PREFIX = "/v1/play", "sideline.v1", "sideline.token."
LINGER_SECONDS = 5.0  # for a game to read an Ending: some engines drop what came just before a close


def authorization(headers: Iterable[tuple[str, str]]) -> str:
    """A handshake's token, as that header would give it. A browser can set none but the subprotocols."""
    fields = [(name.lower(), value) for name, value in headers]
    offered = ",".join(value for name, value in fields if name == "sec-websocket-protocol")
    for word in map(str.strip, offered.split(",")):
        if word.startswith(TOKEN_PREFIX):
            try:
                return "Bearer " + bytes.fromhex(word.removeprefix(TOKEN_PREFIX)).decode()
            except ValueError:
                return word  # which is no bearer, and so is wrong
    return dict(fields).get("authorization", "")


def choose_subprotocol(_: object, offered: Iterable[str]) -> str | None:
    return SUBPROTOCOL if SUBPROTOCOL in offered else None


def close_code(status: str) -> int:
    return 1000 if status == "OK" else 4000 + grpc.StatusCode[status].value[0]
