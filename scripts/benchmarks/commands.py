"""Running `sideline` as a user would."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parent.parent  # commands run here, so that --env-fn finds our games
SIDELINE = [sys.executable, "-m", "sideline"]


@dataclass(frozen=True)
class Run:
    seconds: float
    reached: bool  # its --stop-reward
    metrics: list[dict[str, Any]]

    @property
    def steps(self) -> int:
        """Of all its policies together."""
        return sum({line["policy"]: line["env_steps"] for line in self.metrics}.values())

    @property
    def final_return(self) -> float:
        """Of its worst policy."""
        return min({line["policy"]: line["episode_return_mean"] for line in self.metrics}.values())


def train(arguments: Sequence[str], seed: int, run_dir: Path | None = None, **variables: str) -> Run:
    """Run `sideline train` to its end. The run is thrown away, unless `run_dir` is given."""
    with tempfile.TemporaryDirectory() as scratch:
        run = run_dir or Path(scratch)
        command = [*SIDELINE, "train", *arguments, "--seed", str(seed), "--port", "0", "--run-dir", str(run)]
        started = time.monotonic()
        result = subprocess.run(
            command, cwd=SCRIPTS, env=os.environ | variables, capture_output=True, encoding="utf-8"
        )
        seconds = time.monotonic() - started
        if result.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
        lines = (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines()
    conditions = set(re.findall(r" met (stop_\w+) at ", result.stdout))
    return Run(seconds, conditions == {"stop_reward"}, list(map(json.loads, lines)))
