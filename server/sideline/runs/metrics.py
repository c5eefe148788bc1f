"""Each iteration's metrics, with the games' own stats, in metrics.jsonl and for TensorBoard."""

import contextlib
import io
import json
import logging
import os
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sideline.runs.files import append_whole
from sideline.runs.mlagents_tags import as_in_mlagents
from sideline_client.acting.checkpoints import file_name
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

FILE, EVALUATIONS, BOARDS = "metrics.jsonl", "evaluations.jsonl", "tensorboard"
MAX_STATS = 1000  # names, in one iteration
MOST_HELD = 1000  # iterations that wait for room on the disk


@dataclass
class _Tally:
    total: float = 0.0
    count: int = 0

    def add(self, stat: pb.Stat) -> None:
        self.total = stat.value + (0 if stat.summary == pb.Stat.LATEST else self.total)
        self.count = self.count + 1 if stat.summary == pb.Stat.MEAN else 1


class Metrics:
    def __init__(self, locate_run: Callable[[], Path], mlagents_tags: bool = False) -> None:
        self._locate_run, self._mlagents_tags = locate_run, mlagents_tags
        self._lock = threading.Lock()
        self._stats: dict[str, _Tally] = {}
        self._events = f"events.out.tfevents.{int(time.time())}.{os.getpid()}"
        self._held: dict[Path, deque[bytes]] = defaultdict(lambda: deque(maxlen=MOST_HELD))  # by file

    def add_stats(self, report: pb.Report) -> None:
        with self._lock:
            for stat in report.stats:
                if stat.name in self._stats or len(self._stats) < MAX_STATS:
                    self._stats.setdefault(stat.name, _Tally()).add(stat)

    def write(self, line: dict[str, Any]) -> dict[str, Any]:
        """The stats that came since the last line, of whichever policy, join this one, which is returned."""
        with self._lock:
            stats, self._stats = self._stats, {}
        line = line | {f"game/{name}": tally.total / tally.count for name, tally in stats.items()}
        self.append(FILE, line)
        return line

    def append(self, file: str, line: dict[str, Any]) -> None:
        """To that file of the run, and for TensorBoard."""
        with self._lock:
            was_failing = bool(self._held)
            self._held[Path(file)].append(json.dumps(line).encode() + b"\n")
            event = _event(line, self._mlagents_tags)
            self._held[Path(BOARDS, file_name(line["policy"]), self._events)].append(event)
            try:
                run = self._locate_run()
                for name in list(self._held):
                    (run / name).parent.mkdir(parents=True, exist_ok=True)
                    append_whole(run / name, b"".join(self._held[name]))
                    del self._held[name]
            except OSError as error:
                if not was_failing:
                    log.warning(
                        "Metrics cannot be written, so they are held, and training goes on: %s", error
                    )


def read_evaluations(run: Path) -> dict[tuple[str, int], float]:
    """By policy and iteration."""
    scores, path = {}, run / EVALUATIONS
    for text in path.read_bytes().splitlines() if path.exists() else ():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            line = json.loads(text)
            scores[str(line["policy"]), int(line["iteration"])] = float(line["evaluation_return_mean"])
    return scores


def read_metrics(run: Path) -> dict[str, list[dict[str, Any]]]:
    """Each policy's lines. Those that a crash took back are left out, and so is one that is not whole."""
    try:
        texts = (run / FILE).read_bytes().splitlines()
    except OSError as error:
        raise SidelineError(f"Cannot read {run / FILE}: {error.strerror}.") from None
    policies: dict[str, list[dict[str, Any]]] = {}
    for text in texts:
        with contextlib.suppress(ValueError, KeyError, TypeError):
            line = json.loads(text)
            iteration, lines = line["iteration"], policies.setdefault(line["policy"], [])
            while lines and lines[-1]["iteration"] >= iteration:
                lines.pop()
            lines.append(line)
    return policies


def is_metrics(path: Path) -> bool:
    with path.open("rb") as file:
        return b'{"policy": '.startswith(file.read(11))


def _event(line: dict[str, Any], mlagents_tags: bool) -> bytes:
    """TensorBoard's own writer has a thread, which a full disk ends for good."""
    # These are slow to import, and not needed before an iteration.
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.scalar.summary_v2 import scalar_pb
    from tensorboard.summary.writer.record_writer import RecordWriter

    event, record = Event(wall_time=time.time(), step=line["env_steps"]), io.BytesIO()
    scalars = {name: float(value) for name, value in line.items() if isinstance(value, int | float)}
    del scalars["env_steps"]
    for name, value in ((as_in_mlagents(scalars) if mlagents_tags else {}) | scalars).items():
        event.summary.MergeFrom(scalar_pb(name, value))
    RecordWriter(record).write(event.SerializeToString())
    return record.getvalue()
