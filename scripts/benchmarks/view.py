"""The web view: how soon a long run shows in Chromium, and what an open page costs the machine."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
import psutil
from playwright.sync_api import Browser, Page

from benchmarks.commands import SCRIPTS, SIDELINE
from benchmarks.targets import Target
from sideline.findings.report import Report

sys.path.append(str(SCRIPTS.parent))
from tests.browser import chromium

ITERATIONS = 100_000
WATCHED_SECONDS = 20
FIGURES = (
    *("episode_return_mean", "episode_length_mean", "episodes", "batch_steps", "lag", "dropped"),
    *("update_seconds", "policy_loss", "value_loss", "entropy", "kl", "value_mean", "learning_rate"),
)


def _write(run: Path, iterations: range) -> None:
    with (run / "metrics.jsonl").open("a", encoding="utf-8") as file:
        noise = np.random.default_rng(0).random((len(iterations), len(FIGURES))).tolist()
        for at, values in zip(iterations, noise, strict=True):
            line = {"policy": "default", "iteration": at, "env_steps": 2048 * at, "seconds": at / 4}
            print(json.dumps(line | dict(zip(FIGURES, values, strict=True))), file=file)


@contextlib.contextmanager
def _long_run() -> Iterator[tuple[Path, Browser]]:
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        _write(Path(scratch), range(1, ITERATIONS + 1))
        yield Path(scratch), browser


@contextlib.contextmanager
def _opened(run: Path, page: Page) -> Iterator[tuple[float, psutil.Process]]:
    """In a new view, which has read nothing yet. Gives the seconds until the charts are drawn."""
    with psutil.Popen(
        [*SIDELINE, "view", str(run), "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as view:
        try:
            address, started = view.stdout.readline().split()[-1], time.monotonic()
            page.goto(address)
            page.wait_for_selector(".main canvas")
            yield time.monotonic() - started, view
        finally:
            page.close()
            view.kill()


def _opening() -> tuple[str, bool]:
    times = []
    with _long_run() as (run, browser):
        for _ in range(3):
            with _opened(run, browser.new_page()) as (seconds, _):
                times.append(seconds)
    return f"{median(times):.2f} s ({min(times):.2f} to {max(times):.2f})", median(times) <= 2


def _watching() -> tuple[str, bool]:
    with _long_run() as (run, browser), _opened(run, page := browser.new_page()) as (_, view):
        Report(policy="default", env_steps=0, findings=[]).write(run)  # as a live run has
        view.cpu_percent()
        for at in range(ITERATIONS + 1, ITERATIONS + 1 + WATCHED_SECONDS):
            _write(run, range(at, at + 1))
            page.wait_for_timeout(1000)
        share = view.cpu_percent()
    return f"{share:.1f}% of a core", share <= 5


TARGETS = [
    Target(f"View: opening a run of {ITERATIONS:,} iterations", "2 s", _opening),
    Target("View: its process, while that run grows in an open page", "5% of a core", _watching),
]
