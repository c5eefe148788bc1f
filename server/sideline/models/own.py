"""A torch module of the user's, as a part of a policy's network."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sideline_client.games.importing import import_callable
from sideline_client.protocol.errors import Mismatch, SidelineError


class OwnModule(nn.Module):
    """Takes [rows, *shape], and gives [rows, size].

    It is always in `eval` mode, so that the policy that learns is the one that plays.
    """

    def __init__(self, path: str, key: str, shape: Sequence[int], argument: object) -> None:
        """The class at `path`, which the setting `key` named, is called with the `argument`."""
        super().__init__()
        self.shape, named = tuple(shape), f"{key} is {path}"
        with torch._C.DisableTorchFunction():  # a `Sketch` has no numbers to try it on
            try:
                make = import_callable(path, key)
            except SidelineError as error:
                raise Mismatch(str(error)) from None
            except Exception as error:
                raise Mismatch(f"{named}, whose file fails: {type(error).__name__}: {error}") from None
            try:
                module = make(argument)
                with torch.no_grad():
                    tried = module.eval()(torch.zeros(2, *shape)) if isinstance(module, nn.Module) else None
            except Exception as error:
                raise Mismatch(
                    f"{named}, which fails when it is made with {argument} and given a tensor of "
                    f"{[2, *shape]}: {type(error).__name__}: {error}"
                ) from None
        if not isinstance(module, nn.Module):
            raise Mismatch(f"{named}, which gives {module!r:.80} and not a torch module.")
        if not isinstance(tried, Tensor) or tried.dim() != 2 or len(tried) != 2 or not tried.numel():
            gave = f"a tensor of {list(tried.shape)}" if isinstance(tried, Tensor) else type(tried).__name__
            raise Mismatch(f"{named}, which gives {gave} for 2 rows, but must give one of [rows, features].")
        _fix_frozen_weights(module)
        self.module, self.size = module, tried.shape[1]
        self.footprint = 4 * math.prod(shape) + self.size  # a guess

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x)

    def train(self, mode: bool = True) -> "OwnModule":
        return super().train(False)


def _fix_frozen_weights(module: nn.Module) -> None:
    """An optimiser takes every parameter, so those that want no gradient become buffers of the same name."""
    for part in module.modules():
        for name, weight in list(part.named_parameters(recurse=False)):
            if not weight.requires_grad:
                delattr(part, name)
                part.register_buffer(name, weight.data)
