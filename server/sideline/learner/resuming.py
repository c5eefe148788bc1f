"""Putting a checkpoint back into an algorithm, or saying which change stands in the way."""

import contextlib
import logging
from pathlib import Path

import safetensors.torch

from sideline.adapt.advice import how_to_inherit
from sideline.adapt.critics import shapes
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.assembly import ADDITIONS
from sideline.config.changes import changes
from sideline.config.policy import PolicySettings
from sideline_client.acting.checkpoints import STATE, Checkpoint
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")


def restore(algorithm: Algorithm, checkpoint: Checkpoint, settings: PolicySettings, run: Path) -> None:
    changed = changes(checkpoint.settings, settings.model_dump(mode="json"))
    if checkpoint.settings.get("modules", {}).get("encoders", {}) != settings.modules.encoders:
        changed["modules.encoders"] = "modules.encoders"
    in_words = "; ".join(changed.values())
    try:
        state = safetensors.torch.load(checkpoint.read(STATE))
    except safetensors.SafetensorError as error:
        raise SidelineError(
            f"The checkpoint {checkpoint.path} has a {STATE} of another format: {error}"
        ) from None
    # Reward signals and cloning may be added to a run, or dropped from it.
    fresh = algorithm.state_dict()
    for part in ADDITIONS:
        saved, made = (
            {key: tensors[key] for key in tensors if key.startswith(part)} for tensors in (state, fresh)
        )
        if not (saved and made):
            state = {key: tensor for key, tensor in state.items() if key not in saved} | made
    # These change what the weights mean, and not their shapes.
    unseen = {"algo", "network.activation", "network.encoder_activation", "modules.trunk", "modules.encoders"}
    unseen |= {"memory.heads"} if settings.memory.kind == "attention" else set()
    if shapes(state) != shapes(fresh) or unseen & set(changed):
        if not any(key.startswith(("algo", "network.", "memory.", "modules.")) for key in changed):
            with contextlib.suppress(RuntimeError):  # the user's own module says so, if it was edited
                algorithm.load_state_dict(state)
        raise SidelineError(
            f"Policy {checkpoint.policy!r} cannot resume from {checkpoint.path}, as its model has changed: "
            f"{in_words}.\nUndo that, or start afresh with --no-restore. {how_to_inherit(run)}"
        )
    algorithm.load_state_dict(state)
    log.info(
        "Policy %r resumes at step %s, iteration %d.%s",
        checkpoint.policy,
        f"{checkpoint.env_steps:,}",
        checkpoint.iteration,
        f" Changed: {in_words}." if changed else "",
    )
    for key in changed.keys() & {"init_path", "init_steps", "self_play.initial_elo"}:
        log.warning("%s is for a new policy, so it has no effect on this one. See --no-restore.", key)
