"""A built game as a process: finding its program, starting it, ending it and reading its last words."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from sideline_client.paths import at_home
from sideline_client.protocol.errors import SidelineError

LAST_LINES = 15
_SUFFIXES = {"win32": [".exe"], "darwin": [".app"]}
_LINUX_SUFFIXES = [".x86_64", ".x86"]
_ALL_SUFFIXES = {".exe", ".app", *_LINUX_SUFFIXES}
_COMPANIONS = re.compile(r"^UnityCrashHandler|\.console\.exe$")  # what the engines put beside a Windows build


def find_program(game: str, platform: str = sys.platform) -> Path:
    """The program that a path means: itself, or the one build in that folder.

    The suffix may be left out, or be another system's, so that one config serves every system.
    """
    path, suffixes = expand(game), _SUFFIXES.get(platform, _LINUX_SUFFIXES)
    try:
        program = _named(path, suffixes) or _only_one_in(path, suffixes)
    except OSError as error:
        raise SidelineError(f"Cannot look for the game {path}: {error.strerror}.") from None
    if program is None:
        raise SidelineError(f"There is no game at {path}, with or without {' or '.join(suffixes)}.")
    if not os.access(program, os.X_OK):
        raise SidelineError(f"The game {program} is not executable. Allow it with chmod +x.")
    return program


def expand(path: str) -> Path:
    return at_home(path).absolute()


def _named(path: Path, suffixes: Sequence[str]) -> Path | None:
    stem = path.with_suffix("") if path.suffix in _ALL_SUFFIXES else path
    ours = [Path(f"{stem}{suffix}") for suffix in suffixes]
    # Another system's build is the last resort, since WSL runs those of Windows.
    candidates = [path, *ours] if path in (stem, *ours) else [*ours, path]
    return next(filter(None, map(_program, candidates)), None)


def _only_one_in(folder: Path, suffixes: Sequence[str]) -> Path | None:
    if (folder / "ProjectSettings").is_dir():
        raise SidelineError(
            f"{folder} is a Unity project. Name a build of it, or use the editor: --engine unity."
        )
    if (folder / "project.godot").is_file():
        raise SidelineError(
            f"{folder} is a Godot project without Sideline's addon. Copy that into it, as addons/sideline, "
            "or for godot_rl_agents add --engine godot."
        )
    found = sorted(each for suffix in suffixes for each in folder.glob(f"[!.]*{suffix}"))
    builds = [each for each in found if not _COMPANIONS.search(each.name)]
    if len(builds) > 1:
        names = ", ".join(each.name for each in builds)
        raise SidelineError(f"The folder {folder} has several games. Name one of them: {names}.")
    return _program(builds[0]) if builds else None


def _program(path: Path) -> Path | None:
    """The file itself, or the program in a macOS bundle, which may have other files beside it."""
    inside = sorted(path.glob("Contents/MacOS/[!.]*"), key=lambda each: (each.name != path.stem, each))
    return next(filter(Path.is_file, [path, *inside]), None)


def split_arguments(text: str) -> list[str]:
    """Split at spaces outside quotes. A backslash is an ordinary character, as in a Windows path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError as error:
        raise SidelineError(f"Cannot read --game-args {text!r}: {error}.") from None


def end_process(process: "subprocess.Popen[bytes]", patience: float) -> None:
    """Give it so many seconds to quit, then kill it and whatever it has started."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(patience)
    if sys.platform == "win32":
        process.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def fate_of(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"


class Build:
    """A running build. The engine may write `log_file`, and what the process prints goes beside it."""

    def __init__(self, command: Sequence[str], log_file: Path) -> None:
        self.output = log_file.with_suffix(".out")
        self._logs = [log_file, self.output]
        try:
            log_file.parent.mkdir(parents=True, exist_ok=True)
            log_file.unlink(missing_ok=True)  # or an earlier run's would pass for this build's last words
            with self.output.open("wb") as console:
                # In a group of its own, Ctrl-C does not reach it and look like a crash.
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=console,
                    stderr=console,
                    start_new_session=True,
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
        except OSError as error:
            raise SidelineError(f"Cannot launch {command[0]}: {error}") from None

    def is_running(self) -> bool:
        return self._process.poll() is None

    def end(self, patience: float) -> None:
        end_process(self._process, patience)

    @property
    def succeeded(self) -> bool:
        return self._process.poll() == 0

    @property
    def fate(self) -> str:
        return fate_of(self._process.returncode)

    def last_lines(self) -> str:
        parts = []
        for path in filter(Path.exists, self._logs):
            with path.open(encoding="utf-8", errors="replace") as file:
                if lines := deque(filter(str.strip, file), LAST_LINES):
                    parts += [f"The end of {path}:", *(f"  {line.rstrip()}" for line in lines)]
        return "\n".join(parts) or "It logged nothing."
