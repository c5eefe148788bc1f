"""Writing checkpoints so that a crash at any moment leaves only whole ones."""

import contextlib
import hashlib
import json
import logging
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sideline.runs.files import write_whole
from sideline_client.acting.checkpoints import (
    ACTOR,
    FORMAT,
    KEYS,
    RECORD,
    STATE,
    Checkpoint,
    DamagedCheckpoint,
    checkpoint_paths,
)
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

_SCRATCH = ".scratch"  # a checkpoint has this name while it is being written or removed


def write_checkpoint(checkpoint: Checkpoint, files: Mapping[str, bytes]) -> None:
    record = {key: getattr(checkpoint, key) for key in KEYS}
    record["spaces"] = json.loads(checkpoint.spaces.to_json())
    record["sha256"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    scratch = checkpoint.path.with_name(_SCRATCH)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        scratch.mkdir(parents=True)
        for name, data in files.items():
            write_whole(scratch / name, data)
        write_whole(scratch / RECORD, json.dumps({"format": FORMAT, **record}, indent=1).encode())
        scratch.rename(checkpoint.path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def amend_self_play(path: Path, self_play: Mapping[str, Any], files: Iterable[str]) -> None:
    """Ratings and turns move while a policy rests, and so has no new checkpoint to put them in."""
    record = json.loads((path / RECORD).read_bytes())
    if record["sha256"].keys() >= set(files):
        write_whole(path / RECORD, json.dumps(record | {"self_play": self_play}, indent=1).encode())


def prune(folder: Path, keep: int) -> None:
    """Remove all but the newest `keep` checkpoints and the best. What cannot be read as one is left alone."""
    checkpoints = []
    for path in checkpoint_paths(folder):
        with contextlib.suppress(SidelineError):
            checkpoints.append(Checkpoint.open(path))
    best = max(checkpoints, key=lambda checkpoint: checkpoint.merit, default=None)
    for checkpoint in checkpoints[keep:]:
        if checkpoint is not best:
            path = checkpoint.path
            try:
                shutil.rmtree(path.rename(folder / _SCRATCH))
            except OSError as error:  # Windows refuses while any program has one of its files open
                log.warning("The old checkpoint %s could not be removed: %s", path, error)


def newest_whole(folder: Path) -> Checkpoint | None:
    """The checkpoint to resume from. Damaged ones that are newer are reported and moved out of the way."""
    damaged: dict[Path, DamagedCheckpoint] = {}
    for path in checkpoint_paths(folder):
        try:
            checkpoint = Checkpoint.open(path)
            for name in dict.fromkeys([STATE, ACTOR, *checkpoint.sha256]):
                checkpoint.read(name)
        except DamagedCheckpoint as error:
            damaged[path] = error
            continue
        for newer, fault in damaged.items():
            log.warning("%s Using %s instead.", fault, path.name)
            newer.rename(newer.with_name(f"{newer.name}.damaged-{int(time.time())}"))
        return checkpoint
    if damaged:  # starting afresh would look like a resumed run that has forgotten everything
        raise next(iter(damaged.values()))
    return None
