"""An algorithm as a checkpoint holds it."""

import safetensors.torch

from sideline.algorithms import ALGORITHMS
from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.assembly import assemble
from sideline_client.checkpoints import STATE, Checkpoint, DamagedCheckpoint


def load_algorithm(checkpoint: Checkpoint) -> Algorithm:
    try:
        kind = ALGORITHMS[checkpoint.settings["algo"]]
        algorithm = assemble(checkpoint.spaces, kind.Settings.model_validate(checkpoint.settings))
        algorithm.load_state_dict(safetensors.torch.load(checkpoint.read(STATE)))
    except (KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise DamagedCheckpoint(
            checkpoint.path, f"its settings and tensors make no network ({error!r})"
        ) from None
    return algorithm
