"""Gateways, learners and games on a Ray cluster. Ray places them, carries their links and restarts them."""

from importlib.util import find_spec

from sideline_client.protocol.errors import SidelineError

if not find_spec("ray"):
    raise SidelineError("--ray needs the `ray` extra. In Sideline's folder: pip install '.[ray]'")
