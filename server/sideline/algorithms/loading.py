"""An algorithm as a checkpoint holds it."""

import safetensors.torch

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.assembly import assemble
from sideline.config.algorithms import SETTINGS
from sideline_client.acting.checkpoints import STATE, Checkpoint, DamagedCheckpoint
from sideline_client.protocol.errors import SidelineError


def load_algorithm(checkpoint: Checkpoint, trust_code: bool = False) -> Algorithm:
    """To export or to start from, so its network is the one that the checkpoint plays.

    One with modules of its own is made only with `trust_code`, since anyone may have named them.
    """
    try:
        settings = SETTINGS[checkpoint.settings["algo"]].model_validate(checkpoint.settings)
        if (paths := settings.modules.paths) and not trust_code:
            raise SidelineError(
                f"The network of {checkpoint.path} has code of its own: {', '.join(paths)}. To import and "
                "run that code, use `sideline export --trust-code`."
            )
        algorithm = assemble(checkpoint.spaces, settings)
        algorithm.load_state_dict(safetensors.torch.load(checkpoint.read(STATE)))
    except (KeyError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise DamagedCheckpoint(
            checkpoint.path, f"its settings and tensors make no network ({error!r})"
        ) from None
    algorithm.network = algorithm.saved_network()
    return algorithm
