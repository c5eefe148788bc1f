"""Running a program or a server, and timing a call."""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.commands import SIDELINE

WINDOW = float(os.environ.get("SPEED_WINDOW", 4))
PROGRAMS = Path(__file__).parent / "programs"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}  # which is faster for networks this small


def run(*command: object) -> dict[str, Any]:
    """What a program printed last."""
    words = list(map(str, command))
    result = subprocess.run(words, env=os.environ | ONE_THREAD, capture_output=True, encoding="utf-8")
    if result.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


@dataclass(frozen=True)
class Served:
    address: str
    process: psutil.Process
    folder: Path

    def processes(self, role: str = "") -> list[psutil.Process]:
        family = [self.process, *self.process.children(recursive=True)]
        return [process for process in family if not role or f"sideline.{role}" in process.cmdline()]

    def cpu_seconds(self, role: str) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes(role))

    def megabytes(self, role: str = "") -> float:
        """The proportional set size, which counts a shared page once."""
        return sum(process.memory_full_info().pss for process in self.processes(role)) / 1e6


@contextlib.contextmanager
def listening(command: Sequence[object], **variables: str) -> Iterator[Served]:
    """Run a server in a folder of its own, which is also its home. Returns once it says where it is."""
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "output.txt")).open("wb") as output:
        process = psutil.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | {"HOME": folder} | variables,
            stdout=output,
            stderr=output,
        )
        try:
            while not (match := re.search(r"Listening on (\S+?)\. ", log.read_text(encoding="utf-8"))):
                if process.poll() is not None:
                    sys.exit(f"{command} failed:\n{log.read_text(encoding='utf-8')}")
                time.sleep(0.01)
            yield Served(match[1], process, Path(folder))
        finally:
            family = [process, *process.children(recursive=True)] if process.poll() is None else []
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def sideline_server(*settings: str) -> contextlib.AbstractContextManager[Served]:
    """`sideline serve`, with these settings for every policy. Its run is in `folder`/run."""
    assignments = [f"--set=defaults.{setting}" for setting in settings]
    return listening([*SIDELINE, "serve", "--port=0", "--run-dir=run", *assignments])


def repeat(call: Callable[[], object], seconds: float) -> list[float]:
    """The seconds that each call took."""
    times = [time.perf_counter()]
    while times[-1] - times[0] < seconds:
        call()
        times.append(time.perf_counter())
    return [after - before for before, after in itertools.pairwise(times)]
