"""Writing checkpoints so that a crash at any moment leaves only whole ones."""

import contextlib
import hashlib
import json
import logging
import math
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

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

BACKLOG = 8
HISTORY = 16  # older checkpoints, at most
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


def open_checkpoints(folder: Path) -> list[Checkpoint]:
    """Those of a policy that can be read, newest first."""
    checkpoints = []
    for path in checkpoint_paths(folder):
        with contextlib.suppress(SidelineError):
            checkpoints.append(Checkpoint.open(path))
    return checkpoints


def awaiting_evaluation(checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
    """Only the newest few, so that a slow evaluation falls behind by no more than those."""
    due = (
        each
        for each in checkpoints
        if (every := each.settings.get("eval_freq")) and each.iteration % every == 0
    )
    return [each for each in due if each.evaluation is None and each.iteration][:BACKLOG]


def prune(folder: Path, keep: int, history_bytes: int = 0) -> None:
    """Remove all but the newest `keep` checkpoints, the best, and as many older ones as fit in the history.

    One that awaits its evaluation is left alone, and so is what cannot be read as a checkpoint.
    """
    checkpoints = open_checkpoints(folder)
    spared = [max(checkpoints, key=lambda each: each.merit, default=None), *awaiting_evaluation(checkpoints)]
    older = [checkpoint for checkpoint in checkpoints[keep:] if checkpoint not in spared]
    room = min(history_bytes // max(map(_size, older), default=1), HISTORY)
    # The oldest of the newest anchors the spacing, and takes none of the room.
    history = {each.path for each in spread([*older[::-1], *checkpoints[keep - 1 : keep]], room + 1)}
    for checkpoint in older:
        if checkpoint.path not in history:
            path = checkpoint.path
            try:
                shutil.rmtree(path.rename(folder / _SCRATCH))
            except OSError as error:  # Windows refuses while any program has one of its files open
                log.warning("The old checkpoint %s could not be removed: %s", path, error)


def spread(checkpoints: Sequence[Checkpoint], count: int) -> list[Checkpoint]:
    """Some of these, which are oldest first, as evenly along the learning curve as can be. The newest stays.

    Learning slows, so age counts by its logarithm. In self-play the score says nothing.
    """
    scores = [None if each.self_play else each.episode_return_mean for each in checkpoints]
    first = next((score for score in scores if score is not None), 0.0)
    points = [
        (math.log1p(each.iteration), first if score is None else score)
        for each, score in zip(checkpoints, scores, strict=True)
    ]
    kept = list(range(len(checkpoints)))
    while len(kept) > max(count, 2):
        places = np.array(points)[kept] / (np.ptp(points, axis=0) + 1e-12)
        del kept[1 + np.abs(places[2:] - places[:-2]).sum(1).argmin()]  # the one that leaves the least gap
    return [checkpoints[at] for at in kept[-count:]]


def _size(checkpoint: Checkpoint) -> int:
    return sum(file.stat().st_size for file in checkpoint.path.iterdir())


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
