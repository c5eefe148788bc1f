"""Running a project folder, which needs the right Godot to be installed."""

import os
import re
import shutil
from pathlib import Path

from sideline_client.games.builds import find_program
from sideline_client.protocol.errors import SidelineError

PROJECT_FILE = "project.godot"
GODOT_4_CONFIG = 5


def project_command(folder: Path, headless: bool) -> list[str]:
    return [_find_godot(folder, headless), "--path", str(folder)]


def _find_godot(folder: Path, headless: bool) -> str:
    if chosen := os.environ.get("GODOT"):
        try:
            return shutil.which(chosen) or str(find_program(chosen))  # which knows `~`, and macOS's apps
        except SidelineError:
            raise SidelineError(f"The variable GODOT is {chosen!r}, but that is not a program.") from None
    try:
        version = re.search(rb"^config_version=(\d+)", (folder / PROJECT_FILE).read_bytes(), re.MULTILINE)
    except OSError as error:
        raise SidelineError(f"Cannot read {folder / PROJECT_FILE}: {error.strerror}.") from None
    if version and int(version[1]) >= GODOT_4_CONFIG:
        names = ["godot4", "godot"]
    else:  # Godot 3 is headless only as a program of its own
        names = ["godot3-server", "godot3", "godot"] if headless else ["godot3", "godot3-server", "godot"]
    if program := next(filter(None, map(shutil.which, names)), None):
        return program
    raise SidelineError(
        f"Running the project {folder} needs Godot, but none of {', '.join(names)} is on the PATH. "
        "Set the variable GODOT to its program, or export a build."
    )
