"""Finding the user's own code by a name such as `my_game:make_env`."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sideline_client.protocol.errors import SidelineError


def import_callable(path: str, asked_by: str) -> Callable[..., Any]:
    """`asked_by` is the flag or the key that gave the path."""
    module_name, _, name = path.partition(":")
    if not module_name or not name:
        raise SidelineError(f"{asked_by} takes MODULE:CALLABLE, such as my_game:make_env. Got {path!r}.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)  # as `python -m` would, and a console script does not
    try:
        found = getattr(importlib.import_module(module_name), name, None)
    except (ImportError, SyntaxError, TypeError) as error:
        raise SidelineError(f"Cannot import {module_name!r} for {asked_by}: {error}.") from None
    if not callable(found):
        raise SidelineError(f"The module {module_name!r} has no function {name!r}, and no such class.")
    return found
