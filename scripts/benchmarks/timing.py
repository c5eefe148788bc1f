"""Timing a call, and running one of the programs that time a peer."""

import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

WINDOW = float(os.environ.get("SPEED_WINDOW", 4))
PROGRAMS = Path(__file__).parent / "programs"
ONE_THREAD = {"OMP_NUM_THREADS": "1"}  # which is faster for networks this small


def run(*command: object, **variables: str) -> dict[str, Any]:
    """What a program printed last."""
    words = list(map(str, command))
    result = subprocess.run(
        words, env=os.environ | ONE_THREAD | variables, capture_output=True, encoding="utf-8"
    )
    if result.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{result.stdout}{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1])


def repeat(call: Callable[[], object], seconds: float) -> list[float]:
    """The seconds that each call took."""
    times = [time.perf_counter()]
    while times[-1] - times[0] < seconds:
        call()
        times.append(time.perf_counter())
    return [after - before for before, after in itertools.pairwise(times)]
