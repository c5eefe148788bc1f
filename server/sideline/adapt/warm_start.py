"""Starting a new policy from the weights of another run's."""

import logging

from torch import Size, Tensor

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.loading import load_algorithm
from sideline.algorithms.optimizer import Adam
from sideline.config.documents import flatten
from sideline.config.policy import PolicySettings
from sideline_client.acting.checkpoints import Checkpoint
from sideline_client.protocol.errors import Mismatch

log = logging.getLogger("sideline")


def inherit(algorithm: Algorithm, name: str, settings: PolicySettings, checkpoint: Checkpoint) -> None:
    """The network must fit. Critics and reward signals are taken where they fit, and optimisers never."""
    refusal = f"Policy {name!r} cannot start from {checkpoint.path}"
    if difference := algorithm.network.spaces.difference(checkpoint.spaces):
        raise Mismatch(f"{refusal}: the game has {difference[0]}, but that policy has {difference[1]}.")
    donor = load_algorithm(checkpoint)
    before, now = dict(flatten(checkpoint.settings)), dict(flatten(settings.model_dump(mode="json")))
    shaping = [key for key in before if key.split(".")[0] in ("algo", "network", "memory", "dueling")]
    changed = [key for key in shaping if key in now and before[key] != now[key]]
    ours, theirs = _parts(algorithm), _parts(donor)
    fitting = [part for part in ours if shapes(ours[part]) == shapes(theirs.get(part, {}))]
    alike = type(algorithm.network.head) is type(donor.network.head) and "network.activation" not in changed
    if not (alike and "network" in fitting):
        changes = "; ".join(f"{key} is {now[key]} here and {before[key]} there" for key in changed)
        raise Mismatch(f"{refusal}, whose network differs: {changes}.")
    algorithm.load_state_dict(
        {key: theirs[part][key] for part in fitting for key in ours[part]}, strict=False
    )
    log.info("Policy %r starts from the weights in %s", name, checkpoint.path)


def _parts(algorithm: Algorithm) -> dict[str, dict[str, Tensor]]:
    """Its tensors, by the part that holds them. Each reward signal is a part."""
    optimizers = tuple(f"{name}." for name, module in algorithm.named_modules() if isinstance(module, Adam))
    parts: dict[str, dict[str, Tensor]] = {}
    for key, tensor in algorithm.state_dict().items():
        if not key.startswith(optimizers):
            parts.setdefault(key.removeprefix("rewards.").split(".")[0], {})[key] = tensor
    return parts


def shapes(tensors: dict[str, Tensor]) -> dict[str, Size]:
    return {key: tensor.shape for key, tensor in tensors.items()}
