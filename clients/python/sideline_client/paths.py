"""Paths as users write them."""

import os
from pathlib import Path


def at_home(path: str | os.PathLike[str]) -> Path:
    """A leading `~` is the home folder. No shell expands one in a file, after `=`, or on Windows."""
    return Path(os.path.expanduser(path))  # noqa: PTH111, since Path's own raises for `~name` of no user
