"""What a run's folder says about each policy: its findings and its sensors."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from sideline.runs.files import write_whole
from sideline_client.acting.checkpoints import file_name

FOLDER = "findings"


class _Record(BaseModel):
    """A later release may add keys, which are ignored."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Finding(_Record):
    code: str
    level: Literal["warning", "note"]
    policy: str
    message: str
    """Plain text, which holds the game's own names. It gives the evidence, and then what to change."""

    def __str__(self) -> str:
        return f"{self.level.title()} ({self.code}): {self.message}"


class Sensor(_Record):
    """One leaf of the observation space."""

    name: str
    kind: Literal["numbers", "choices", "camera", "entities"]
    shape: list[int]
    low: list[float]
    high: list[float]
    """For each number, or each feature of the entities. A camera has one for all of its pixels."""
    reliance: float | None = None
    """From 0 to 1: how much the policy's actions change without it, beside how much they do without any."""
    picture: bytes | None = None
    """A camera's latest, as a PNG."""


class Report(_Record):
    policy: str
    env_steps: int
    score: float | None = None
    """The highest of the last few."""
    findings: list[Finding]
    sensors: list[Sensor] = []

    @property
    def file(self) -> str:
        """Its path in the run's folder."""
        return f"{FOLDER}/{file_name(self.policy)}.json"

    def write(self, run: Path) -> None:
        (run / FOLDER).mkdir(exist_ok=True)
        write_whole(run / self.file, self.model_dump_json().encode())
