"""Starting a child's interpreter. It imports its libraries, and then waits to be told its job.

This module imports next to nothing, so a command can start one before its own imports.
"""

import atexit
import os
import subprocess
import sys
from pathlib import Path

# Idle math threads spin. A learner raises torch's own limit, once it knows its job.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_spares: dict[str, "subprocess.Popen[bytes]"] = {}  # by role


def start_interpreter(role: str, folder: Path) -> "subprocess.Popen[bytes]":
    """A fresh one rather than multiprocessing's, which would run the user's main module again."""
    return _spares.pop(role, None) or subprocess.Popen(
        [sys.executable, "-P", "-m", f"sideline.{role}"],
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"GRPC_VERBOSITY": "NONE", **os.environ, **_ONE_THREAD},
        # Out of the terminal's reach, so that Ctrl-C cannot catch it before it is ready to save.
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


def start_spare(role: str) -> None:
    """Start one now, for the next `start_interpreter` to take."""
    _spares[role] = start_interpreter(role, Path.cwd())


@atexit.register
def dismiss_spares() -> None:
    while _spares:
        with _spares.popitem()[1] as spare:
            spare.kill()
