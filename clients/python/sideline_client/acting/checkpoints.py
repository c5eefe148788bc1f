"""Finding and reading checkpoints. docs/runs.md describes the format."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import re
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces

FORMAT = 1
RECORD, ACTOR, STATE = "checkpoint.json", "actor.onnx", "state.safetensors"
EVALUATION = "evaluation.json"
_FOLDER = re.compile(r"(\d+)-(\d+)")  # the iteration, and the step
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


class DamagedCheckpoint(SidelineError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"The checkpoint {path} is damaged: {cause}.")


@dataclass(frozen=True)
class Checkpoint:
    """One policy at one iteration. The fields after `path` are the keys of its checkpoint.json."""

    path: Path
    policy: str
    iteration: int
    env_steps: int
    seconds: float
    version: int
    episode_return_mean: float | None
    returns: list[float]
    settings: dict[str, Any]
    spaces: Spaces
    logged_state_size: int
    sha256: dict[str, str]
    lessons: dict[str, int] = field(default_factory=dict)
    self_play: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def open(path: Path) -> Checkpoint:
        try:
            record = json.loads((path / RECORD).read_bytes())
            if (found := record.pop("format")) > FORMAT:
                raise SidelineError(
                    f"The checkpoint {path} has format {found}, but this Sideline reads up to format "
                    f"{FORMAT}. Upgrade Sideline."
                )
            record["spaces"] = Spaces.from_json(json.dumps(record["spaces"]))
            # A later release may add a key without a new format, and so without breaking older clients.
            return Checkpoint(path, **{key: record[key] for key in KEYS if key in record})
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise DamagedCheckpoint(path, f"{RECORD} cannot be read ({error})") from None

    @property
    def has_full_score(self) -> bool:
        return len(self.returns) >= self.settings["return_window"]

    @cached_property
    def evaluation(self) -> float | None:
        """Its mean return in greedy play, if `eval_freq` has had that measured."""
        try:
            return float(json.loads((self.path / EVALUATION).read_bytes())["episode_return_mean"])
        except (OSError, ValueError, KeyError, TypeError):
            return None

    @property
    def merit(self) -> tuple[int, float, bool, float]:
        """The best has the highest. Neither an easier lesson nor a few lucky episodes can make it so."""
        greedy, score = (
            -math.inf if each is None else each for each in (self.evaluation, self.episode_return_mean)
        )
        return sum(self.lessons.values()), greedy, self.has_full_score, score

    def read(self, name: str) -> bytes:
        """The bytes of one of its files, exactly as they were saved."""
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise DamagedCheckpoint(self.path, f"{name} cannot be read ({error.strerror})") from None
        if hashlib.sha256(data).hexdigest() != self.sha256.get(name):
            raise DamagedCheckpoint(self.path, f"{name} is cut off or was changed")
        return data


KEYS = tuple(each.name for each in fields(Checkpoint)[1:])


def file_name(text: str, allowed: str = "A-Za-z0-9_-") -> str:
    """A name that any file system takes. It is the text itself if that is plain, and never another's."""
    plain = re.sub(f"[^{allowed}]", "_", text)[:64]
    if plain == text != "" and not _RESERVED_ON_WINDOWS.fullmatch(text):
        return text
    return f"{plain}~{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def policy_folder(run: Path, policy: str) -> Path:
    return run / "checkpoints" / file_name(policy)


def policy_folders(run: Path) -> list[Path]:
    """The folders of the run's policies that have a checkpoint. A copy under another name is not one."""
    folders = sorted(folder for folder in run.glob("checkpoints/*") if checkpoint_paths(folder))
    return [folder for folder in folders if not _is_a_copy(folder)]


def _is_a_copy(folder: Path) -> bool:
    for path in checkpoint_paths(folder):
        with contextlib.suppress(SidelineError):  # whoever needs that checkpoint will hear of its fault
            return file_name(Checkpoint.open(path).policy) != folder.name
    return False


def checkpoint_paths(folder: Path) -> list[Path]:
    """A policy's checkpoints, newest first."""
    matches = ((_FOLDER.fullmatch(path.name), path) for path in folder.glob("*"))
    numbered = [(int(match[1]), int(match[2]), path) for match, path in matches if match]
    return [path for *_, path in sorted(numbered, reverse=True)]


def checkpoint_sources(source: Path) -> list[Path]:
    """For each policy under `source`, its folder or its one checkpoint. Either may be copied out of a run."""
    if folders := policy_folders(source):  # first, since a run may hold an export that is named like an actor
        return folders
    is_one = any((source / name).exists() for name in (RECORD, ACTOR)) or checkpoint_paths(source)
    return [source] if is_one else []


def find_checkpoints(source: Path, best: bool = False) -> list[Checkpoint]:
    """For each policy under `source`, its newest checkpoint, or the one with the `best` mean return."""
    if not (sources := checkpoint_sources(source)):
        raise SidelineError(f"{source} is neither a checkpoint nor a run folder that has one.")
    return [_choose(checkpoint_paths(path) or [path], best) for path in sources]


def find_checkpoint(
    source: Path, policy: str | None = None, any_sole: bool = False, best: bool = False
) -> Checkpoint:
    """One of `find_checkpoints`.

    The policy need not be named if there is only one. With `any_sole`, that one will do for any name.
    """
    found = find_checkpoints(source, best)
    matching = [checkpoint for checkpoint in found if policy in (None, checkpoint.policy)]
    if any_sole and len(found) == 1:
        return found[0]
    if len(matching) != 1:
        names = ", ".join(repr(checkpoint.policy) for checkpoint in found)
        wanted = "Name one" if policy is None else f"It has no {policy!r}"
        raise SidelineError(f"{source} has these policies: {names}. {wanted}.")
    return matching[0]


def _choose(paths: list[Path], best: bool) -> Checkpoint:
    return max(map(Checkpoint.open, paths if best else paths[:1]), key=lambda checkpoint: checkpoint.merit)
