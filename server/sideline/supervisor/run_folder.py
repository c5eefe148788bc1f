"""The run folder: one server at a time, and nothing in it is ever destroyed by starting afresh."""

import itertools
import logging
from pathlib import Path

import filelock

from sideline.config import recorded
from sideline_client.errors import SidelineError

log = logging.getLogger("sideline")

_LOCK = ".lock"
_CONTENTS = ("checkpoints", "metrics.jsonl", "tensorboard", recorded.FILE, "*.onnx")


def claim(run: Path, restore: bool) -> filelock.BaseFileLock:
    """Make the folder and lock it. Unless `restore`, an earlier run in it is moved to earlier/N."""
    lock = filelock.FileLock(run / _LOCK, timeout=0, thread_local=False)
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        present = [path for pattern in _CONTENTS for path in run.glob(pattern)]
        if present and not restore:
            aside = next(path for n in itertools.count(1) if not (path := run / "earlier" / str(n)).exists())
            aside.mkdir(parents=True)
            for path in present:
                path.rename(aside / path.name)
            log.info("Starting afresh. The earlier run is now in %s", aside)
    except filelock.Timeout:
        raise SidelineError(
            f"Another server is training into {run}. Stop it, or choose another --run-dir."
        ) from None
    except OSError as error:
        raise SidelineError(f"Cannot use the run folder {run}: {error.strerror}.") from None
    return lock


def check_claimed(run: Path) -> None:
    """A learner on another machine would otherwise save to a folder of that name on its own disk."""
    if not (run / _LOCK).exists():
        raise SidelineError(
            f"The learner's machine does not see the run folder {run}. In a cluster, put the folder on "
            "storage that has the same path on every node."
        )
