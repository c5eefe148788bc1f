"""The runs under a folder. A request names one of those that were found, and never a path."""

import os
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from sideline.evaluation.comparison import compare
from sideline.runs import metrics, presence
from sideline.view.run import Entry, Run
from sideline_client.protocol.errors import SidelineError
from sideline_client.transport.credentials import Credentials

DEPTH = 4  # enough for a sweep's seeds, or a run's earlier/N, in a folder of projects


class NotFound(SidelineError):
    pass


class Library:
    def __init__(self, folder: Path, credentials: Credentials) -> None:
        self.folder, self._credentials = folder, credentials
        self._runs: dict[str, Run] = {}
        self._lock = threading.Lock()

    def look(self) -> dict[str, Run]:
        """Runs come and go, so this walks the folder each time."""
        with self._lock:
            paths = {self._name(path): path for path in _run_folders(self.folder)}
            self._runs = {
                name: self._runs.get(name) or Run(name, path, self.folder, self._credentials)
                for name, path in paths.items()
            }
            return self._runs

    def find(self, name: str) -> Run:
        if not (run := self._runs.get(name) or self.look().get(name)):
            raise NotFound(f"There is no run {name!r:.200} in {self.folder}.")
        return run

    def compare(self, names: Sequence[str], goal: float | None) -> Entry:
        """What `sideline compare --json` prints, with each run under its name here."""
        runs = [run for run in map(self.find, names) if (run.path / metrics.FILE).exists()]
        for run in runs:
            run.check_links()
        return _compare(tuple((run.name, run.path, run.version) for run in runs), goal)

    def _name(self, path: Path) -> str:
        name = path.relative_to(self.folder).as_posix() if path != self.folder else path.resolve().name
        return name.encode(errors="replace").decode()


@lru_cache(maxsize=8)
def _compare(runs: tuple[tuple[str, Path, str], ...], goal: float | None) -> Entry:
    """It reads every line, so it is done again only for another version of a run."""
    names = {str(path): name for name, path, _ in runs}
    report = compare([path for _, path, _ in runs], goal)
    for entry in (
        run for policy in report["policies"] for group in policy["groups"] for run in group["runs"]
    ):
        entry["run"] = names[entry["run"]]
    return report | {"unscored": [names[path] for path in report["unscored"]]}


def _run_folders(root: Path) -> Iterator[Path]:
    for folder, inside, files in os.walk(root):  # which follows no link
        is_run = metrics.FILE in files or presence.FILE in files
        if is_run:
            yield Path(folder)
        is_deep = len(Path(folder).relative_to(root).parts) >= DEPTH
        skipped = ("checkpoints", metrics.BOARDS) if is_run else ()
        inside[:] = [
            name for name in sorted(inside) if not (is_deep or name.startswith(".") or name in skipped)
        ]
