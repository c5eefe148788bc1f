"""Running a server, Sideline's or a peer's, and measuring its processes."""

import contextlib
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.commands import SIDELINE

_OUTPUT = "output.txt"


@dataclass(frozen=True)
class Running:
    process: psutil.Popen
    folder: Path

    @property
    def output(self) -> str:
        return (self.folder / _OUTPUT).read_text(encoding="utf-8")

    @property
    def run(self) -> Path:
        """Where `serving` puts the run, unless it is told another place."""
        return self.folder / "run"

    @property
    def address(self) -> str:
        return self.expect(r"Listening on (\S+?)\. ")

    def expect(self, pattern: str) -> str:
        """The pattern's group, once the command has printed it."""
        while not (match := re.search(pattern, self.output)):
            if self.process.poll() is not None:
                sys.exit(f"A command failed:\n{self.output}")
            time.sleep(0.01)
        return match[1]

    def processes(self, role: str = "") -> list[psutil.Process]:
        family = [self.process, *self.process.children(recursive=True)]
        return [process for process in family if not role or f"sideline.{role}" in process.cmdline()]

    def cpu_seconds(self, role: str) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.processes(role))

    def resident_megabytes(self) -> float:
        """Counts a shared page once for each process that has it."""
        return sum(process.memory_info().rss for process in self.processes()) / 1e6

    def proportional_megabytes(self, role: str = "") -> float:
        """Divides a shared page among the processes that have it."""
        return sum(process.memory_full_info().pss for process in self.processes(role)) / 1e6

    def stop(self) -> bool:
        """Let it save. Returns whether it ended well."""
        self.process.terminate()
        return self.process.wait() == 0


@contextlib.contextmanager
def running(command: Sequence[object], folder: Path, **variables: str) -> Iterator[Running]:
    """At the end, it is killed with all that it started. In a background job, the peers ignore Ctrl-C."""
    with (folder / _OUTPUT).open("wb") as output:
        words = list(map(str, command))
        process = psutil.Popen(words, cwd=folder, env=os.environ | variables, stdout=output, stderr=output)
    try:
        yield (started := Running(process, folder))
    finally:
        family = started.processes() if process.poll() is None else []
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        psutil.wait_procs(family, timeout=1)


@contextlib.contextmanager
def listening(command: Sequence[object], **variables: str) -> Iterator[Running]:
    """Run a server in a folder of its own, which is also its home. Returns once it says where it is."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running(command, Path(folder), HOME=folder, **variables) as server,
    ):
        server.expect("(Listening on )")
        yield server


def serving(*arguments: str, **variables: str) -> contextlib.AbstractContextManager[Running]:
    return listening([*SIDELINE, "serve", "--port=0", "--run-dir=run", *arguments], **variables)


def every_policy(*settings: str) -> list[str]:
    """The flags for these KEY=VALUE settings."""
    return [f"--set=defaults.{setting}" for setting in settings]
