"""Exporting a checkpoint. A child does it, so that the view loads neither torch nor a run's own code."""

import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from sideline.export.suffixes import SUFFIXES
from sideline.view.library import NotFound
from sideline.view.run import Run
from sideline_client.acting.checkpoints import file_name
from sideline_client.protocol.errors import SidelineError

_one_at_a_time = threading.Lock()


class Download(NamedTuple):
    name: str
    data: bytes
    note: str
    """What a user must know before loading the file."""


def export(run: Run, checkpoint_name: str, format_name: str) -> Download:
    if format_name not in SUFFIXES:
        raise SidelineError(f"The format is {format_name!r:.200}, but must be one of: {', '.join(SUFFIXES)}.")
    run.check_links()
    if not (checkpoint := run.checkpoints().get(checkpoint_name)):
        raise NotFound(f"{run.name} has no checkpoint {checkpoint_name!r:.200}. It may have been pruned.")
    name = f"{file_name(checkpoint.policy)}-{checkpoint.env_steps}-{format_name}{SUFFIXES[format_name]}"
    with tempfile.TemporaryDirectory() as scratch:
        # A live run may prune the original while the child loads.
        copy, out = shutil.copytree(checkpoint.path, Path(scratch, "checkpoint")), Path(scratch, name)
        command = [sys.executable, "-P", "-X", "utf8", "-m", "sideline", "export", str(copy)]
        with _one_at_a_time:
            child = subprocess.run(
                [*command, "--format", format_name, "--out", str(out)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        if child.returncode:
            cause = child.stderr.strip().replace(str(copy), checkpoint_name)
            raise SidelineError(cause or f"The export ended with exit code {child.returncode}.")
        return Download(name, out.read_bytes(), note=child.stdout.partition("\n")[2].strip())
