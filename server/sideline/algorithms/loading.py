"""An algorithm as a checkpoint holds it."""

import safetensors.torch

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.assembly import assemble
from sideline.config.algorithms import SETTINGS
from sideline_client.acting.checkpoints import STATE, Checkpoint, DamagedCheckpoint


def load_algorithm(checkpoint: Checkpoint) -> Algorithm:
    try:
        settings = SETTINGS[checkpoint.settings["algo"]].model_validate(checkpoint.settings)
        algorithm = assemble(checkpoint.spaces, settings)
        algorithm.load_state_dict(safetensors.torch.load(checkpoint.read(STATE)))
    except (KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise DamagedCheckpoint(
            checkpoint.path, f"its settings and tensors make no network ({error!r})"
        ) from None
    return algorithm
