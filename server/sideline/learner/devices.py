"""Where a policy's tensors live while it learns, and on how many threads. Actors always run on the CPU."""

import torch

from sideline.config.policy import PolicySettings
from sideline.config.schema import Config, Device
from sideline.models.network import Network
from sideline_client.games.cores import usable_cores
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces

PRODUCTS_FOR_A_THREAD = 1 << 24  # in a minibatch's forward pass. With fewer, waking it costs what it saves
MOST_THREADS = 8


def check_device(name: Device) -> None:
    if name in ("cuda", "mps") and not getattr(torch, name).is_available():
        raise SidelineError(
            f"--device {name} was asked for, but torch {torch.__version__} finds no such device. "
            "Install a build of torch for it, or use --device cpu."
        )


def choose_device(name: Device, spaces: Spaces) -> torch.device:
    """Without images, the operations are so small that launching them on a GPU is most of the work."""
    if name != "auto":
        return torch.device(name)
    return torch.device("cuda" if _sees_images(spaces) and torch.cuda.is_available() else "cpu")


def choose_threads(config: Config, network: Network, settings: PolicySettings) -> int:
    """As many as the network can keep busy. Half of the cores are left to the games and the gateways."""
    if config.num_cpus or config.ray or config.repeatable or network.layout.scale.device.type != "cpu":
        return config.num_cpus or 1
    rows = getattr(settings, "minibatch_size", settings.batch_size)
    products = rows * sum(weights.numel() for weights in network.parameters())
    useful = MOST_THREADS if _sees_images(network.spaces) else products // PRODUCTS_FOR_A_THREAD
    free = usable_cores() // 2 // (1 + len(config.own_learners))
    return max(min(useful, free, MOST_THREADS), 1)


def use_threads(count: int) -> None:
    if count != torch.get_num_threads():  # setting them empties torch's caches
        torch.set_num_threads(count)


def _sees_images(spaces: Spaces) -> bool:
    return any(leaf.is_image for leaf in spaces.observation.leaves)
