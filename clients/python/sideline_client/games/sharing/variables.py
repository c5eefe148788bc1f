"""Noticing copies that are tied to each other, as by a counter that gives each its own port or level."""

import random
import reprlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


def watch_variables(make: Callable[..., Any], env: Any) -> Callable[[], bool]:
    """Gives a test of whether the variables of the game's class and modules are still as they are now."""
    kind = type(getattr(env, "unwrapped", env))
    modules = [sys.modules.get(getattr(each, "__module__", "")) for each in (make, kind)]
    owners = [kind, *filter(None, modules)]

    def look() -> list[object]:
        values = [value for each in owners for name, value in list(vars(each).items()) if name[:2] != "__"]
        # A generator's text does not show its state, so it never passes for unchanged.
        return [object() if isinstance(value, _GENERATORS) else reprlib.repr(value) for value in values]

    before = look()
    return lambda: look() == before
