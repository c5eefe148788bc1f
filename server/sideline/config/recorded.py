"""What a run notes of its config, so that it can be evaluated and served later with no more than its path."""

import json
import logging
import os
from pathlib import Path

from sideline.config.changes import changes
from sideline.config.documents import validate
from sideline.config.schema import Config, Rule
from sideline.files import write_whole
from sideline_client.checkpoints import checkpoint_sources
from sideline_client.errors import SidelineError

log = logging.getLogger("sideline")

FILE = "games.json"
NAMES_A_GAME = ("env", "env_fn", "game", "engine")
_SERVED = ("mapping", "parameters", "engine")


def record(config: Config, run: Path) -> None:
    document = config.model_dump(mode="json", include={"game", *_SERVED}, exclude_defaults=True)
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


def recorded(source: Path) -> Config:
    """Of the run that `source` is, or that it is a policy's folder or a checkpoint in."""
    runs = [
        source,
        *(folder.parent for folder in source.absolute().parents[:2] if folder.name == "checkpoints"),
    ]
    if not (path := next((run / FILE for run in runs if (run / FILE).exists()), None)):
        return Config.model_validate({})
    try:
        config = validate(Config, json.loads(path.read_bytes()), str(path))
    except (OSError, ValueError) as error:
        raise SidelineError(f"Cannot read {path}: {error}. Mend or remove it.") from None
    policies = {
        name: own | {"checkpoint": str((path.parent / borrowed).resolve())}
        for name, own in config.policies.items()
        if (borrowed := config.checkpoint_of(name))
    }
    return config.model_copy(update={"policies": policies})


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
    keys = {*_SERVED, *run.model_fields_set & {"seed"}}
    keys |= {"game"} if _names_a_game(run) and _names_a_game(config) else set()
    before, now = (each.model_dump(mode="json", include=keys) for each in (run, config))
    for document in (before, now):
        document["parameters"] = dict.fromkeys(run.parameters | config.parameters) | document["parameters"]
    return list(changes(before, now).values())


def as_trained(config: Config) -> Config:
    """A frozen server's config, with the run's own settings wherever it has none."""
    run = recorded(config.run_dir)
    # The last rule stands for the policies that the run's config named.
    run = run.model_copy(update={"mapping": (*run.mapping, Rule(policy=None))})
    update = {key: getattr(run, key) for key in _SERVED if key not in config.model_fields_set}
    update["parameters"] = run.parameters | config.parameters
    borrowed = {}
    for name, own in run.policies.items():
        if checkpoint_sources(Path(own["checkpoint"])):
            borrowed[name] = own
        elif name not in config.policies:  # a run is often deployed without its opponents
            log.warning("Policy %r is left out, since %s has no checkpoint.", name, own["checkpoint"])
    return config.model_copy(update=update | {"policies": borrowed | config.policies})


def _names_a_game(config: Config) -> bool:
    return any(getattr(config.game, key) for key in NAMES_A_GAME)


def _seen_from(run: Path, path: Path) -> str:
    """It holds in any working folder, and wherever the two are moved together."""
    try:
        return Path(os.path.relpath(path.resolve(), run.resolve())).as_posix()
    except ValueError:  # on another of Windows' drives
        return path.resolve().as_posix()
