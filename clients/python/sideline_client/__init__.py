"""Connects games to a Sideline server. The names below are the public surface; submodules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sideline_client.acting.squad import Squad, Tick
    from sideline_client.client import Client
    from sideline_client.games.unity.adapter import MLAgentsAdapter
    from sideline_client.policy import Policy
    from sideline_client.policy_client import PolicyClient
    from sideline_client.protocol.errors import RunFinished, ServerUnavailable, SidelineError
    from sideline_client.protocol.rows import Status
    from sideline_client.protocol.spaces import Space
    from sideline_client.transport.credentials import Credentials

__all__ = [
    "Client",
    "Credentials",
    "MLAgentsAdapter",
    "Policy",
    "PolicyClient",
    "RunFinished",
    "ServerUnavailable",
    "SidelineError",
    "Space",
    "Squad",
    "Status",
    "Tick",
]

# Loaded on first use, so that the server's processes can share the protocol without importing gRPC.
_MODULES = {
    "Client": "client",
    "Credentials": "transport.credentials",
    "MLAgentsAdapter": "games.unity.adapter",
    "Policy": "policy",
    "PolicyClient": "policy_client",
    "RunFinished": "protocol.errors",
    "ServerUnavailable": "protocol.errors",
    "SidelineError": "protocol.errors",
    "Space": "protocol.spaces",
    "Squad": "acting.squad",
    "Status": "protocol.rows",
    "Tick": "acting.squad",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
