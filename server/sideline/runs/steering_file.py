"""steering.json: what was changed while the run trained, oldest first."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

FILE = "steering.json"


class Change(BaseModel):
    parameter: str | None = None
    policy: str | None = None
    """One of the two is set: a game's parameter, or the policy whose learning rate it is."""
    value: float | None
    """None goes back to the config's."""
    configured: Any
    """What the config said. Once it says something else, that is the later decision, and counts."""
    env_steps: dict[str, int]
    """Where each policy stood."""


CHANGES = TypeAdapter(list[Change])


def read_changes(run: Path) -> list[Change] | None:
    """None if the run has no such file of ours."""
    try:
        return CHANGES.validate_json((run / FILE).read_bytes())
    except (OSError, ValidationError):
        return None


def is_steering(path: Path) -> bool:
    return read_changes(path.parent) is not None
