"""Connects games to a Sideline server. The names below are the public surface; submodules are not."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sideline_client.client import Client
    from sideline_client.credentials import Credentials
    from sideline_client.errors import RunFinished, ServerUnavailable, SidelineError
    from sideline_client.games.unity.adapter import MLAgentsAdapter
    from sideline_client.policy import Policy
    from sideline_client.policy_client import PolicyClient
    from sideline_client.protocol.rows import Status
    from sideline_client.protocol.spaces import Space
    from sideline_client.squad import Squad, Tick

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
    "Credentials": "credentials",
    "MLAgentsAdapter": "games.unity.adapter",
    "Policy": "policy",
    "PolicyClient": "policy_client",
    "RunFinished": "errors",
    "ServerUnavailable": "errors",
    "SidelineError": "errors",
    "Space": "protocol.spaces",
    "Squad": "squad",
    "Status": "protocol.rows",
    "Tick": "squad",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
