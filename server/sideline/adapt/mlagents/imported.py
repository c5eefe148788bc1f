"""What an import ends in: a checkpoint, or a refusal."""

from dataclasses import dataclass, field
from pathlib import Path

from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.errors import SidelineError


@dataclass(frozen=True)
class Imported(Checkpoint):
    """Its `path` is the user's own file, for messages to name, and its files are only in memory."""

    files: dict[str, bytes] = field(default_factory=dict, repr=False)

    def read(self, name: str) -> bytes:
        return self.files[name]


class Unusable(SidelineError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"The ML-Agents model {path} cannot be used: {cause}.")


def in_brief(error: Exception) -> str:
    """A library's error, which may go on for pages."""
    return f"{type(error).__name__}: {error}".partition("\n")[0][:300]
