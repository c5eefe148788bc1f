"""A run's metrics, thinned to what a chart can show, and followed as the file grows."""

import contextlib
import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MOST_POINTS = 1000  # of a policy; a long run keeps at least half as many
# To parse every line would take seconds, so only those that are shown are parsed.
_START = re.compile(rb'\{"policy": ("(?:[^"\\]|\\.)*"), "iteration": (\d+),')

Line = dict[str, Any]


@dataclass
class _Thinned:
    """The first line, the last, and those whose iteration is a multiple of the stride."""

    points: list[tuple[int, bytes]] = field(default_factory=list)  # each line's iteration and text
    stride: int = 1

    def add(self, iteration: int, text: bytes) -> None:
        points = self.points
        while points and points[-1][0] >= iteration:  # a crash took these back
            points.pop()
        if len(points) > 1 and points[-1][0] % self.stride:
            points.pop()
        if len(points) >= MOST_POINTS:
            self.stride *= 2
            points[1:] = [point for point in points[1:] if not point[0] % self.stride]
        points.append((iteration, text))


class History:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._forget()

    def _forget(self, first: bytes = b"") -> None:
        self._policies: dict[bytes, _Thinned] = defaultdict(_Thinned)
        self._first, self._offset = first, 0

    def catch_up(self) -> None:
        try:
            file = self._path.open("rb", buffering=1 << 20)
        except FileNotFoundError:
            self._forget()
            return
        with file:
            first = file.readline()
            if first != self._first or file.seek(0, 2) < self._offset:  # the run has started afresh
                self._forget(first)
            file.seek(self._offset)
            for text in file:
                if not text.endswith(b"\n"):  # it is being written
                    break
                self._offset += len(text)
                if start := _START.match(text):
                    self._policies[start[1]].add(int(start[2]), text)

    def lines(self, most: int = MOST_POINTS) -> dict[str, list[Line]]:
        """By policy, evenly spread, and with the last. Each has its numbers alone."""
        policies: dict[str, list[Line]] = {}
        for thinned in self._policies.values():
            for _, text in reversed(thinned.points[:: -math.ceil(len(thinned.points) / most)]):
                with contextlib.suppress(ValueError):  # a power cut tore it
                    line = json.loads(text)
                    numbers = {key: value for key, value in line.items() if _is_number(value)}
                    if numbers.keys() >= {"env_steps", "seconds"}:
                        policies.setdefault(line["policy"], []).append(numbers)
        return policies


def columns(lines: list[Line]) -> dict[str, list[float | None]]:
    return {key: [line.get(key) for line in lines] for key in {key: 0 for line in lines for key in line}}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
