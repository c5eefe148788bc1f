"""Writing files so that neither a reader, a crash nor a full disk finds or leaves a part of one."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def writing_whole(path: Path) -> Iterator[BinaryIO]:
    scratch = path.with_name(f".{path.name}.partial")
    try:
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes) -> None:
    with writing_whole(path) as file:
        file.write(data)


def append_whole(path: Path, data: bytes) -> None:
    """If not all of it fits, the file stays as it was."""
    path.touch()
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(data)
    except OSError:
        os.truncate(path, size)
        raise


def move_aside(paths: Sequence[Path]) -> Path:
    """Move what one folder holds into a new earlier/N in it, which is returned."""
    folders = (paths[0].parent / "earlier" / str(number) for number in itertools.count(1))
    aside = next(folder for folder in folders if not folder.exists())
    aside.mkdir(parents=True)
    for path in paths:
        path.rename(aside / path.name)
    return aside
