"""The errors of a game's scripts. Godot prints them and runs on, so its output is the only sign of them."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sideline_client.games.godot.port import C, GodotPort
from sideline_client.games.options import GameOptions
from sideline_client.games.session import Session
from sideline_client.protocol.errors import RunFinished, SidelineError

log = logging.getLogger("sideline")

MOST_SHOWN = 3  # later ones mostly follow from the first
READ_BYTES = 1 << 20  # of the end, since a game that errs at every frame soon prints far more
GRACE_SECONDS = 10.0  # to connect after a script has failed to load, since the agents may not need it

_ERROR = re.compile(
    r"^(SCRIPT ERROR: .*|ERROR: Sideline: (?!/root/).*"
    r"|ERROR: .*(?:Failed to load script|No loader found .*\.cs\b|C# script).*)"
    r"(?:\n +[Aa]t: .*(res://.*:\d+))?",
    re.MULTILINE,
)
_NOT_LOADED = re.compile(r"^ERROR: |Parse Error|Compile Error")
_MISTAKE = re.compile(r"^ERROR: Sideline: (/root/.*)", re.MULTILINE)  # as the addon names a node


def accept_unless_broken(port: GodotPort[C], session: Session, options: GameOptions) -> C:
    grace = GRACE_SECONDS if options.timeout_wait is None else math.inf

    def accept(timeout: float) -> C | None:
        nonlocal grace
        if not (connection := port.accept(timeout)) and any(map(_NOT_LOADED.search, _errors(session.output))):
            grace -= timeout
            if grace < 0:
                raise SidelineError(
                    "A script failed to load, and the game has not connected. If it only needs longer, "
                    "set --timeout-wait."
                )
        return connection

    return session.wait(accept)


@contextmanager
def errors_shown(session: Session) -> Iterator[None]:
    """Adds them to whatever else goes wrong."""
    try:
        yield
    except RunFinished:
        raise
    except SidelineError as error:
        if errors := _errors(session.output):
            raise SidelineError(f"{error}\n{_describe(errors)}") from None
        raise


def warn_of_errors(session: Session) -> bool:
    """Says whether there were any."""
    if errors := _errors(session.output):
        log.warning("%s plays, but its scripts have errors. %s", session.name, _describe(errors))
    return bool(errors)


def raise_mistakes(output: Path | None) -> None:
    """The first of those that the addon has found."""
    if mistake := _MISTAKE.search(_tail(output)):
        raise SidelineError(mistake[1].strip())


def _tail(output: Path | None) -> str:
    """The editor shows its own errors, and has no `output`."""
    if not output or not output.is_file():
        return ""
    with output.open("rb") as file:
        file.seek(max(output.stat().st_size - READ_BYTES, 0))
        return file.read(READ_BYTES).decode(errors="replace")


def _errors(output: Path | None) -> list[str]:
    """The distinct ones, each with its place."""
    found = (f"{error.strip():.300} {place}".strip() for error, place in _ERROR.findall(_tail(output)))
    return list(dict.fromkeys(found))


def _describe(errors: list[str]) -> str:
    lines = ["Godot printed:", *(f"  {error}" for error in errors[:MOST_SHOWN])]
    if any("Could not find" in error for error in errors):
        lines.append("It knows a class_name only once the project has been opened in the editor.")
    return "\n".join(lines)
