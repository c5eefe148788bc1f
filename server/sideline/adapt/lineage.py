"""Which policy a new one starts from, and the settings that it takes over. It needs no torch."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sideline.adapt.mlagents.finding import find_policy
from sideline.config.documents import Document, merge, validate
from sideline.config.mlagents.results import left_to_resume, lessons_reached
from sideline.config.policy import PolicySettings
from sideline.config.resolving import policy_document, policy_settings
from sideline.config.schema import Config
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.spaces import Spaces


def settings_and_donor(
    config: Config, policy: str | None, resumed: Checkpoint | None, game: Spaces | None = None
) -> tuple[PolicySettings, Checkpoint | None]:
    """A policy's settings, and the checkpoint that it is to start from, unless it resumes.

    What the config leaves unsaid of the model is as in the donor. A policy that started so finds the same in
    its own checkpoints, and so resumes without the donor.
    """
    settings, donor = policy_settings(config, policy), None
    is_new = not (resumed or settings.checkpoint)
    if is_new and (left := left_to_resume(config, policy)):
        donor = replace(find_policy(left, policy, game), lessons=lessons_reached(config.run_dir))
        model = _model_of(donor.settings)
        model["init_path"] = str(left)
    elif is_new and settings.init_path:
        donor = find_policy(settings.init_path, policy, game)
        model = _model_of(donor.settings)
    elif resumed and resumed.settings.get("init_path"):
        model = _model_of(resumed.settings) | {"init_path": resumed.settings["init_path"]}
    else:
        return settings, None
    written, usual = _without_blanks(policy_document(config, policy)), settings.model_dump(mode="json")
    if donor and "epsilon" in usual:  # to play at random again would hide the skill
        model["epsilon"] = model.get("epsilon", usual["epsilon"])["end"]
    if "kind" in written.get("memory", {}) and settings.memory.kind != model["memory"]["kind"]:
        del model["memory"]
    document = merge(_differing(model, usual), written)
    return validate(type(settings), document, f"Policy {policy!r}" if policy else "defaults"), donor


def _model_of(settings: Mapping[str, Any]) -> Document:
    return {key: settings[key] for key in ("network", "memory", "dueling", "epsilon") if key in settings}


def _differing(model: Mapping[str, Any], usual: Mapping[str, Any]) -> Document:
    """Only what is needed, since a key that is set to no effect is warned of."""
    return {
        key: _differing(value, usual[key]) if key in ("network", "memory") else value
        for key, value in model.items()
        if key in usual and value != usual[key]
    }


def _without_blanks(document: Mapping[str, Any]) -> Document:
    return {
        key: _without_blanks(value) if isinstance(value, Mapping) else value
        for key, value in document.items()
        if value is not None
    }
