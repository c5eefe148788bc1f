"""Writing a file so that a reader, or a crash, never finds a part of it."""

from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    scratch = path.with_name(f".{path.name}.partial")
    try:
        scratch.write_bytes(data)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
