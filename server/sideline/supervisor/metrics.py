"""Each iteration's metrics, with the games' own stats, in metrics.jsonl and for TensorBoard."""

import json
import logging
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sideline_client.checkpoints import file_name
from sideline_client.protocol import sideline_pb2 as pb

log = logging.getLogger("sideline")

MAX_STATS = 1000  # names, in one iteration


@dataclass
class _Tally:
    total: float = 0.0
    count: int = 0

    def add(self, stat: pb.Stat) -> None:
        self.total = stat.value + (0 if stat.summary == pb.Stat.LATEST else self.total)
        self.count = self.count + 1 if stat.summary == pb.Stat.MEAN else 1


class Metrics:
    def __init__(self, run: Path) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._stats: dict[str, _Tally] = {}
        self._boards: dict[str, Any] = {}
        self._failing = False

    def add_stats(self, report: pb.Report) -> None:
        with self._lock:
            for stat in report.stats:
                if stat.name in self._stats or len(self._stats) < MAX_STATS:
                    self._stats.setdefault(stat.name, _Tally()).add(stat)

    def write(self, line: dict[str, Any]) -> None:
        """The stats that came since the last line, of whichever policy, join this one."""
        with self._lock:
            stats, self._stats = self._stats, {}
        line = line | {f"game/{name}": tally.total / tally.count for name, tally in stats.items()}
        try:
            with (self._run / "metrics.jsonl").open("a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")
            board = self._board(line["policy"])
            for name, value in line.items():
                if isinstance(value, int | float) and name != "env_steps":
                    board.add_scalar(name, value, line["env_steps"])
            self._failing = False
        except OSError as error:
            if not self._failing:
                log.warning("Metrics could not be written, and training goes on: %s", error)
            self._failing = True

    def close(self) -> None:
        for board in self._boards.values():
            board.close()

    def _board(self, policy: str) -> Any:
        if policy not in self._boards:
            from tensorboard.summary import Writer  # slow to import, and not needed before an iteration

            self._boards[policy] = Writer(str(self._run / "tensorboard" / file_name(policy)))
        return self._boards[policy]
