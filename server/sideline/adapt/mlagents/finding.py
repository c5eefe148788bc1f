"""The policy at a path that a user gave, whether Sideline or ML-Agents trained it.

Only an ML-Agents model needs torch, so that is imported late, or in a child process.
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from sideline.adapt.mlagents.imported import Imported, Unusable
from sideline.config.mlagents.results import find_models
from sideline_client.acting.checkpoints import Checkpoint, find_checkpoint, find_checkpoints
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces

RESULT, REFUSAL = "checkpoint", "refusal.txt"  # what the child leaves in its folder


def find_policy(source: Path, policy: str | None, game: Spaces | None, apart: bool = False) -> Checkpoint:
    """A sole policy will do for any name. With `apart`, this process stays free of torch."""
    if not (models := find_models(source)):
        return find_checkpoint(source, policy, any_sole=True)
    behavior = choose_behavior(source, models, policy if len(models) > 1 else None)
    if apart:
        return _import_apart(models[behavior], behavior, game)
    from sideline.adapt.mlagents.conversion import as_checkpoint

    return as_checkpoint(models[behavior], behavior, game)


def check_source(source: Path) -> None:
    """Raise what `find_policy` would, as far as that shows before any game has come."""
    if not (models := find_models(source)):
        find_checkpoints(source)
    elif len(models) == 1:  # of several, some may never be asked for
        from sideline.adapt.mlagents.reading import read_model

        read_model(*models.values())


def choose_behavior(source: Path, models: dict[str, Path], policy: str | None) -> str:
    if len(matching := [name for name in models if policy in (None, name)]) != 1:
        wanted = "Name one" if policy is None else f"It has no {policy!r}"
        raise SidelineError(
            f"{source} has these behaviors: {', '.join(map(repr, sorted(models)))}. {wanted}."
        )
    return matching[0]


def _import_apart(path: Path, behavior: str, game: Spaces | None) -> Imported:
    with tempfile.TemporaryDirectory() as scratch:
        folder, spaces = Path(scratch), game.to_json() if game else ""
        command = [sys.executable, "-P", "-m", "sideline.adapt.mlagents", str(path), behavior, scratch]
        if code := subprocess.run(command, input=spaces.encode(), check=False).returncode:
            raise Unusable(path, f"the process that read it ended with code {code}")
        if (folder / REFUSAL).exists():
            raise SidelineError((folder / REFUSAL).read_text(encoding="utf-8"))
        written = Checkpoint.open(folder / RESULT)
        files = {name: written.read(name) for name in written.sha256}
    return Imported(**vars(replace(written, path=path)), files=files)
