"""A built game as a process: finding its program, starting it, ending it and reading its last words."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from sideline_client.errors import SidelineError

LAST_LINES = 15
_SUFFIXES = {"win32": [".exe"], "darwin": [".app"]}
_LINUX_SUFFIXES = [".x86_64", ".x86"]


def find_program(game: str, platform: str = sys.platform) -> Path:
    """The program that a path means. The suffix may be left out, so that one config serves every system."""
    path = Path(game).expanduser().absolute()
    suffixes = _SUFFIXES.get(platform, _LINUX_SUFFIXES)
    for candidate in (path, *(Path(f"{path}{suffix}") for suffix in suffixes)):
        inside = sorted(candidate.glob("Contents/MacOS/[!.]*")) if candidate.suffix == ".app" else []
        for program in inside or [candidate]:
            if program.is_file():
                if not os.access(program, os.X_OK):
                    raise SidelineError(f"The game {program} is not executable. Allow it with chmod +x.")
                return program
    raise SidelineError(f"There is no game at {path}, with or without {' or '.join(suffixes)}.")


def split_arguments(text: str) -> list[str]:
    """Split at spaces outside quotes. A backslash is an ordinary character, as in a Windows path."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ""
    try:
        return list(lexer)
    except ValueError as error:
        raise SidelineError(f"Cannot read --game-args {text!r}: {error}.") from None


class Build:
    """A running build. The engine may write `log_file`, and what the process prints goes beside it."""

    def __init__(self, command: Sequence[str], log_file: Path) -> None:
        self.output = log_file.with_suffix(".out")
        self._logs = [log_file, self.output]
        try:
            log_file.parent.mkdir(parents=True, exist_ok=True)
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
        """Give it so many seconds to quit, then kill it and whatever it has started."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        if sys.platform == "win32":
            self._process.kill()
        else:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    @property
    def succeeded(self) -> bool:
        return self._process.poll() == 0

    @property
    def fate(self) -> str:
        code = self._process.returncode
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    def last_lines(self) -> str:
        parts = []
        for path in filter(Path.exists, self._logs):
            with path.open(encoding="utf-8", errors="replace") as file:
                if lines := deque(filter(str.strip, file), LAST_LINES):
                    parts += [f"The end of {path}:", *(f"  {line.rstrip()}" for line in lines)]
        return "\n".join(parts) or "It logged nothing."
