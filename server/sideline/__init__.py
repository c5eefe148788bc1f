"""Sideline, a policy server that trains the agents in games. `Server` is its whole Python surface."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sideline.supervisor.server import Server

__all__ = ["Server"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that each of the server's processes imports only its own part.
    if name != "Server":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sideline.supervisor.server import Server

    return Server
