"""The run folder: one server at a time, and nothing in it is ever destroyed by starting afresh."""

import contextlib
import itertools
import logging
import os
import threading
from collections.abc import Callable
from pathlib import Path

import filelock

from sideline.config import recorded
from sideline.config.schema import Config
from sideline.runs import metrics, steering_file
from sideline.runs.files import move_aside, write_whole
from sideline.runs.games_file import is_record, record
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

_LOCK = ".lock"
RELEASE_SECONDS = 120  # by then, whoever holds the lock is another server
_CONTENTS = (
    "checkpoints",
    "findings",
    metrics.FILE,
    metrics.EVALUATIONS,
    metrics.BOARDS,
    recorded.FILE,
    steering_file.FILE,
    "*.onnx",
)


class RunFolder:
    def __init__(self, config: Config, moved: Callable[[], object]) -> None:
        """Makes the folder and locks it. `moved` is called whenever it has had to be made again."""
        self._config, self._moved = config, moved
        self._start = Path.cwd()  # the program that embeds a server may change its own
        self._mutex = threading.RLock()
        self._kept: dict[str, bytes] = {}
        try:
            self._claim(config.run_dir)
            self._make_room(self._start / config.run_dir)
        except filelock.Timeout:
            raise SidelineError(
                f"Another server is training into {config.run_dir}. Stop it, or choose another --run-dir."
            ) from None
        except OSError as error:
            raise SidelineError(f"Cannot use the run folder {config.run_dir}: {error.strerror}.") from None

    def locate(self) -> Path:
        """Where to write now. If the folder was moved or removed, the run goes on in a new one."""
        with self._mutex:
            if not self._is_ours():
                before = self.path
                self._claim_again()
                log.warning(
                    "The run folder %s was moved or removed. The run goes on in %s", before, self.path
                )
                record(self._config, self.path)
                for name, data in self._kept.items():
                    write_whole(self.full_path / name, data)
                self._moved()
            return self.full_path

    def keep(self, name: str, data: bytes) -> None:
        """Write a small file, which follows the run to a new folder."""
        with self._mutex:
            write_whole(self.locate() / name, data)
            self._kept[name] = data

    def leave(self, name: str, data: bytes) -> None:
        """Write a file that is not worth a new folder or an error."""
        with self._mutex, contextlib.suppress(OSError):
            if self._is_ours():
                (self.full_path / name).parent.mkdir(exist_ok=True)
                write_whole(self.full_path / name, data)

    @property
    def full_path(self) -> Path:
        return self._start / self.path

    def release(self) -> None:
        self._lock.release()

    def _claim(self, path: Path) -> None:
        (self._start / path).mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self._start / path / _LOCK, timeout=0, thread_local=False)
        lock.acquire()
        self.path, self._lock, self._identity = path, lock, Path(lock.lock_file).stat()

    def _claim_again(self) -> None:
        """Under its own name, unless something else has taken that."""
        run = self._start / self._config.run_dir  # in full, as a learner's working folder may have moved too
        for path in itertools.chain([run], (Path(f"{run}-{n}") for n in itertools.count(2))):
            if not any(path.glob("*")):
                with contextlib.suppress(filelock.Timeout):
                    self._claim(path)
                    return

    def _is_ours(self) -> bool:
        try:
            return os.path.samestat(self._identity, Path(self._lock.lock_file).stat())
        except FileNotFoundError:
            return False

    def _make_room(self, run: Path) -> None:
        present = [path for pattern in _CONTENTS for path in run.glob(pattern)]
        if present and not self._config.restore:
            log.info("Starting afresh. The earlier run is now in %s", move_aside(present))
        tests = {metrics.FILE: metrics.is_metrics, recorded.FILE: is_record}
        for name, is_ours in (tests | {steering_file.FILE: steering_file.is_steering}).items():
            if (run / name).exists() and not is_ours(run / name):
                log.warning("%s is not Sideline's, so it is now in %s", name, move_aside([run / name]))


def await_release(run: Path) -> None:
    """Until a server that is stopping has let go of its folder, if this machine sees that folder."""
    with contextlib.suppress(OSError):  # which a time-out is too
        if (run / _LOCK).exists():
            with filelock.FileLock(run / _LOCK, timeout=RELEASE_SECONDS):
                pass


def check_claimed(run: Path) -> None:
    """A learner on another machine would otherwise save to a folder of that name on its own disk."""
    if not (run / _LOCK).exists():
        raise SidelineError(
            f"The learner's machine does not see the run folder {run}. It may have been moved. In a cluster, "
            "put the folder on storage that has the same path on every node."
        )
