"""Handing the config's parameters to a Python environment, which asks by having a dict named `parameters`."""

import logging
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, cast

import gymnasium

log = logging.getLogger("sideline")


def offer_parameters(parameters: Mapping[str, float], envs: Sequence[Any], name: str) -> None:
    """The dict's own entries stay, as defaults."""
    if not parameters:
        return
    if isinstance(envs[0], gymnasium.vector.VectorEnv):
        envs = getattr(envs[0].unwrapped, "envs", envs)
    cores = [getattr(env, "unwrapped", env) for env in envs]
    takers = [core for core in cores if isinstance(getattr(core, "parameters", None), Mapping)]
    for core in takers:
        core.parameters = ChainMap({}, cast(MutableMapping[str, float], parameters), core.parameters)
    if not takers:
        log.warning("%s has no dict named `parameters`, so it never sees %s.", name, ", ".join(parameters))
