"""What a run notes of its config, so that it can be evaluated and served later with no more than its path."""

import json
import logging
from pathlib import Path

from sideline.config.documents import validate
from sideline.config.schema import Config, Rule
from sideline_client.errors import SidelineError
from sideline_client.games.options import GameOptions

log = logging.getLogger("sideline")

FILE = "games.json"
_SERVED = ("mapping", "parameters", "engine")


def record(config: Config) -> None:
    document = config.model_dump(mode="json", include={"game", *_SERVED}, exclude_defaults=True)
    # Policies that come from other runs have no checkpoint in this one.
    borrowed = {
        name: policy["checkpoint"] for name, policy in config.policies.items() if policy.get("checkpoint")
    }
    document["policies"] = {
        name: {"frozen": True, "checkpoint": str(path)} for name, path in borrowed.items()
    }
    scratch = config.run_dir / f".{FILE}.partial"
    try:
        if config.game == GameOptions():  # `serve` names no game, and that is no reason to forget it
            document |= recorded(config.run_dir).model_dump(
                mode="json", include={"game"}, exclude_defaults=True
            )
        scratch.write_text(json.dumps(document, indent=1), encoding="utf-8")
        scratch.replace(config.run_dir / FILE)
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
        return validate(Config, json.loads(path.read_bytes()), str(path))
    except (OSError, ValueError) as error:
        raise SidelineError(f"Cannot read {path}: {error}. Mend or remove it.") from None


def as_trained(config: Config) -> Config:
    """A frozen server's config, with the run's own settings wherever it has none."""
    run = recorded(config.run_dir)
    # The last rule stands for the policies that the run's config named.
    run = run.model_copy(update={"mapping": (*run.mapping, Rule(policy=None))})
    update = {key: getattr(run, key) for key in _SERVED if key not in config.model_fields_set}
    return config.model_copy(update=update | {"policies": run.policies | config.policies})
