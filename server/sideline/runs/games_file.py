"""Writing games.json, which config/recorded.py reads, and saying what has changed since."""

import json
import logging
import os
from pathlib import Path

from sideline.config.changes import changes
from sideline.config.recorded import FILE, NAMES_A_GAME, SERVED, recorded
from sideline.config.schema import Config
from sideline.runs.files import write_whole
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")


def record(config: Config, run: Path) -> None:
    document = config.model_dump(mode="json", include={"game", *SERVED}, exclude_defaults=True)
    document["seed"] = config.seed
    # Policies that come from other runs have no checkpoint in this one.
    document["policies"] = {
        name: {"frozen": True, "checkpoint": _seen_from(run, source)}
        for name in config.policies
        if (source := config.checkpoint_of(name))
    }
    try:
        # `serve` names no game, and that is no reason to forget it.
        if not _names_a_game(config):
            document |= recorded(run).model_dump(mode="json", include={"game"}, exclude_defaults=True)
        write_whole(run / FILE, json.dumps(document, indent=1).encode())
    except (OSError, SidelineError) as error:
        log.warning("%s could not be written, and training goes on: %s", FILE, error)


def is_record(path: Path) -> bool:
    try:
        recorded(path.parent)
    except SidelineError:
        return False
    return True


def changes_since_recorded(config: Config) -> list[str]:
    """In words. A policy's own settings are in its checkpoints instead."""
    if not (config.run_dir / FILE).exists():
        return []
    run = recorded(config.run_dir)
    keys = {*SERVED, *run.model_fields_set & {"seed"}}
    keys |= {"game"} if _names_a_game(run) and _names_a_game(config) else set()
    before, now = (each.model_dump(mode="json", include=keys) for each in (run, config))
    for document in (before, now):
        document["parameters"] = dict.fromkeys(run.parameters | config.parameters) | document["parameters"]
    return list(changes(before, now).values())


def _names_a_game(config: Config) -> bool:
    return any(getattr(config.game, key) for key in NAMES_A_GAME)


def _seen_from(run: Path, path: Path) -> str:
    """It holds in any working folder, and wherever the two are moved together."""
    try:
        return Path(os.path.relpath(path.resolve(), run.resolve())).as_posix()
    except ValueError:  # on another of Windows' drives
        return path.resolve().as_posix()
