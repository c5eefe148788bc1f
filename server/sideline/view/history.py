"""A run's metrics, thinned to what a chart can show, and followed as the file grows."""

import contextlib
import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

MOST_POINTS = 1000  # of a policy; a long run keeps at least half as many
# To parse every line would take seconds, so only those that are shown are parsed.
_START = re.compile(rb'\{"policy": ("(?:[^"\\]|\\.)*"), "iteration": (\d+),')

Line = dict[str, Any]


class _Point(NamedTuple):
    iteration: int
    text: bytes


@dataclass
class _Thinned:
    """The first line, the last, and those whose iteration is a multiple of the stride."""

    points: list[_Point] = field(default_factory=list)
    stride: int = 1

    def add(self, point: _Point) -> None:
        points = self.points
        while points and points[-1].iteration >= point.iteration:  # a crash took these back
            points.pop()
        if len(points) > 1 and points[-1].iteration % self.stride:
            points.pop()
        if len(points) >= MOST_POINTS:
            self.stride *= 2
            points[1:] = [each for each in points[1:] if not each.iteration % self.stride]
        points.append(point)


class History:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._policies: dict[bytes, _Thinned] = {}
        self._first, self._offset = b"", 0

    def catch_up(self) -> None:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            self._policies, self._offset = {}, 0
            return
        with file:
            first = file.readline()
            if first != self._first or file.seek(0, 2) < self._offset:  # the run has started afresh
                self._policies, self._first, self._offset = {}, first, 0
            file.seek(self._offset)
            for text in file:
                if not text.endswith(b"\n"):  # it is being written
                    break
                self._offset += len(text)
                if start := _START.match(text):
                    thinned = self._policies.get(start[1]) or self._policies.setdefault(start[1], _Thinned())
                    thinned.add(_Point(int(start[2]), text))

    def lines(self, most: int = MOST_POINTS) -> dict[str, list[Line]]:
        """By policy, evenly spread, and with the last. Each has its numbers alone."""
        policies: dict[str, list[Line]] = {}
        for thinned in self._policies.values():
            for point in reversed(thinned.points[:: -math.ceil(len(thinned.points) / most)]):
                with contextlib.suppress(ValueError):  # a power cut tore it
                    line = json.loads(point.text)
                    numbers = {key: value for key, value in line.items() if _is_number(value)}
                    if numbers.keys() >= {"env_steps", "seconds"}:
                        policies.setdefault(line["policy"], []).append(numbers)
        return policies


def columns(lines: list[Line]) -> dict[str, list[float | None]]:
    return {key: [line.get(key) for line in lines] for key in {key: 0 for line in lines for key in line}}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
