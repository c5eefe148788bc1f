"""What a run notes of its config, so that it can be evaluated and served later with no more than its path."""

import dataclasses
import json
import logging
from pathlib import Path

from sideline.config.documents import validate
from sideline.config.mlagents.results import find_models
from sideline.config.schema import Config, Rule
from sideline_client.acting.checkpoints import checkpoint_sources
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

FILE = "games.json"
NAMES_A_GAME = ("env", "env_fn", "game", "engine")
SERVED = ("mapping", "parameters", "engine")


def recorded(source: Path) -> Config:
    """Of the run that `source` is, or that it is a policy's folder or a checkpoint in."""
    runs = [
        source,
        *(folder.parent for folder in source.absolute().parents[:2] if folder.name == "checkpoints"),
    ]
    try:
        path = next((run / FILE for run in runs if (run / FILE).exists()), None)
    except OSError as error:
        raise SidelineError(f"Cannot read {source}: {error.strerror}.") from None
    if not path:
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


def with_remembered_game(config: Config) -> Config:
    """A run that resumes on the same Python game keeps the arguments and wrappers that are not given anew."""
    game = config.game
    if not (config.restore and (game.env or game.env_fn)):
        return config
    try:
        before = recorded(config.run_dir).game
    except SidelineError:  # the run folder will move that file aside
        return config
    if (before.env, before.env_fn) != (game.env, game.env_fn):
        return config
    kept = {
        key: given
        for key in ("env_arg", "wrapper")
        if (given := getattr(before, key)) and getattr(game, key) is None
    }
    for key, given in kept.items():
        log.info(
            "The run remembers --%s %s. To drop that, add --set game.%s=[]",
            key.replace("_", "-"),
            ", ".join(given),
            key,
        )
    return config.model_copy(update={"game": dataclasses.replace(game, **kept)})


def as_trained(config: Config) -> Config:
    """A frozen server's config, with the run's own settings wherever it has none."""
    run = recorded(config.run_dir)
    # The last rule stands for the policies that the run's config named.
    run = run.model_copy(update={"mapping": (*run.mapping, Rule(policy=None))})
    update = {key: getattr(run, key) for key in SERVED if key not in config.model_fields_set}
    update["parameters"] = run.parameters | config.parameters
    borrowed = {}
    for name, own in run.policies.items():
        if checkpoint_sources(source := Path(own["checkpoint"])) or find_models(source):
            borrowed[name] = own
        elif name not in config.policies:  # a run is often deployed without its opponents
            log.warning("Policy %r is left out, since %s has no checkpoint.", name, own["checkpoint"])
    return config.model_copy(update=update | {"policies": borrowed | config.policies})
