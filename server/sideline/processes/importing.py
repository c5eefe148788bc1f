"""A process's imports, made quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def gc_exempt() -> Iterator[None]:
    """What this block makes stays until the process ends, so the garbage collector never looks at it.

    Looking would take a sixth of the imports' time, and each later full collection would stall the games.
    """
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
