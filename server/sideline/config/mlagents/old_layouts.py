"""Recognises the trainer files of earlier ML-Agents, which 1.1.0 refuses too, and says what to write."""

from collections.abc import Mapping
from typing import Any

from sideline.config.mlagents.trainer_file import Network, Ppo, Sac, TrainerFile
from sideline_client.protocol.errors import SidelineError

_OF_A_FILE = {
    "curriculum": "Give each parameter its own `curriculum` under `environment_parameters`",
    "parameter_randomization": "Write the samplers under `environment_parameters`",
    "resampling-interval": "Leave it out, and write the samplers under `environment_parameters`",
}
_OF_A_BEHAVIOR = {
    **dict.fromkeys(Network.model_fields, "Move it under `network_settings`"),
    **dict.fromkeys(Ppo.model_fields | Sac.model_fields, "Move it under `hyperparameters`"),
    "trainer": "Write `trainer_type`",
    "use_recurrent": "Leave it out: `network_settings.memory` turns memory on",
    "memory_size": "Move it under `network_settings.memory`",
    "sequence_length": "Move it under `network_settings.memory`",
    "train_interval": "Write `hyperparameters.steps_per_update`",
    "num_update": "Write `hyperparameters.steps_per_update`",
    "use_curiosity": "Write `reward_signals.curiosity`",
    "gamma": "Move it under `reward_signals.extrinsic`",
    "pretraining": "Write `behavioral_cloning`",
    "output_path": "Leave it out",
}
# None is a key of Sideline's own, so a misspelt `defaults` is not taken for a brain.
_OF_A_BRAIN = {"trainer", "max_steps", "buffer_size", "hidden_units", "num_layers", "time_horizon", "beta"}


def refuse_old_layouts(document: Mapping[str, Any], source: str) -> None:
    old = f"{source} is a trainer file of an earlier ML-Agents"
    for key, value in document.items():
        if key in _OF_A_FILE:
            raise SidelineError(f"{old}, since it has `{key}`. {_OF_A_FILE[key]}.")
        if key in TrainerFile.model_fields or not isinstance(value, Mapping):
            continue
        if "thresholds" in value:
            raise SidelineError(f"{old}, since {key!r} has `thresholds`. {_OF_A_FILE['curriculum']}.")
        if {"trainer_type", "hyperparameters"} & value.keys():
            raise SidelineError(f"{source}: {key!r} has a behavior's settings, so move it under `behaviors`.")
        if _OF_A_BRAIN & value.keys():
            raise SidelineError(
                f"{old} (mlagents 0.16 or before), since {key!r} stands at its top. Move each brain under "
                "`behaviors`, and write `default` as `default_settings`. Each key to move is then named."
            )


def refuse_old_keys(written: Mapping[str, Any], source: str, prefix: str) -> None:
    if old := [key for key in written if key in _OF_A_BEHAVIOR]:
        raise SidelineError(
            "\n".join(
                f"{source}: {prefix}{key} is written as for an earlier ML-Agents. {_OF_A_BEHAVIOR[key]}."
                for key in old
            )
        )
