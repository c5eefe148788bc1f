"""Configs for Unity's example games and for Atari. They hold no spaces, which differ between releases."""

from pathlib import Path

from sideline_client.protocol.errors import SidelineError

PRESETS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def find_preset(name: str) -> Path:
    """The preset's file. Letter case does not matter."""
    for preset, path in PRESETS.items():
        if preset.lower() == name.lower():
            return path
    raise SidelineError(f"There is no preset {name!r}. The presets are: {', '.join(PRESETS)}.")
