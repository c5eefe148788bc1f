"""The errors of a game's scripts. Godot prints them and runs on, so its output is the only sign of them."""

import re
from pathlib import Path

MOST_SHOWN = 3  # later ones mostly follow from the first
READ_BYTES = 1 << 20  # of the end, since a game that errs at every frame soon prints far more

_ERROR = re.compile(
    r"^(SCRIPT ERROR: .*|ERROR: .*(?:Failed to load script|No loader found .*\.cs\b|C# script).*)"
    r"(?:\n +[Aa]t: .*(res://.*:\d+))?",
    re.MULTILINE,
)
_NOT_LOADED = re.compile(r"^ERROR: |Parse Error|Compile Error")


def script_errors(output: Path | None) -> list[str]:
    """The distinct ones, each with its place. The editor shows its own, and has no `output`."""
    if not output or not output.is_file():
        return []
    with output.open("rb") as file:
        file.seek(max(output.stat().st_size - READ_BYTES, 0))
        text = file.read(READ_BYTES).decode(errors="replace")
    found = (f"{error.strip():.300} {place}".strip() for error, place in _ERROR.findall(text))
    return list(dict.fromkeys(found))


def failed_to_load(errors: list[str]) -> bool:
    return any(map(_NOT_LOADED.search, errors))


def describe(errors: list[str]) -> str:
    lines = ["Godot printed:", *(f"  {error}" for error in errors[:MOST_SHOWN])]
    if any("Could not find" in error for error in errors):
        lines.append("It knows a class_name only once the project has been opened in the editor.")
    return "\n".join(lines)
