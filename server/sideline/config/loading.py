"""From a file and flags to a checked Config."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from sideline.config.documents import Document, merge, validate
from sideline.config.mlagents import is_trainer_file, translate
from sideline.config.schema import Config
from sideline_client.errors import SidelineError
from sideline_client.games import game_name

log = logging.getLogger("sideline")


def load_config(
    source: Path | Mapping[str, Any] | None = None,
    *,
    flags: Mapping[str, Any] | None = None,
    policy_flags: Mapping[str, Any] | None = None,
    assignments: Sequence[str] = (),
) -> Config:
    """Later layers win: the source, then `flags`, `policy_flags` for every policy, and KEY=VALUE pairs."""
    document = read_document(source) if isinstance(source, Path) else dict(source or {})
    label = str(source) if isinstance(source, Path) else "Settings"
    if is_trainer_file(document):
        document, warnings = translate(document, label)
        for warning in warnings:
            log.warning("%s", warning)
    written = validate(Config, document, label)
    policies = {
        "defaults": _override(written.defaults, policy_flags or {}),
        "policies": {
            name: _override(policy, policy_flags or {}) for name, policy in written.policies.items()
        },
    }
    layers = [flags or {}, *map(_parse_assignment, assignments)]
    config = validate(Config, merge(document | policies, *layers), "Settings")
    if "run_dir" in config.model_fields_set:
        return config
    name = source.stem if isinstance(source, Path) else game_name(config.game)
    algo = str(config.defaults.get("algo", "ppo")).lower()
    return config.model_copy(update={"run_dir": Path("runs", re.sub(r"[^\w.-]+", "-", f"{name}-{algo}"))})


def read_document(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            document = yaml.safe_load(file)
    except OSError as error:
        raise SidelineError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise SidelineError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, dict | None):
        raise SidelineError(f"{path} should hold keys with values, such as `port: 9900`.")
    return document or {}


def policy_document(config: Config, policy: str | None) -> Document:
    """One policy's settings as written, over the defaults."""
    return _override(config.defaults, config.policies.get(policy, {}) if policy else {})


def _override(base: Mapping[str, Any], layer: Mapping[str, Any]) -> Document:
    # `memory: lstm` is short for `memory: {kind: lstm}`, and must merge like it.
    def spelled_out(policy: Mapping[str, Any]) -> Mapping[str, Any]:
        return (
            {**policy, "memory": {"kind": policy["memory"]}}
            if isinstance(policy.get("memory"), str)
            else policy
        )

    return merge(spelled_out(base), spelled_out(layer))


def _parse_assignment(text: str) -> Document:
    key, equals, written = text.partition("=")
    if not equals or not key:
        raise SidelineError(f"--set takes KEY=VALUE, such as defaults.gamma=0.9. Got {text!r}.")
    try:
        value = yaml.safe_load(written)
    except yaml.YAMLError as error:
        raise SidelineError(f"The value in --set {text!r} is not valid YAML: {error}") from None
    for part in reversed(key.split(".")):
        value = {part: value}
    return value
