"""From a file and flags to a checked Config."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from sideline.config.checks import check_config
from sideline.config.documents import Document, merge, validate, without
from sideline.config.mlagents.translation import is_trainer_file, translate
from sideline.config.policy import MemoryKind
from sideline.config.reading import check_bounds, read_assignment, read_document
from sideline.config.recorded import as_trained, with_remembered_game
from sideline.config.resolving import algo_of, policy_document
from sideline.config.schema import Config
from sideline_client.games import game_name

log = logging.getLogger("sideline")


def load_config(
    source: Path | Mapping[str, Any] | None = None,
    *,
    flags: Mapping[str, Any] | None = None,
    policy_flags: Mapping[str, Any] | None = None,
    assignments: Sequence[str] = (),
    document: Document | None = None,
) -> Config:
    """Later layers win: the source, then `flags`, `policy_flags` for every policy, and KEY=VALUE pairs.

    A caller that has read the source already gives it as `document`.
    """
    if document is None:
        document = read_document(source) if isinstance(source, Path) else dict(source or {})
    label = str(source) if isinstance(source, Path) else "Settings"
    check_bounds(document, "The config")
    if is_trainer_file(document, label):
        document, warnings = translate(document, label)
        for warning in warnings:
            log.warning("%s", warning)
    validate(Config, document, label)  # by itself first, so that a mistake in the file is blamed on the file
    for_all = _spell_out(policy_flags or {})
    document = merge(_spell_out(document), flags or {}, {"defaults": for_all})
    policies = (document.get("policies") or {}).items()
    document["policies"] = {name: without(own or {}, for_all) for name, own in policies}
    assigned = [_spell_out(read_assignment(text)) for text in assignments]
    config = validate(Config, merge(document, *assigned), "Settings")
    if "run_dir" not in config.model_fields_set:
        name = source.stem if isinstance(source, Path) else game_name(config.game)
        algos = {algo_of(config, policy) for policy in config.policies}
        algo = algos.pop() if len(algos) == 1 else algo_of(config, None)
        config = config.model_copy(
            update={"run_dir": Path("runs", re.sub(r"[^\w.-]+", "-", f"{name}-{algo}"))}
        )
    check_config(config, label)
    _warn_of_overridden(config, merge({}, *assigned).get("defaults") or {})
    if config.repeatable:
        config = config.model_copy(update={"device": "cpu"})  # which `auto` might not choose
    return as_trained(config) if config.frozen else with_remembered_game(config)


def _warn_of_overridden(config: Config, defaults: Mapping[str, Any]) -> None:
    """A trainer file gives each of its behaviors every key, whether or not it was written."""
    documents = [policy_document(config, name) for name in config.policies]
    for key, value in defaults.items():
        if documents and all(merge(own, {key: value}) != own for own in documents):
            log.warning("Each policy overrides --set defaults.%s. Set policies.NAME.%s instead.", key, key)


def _spell_out(document: Mapping[str, Any]) -> Document:
    """`memory: lstm` is short for `memory: {kind: lstm}`, and must merge like it."""
    return {
        key: _spell_out(value)
        if isinstance(value, Mapping)
        else {"kind": value}
        if key == "memory" and value in get_args(MemoryKind)
        else value
        for key, value in document.items()
    }
