"""Where a policy's tensors live while it learns. Actors always run on the CPU."""

import torch

from sideline.config.schema import Device
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces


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
    sees_images = any(leaf.is_image for leaf in spaces.observation.leaves)
    return torch.device("cuda" if sees_images and torch.cuda.is_available() else "cpu")
