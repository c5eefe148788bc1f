"""A stand-in for a Unity player: the game's end of ML-Agents' protocol, and a few games to play over it."""

import json
import shlex
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[4]


def build(folder: Path, scene: str, *arguments: str) -> Path:
    """An executable that a trainer can launch as it would a Unity build. See __main__.py for the scenes."""
    program = folder / f"{scene}.x86_64"
    command = shlex.join([sys.executable, "-m", "tests.games.unity.standin", scene, *arguments])
    variables = f"PYTHONPATH={shlex.quote(str(ROOT))} OPENBLAS_NUM_THREADS=1"
    program.write_text(f'#!/bin/sh\n{variables} exec {command} "$@"\n', encoding="utf-8")
    program.chmod(0o755)
    return program


def read_log(path: Path) -> list[dict[str, Any]]:
    """The whole lines so far of a player's log."""
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]
