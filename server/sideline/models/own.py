"""A torch module of the user's, as a part of a policy's network."""

import math
from collections.abc import Sequence
from typing import Any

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
        self.shape = tuple(shape)
        self._named = named = f"{key} is {path}"
        with torch._C.DisableTorchFunction():  # a `Sketch` has no numbers to try it on
            try:
                make = import_callable(path, key)
            except SidelineError as error:
                raise Mismatch(str(error)) from None
            except Exception as error:
                raise Mismatch(f"{named}, whose file fails: {type(error).__name__}: {error}") from None
            try:
                module = make(argument)
                tried, again = (_try_out(module, shape, neighbour) for neighbour in (0, 1))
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
        if not torch.allclose(tried[0], again[0], atol=1e-5, equal_nan=True):
            raise Mismatch(
                f"{named}, whose answer for a row depends on chance or on the other rows. Those are other "
                "agents and other steps, so the policy would not play as it has learned."
            )
        _fix_frozen_weights(module)
        self.module, self.size = module, tried.shape[1]
        self.footprint = 4 * math.prod(shape) + self.size  # a guess

    def forward(self, x: Tensor) -> Tensor:
        return self.module(x)

    def train(self, mode: bool = True) -> "OwnModule":
        return super().train(False)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *rest: Any) -> None:
        """Or the checkpoint would be blamed for an edit of the user's code."""
        saved = {key: tensor.shape for key, tensor in state.items() if key.startswith(prefix)}
        if saved != {key: tensor.shape for key, tensor in self.state_dict(prefix=prefix).items()}:
            raise Mismatch(
                f"{self._named}, whose weights now have other names or shapes than those that were saved. "
                "Go back to the code that it was trained with."
            )


@torch.no_grad()
def _try_out(module: object, shape: Sequence[int], neighbour: float) -> Any:
    """On two rows, of which the first is always the same."""
    rows = torch.stack([torch.full(shape, 0.5), torch.full(shape, float(neighbour))])
    return module.eval()(rows) if isinstance(module, nn.Module) else None


def _fix_frozen_weights(module: nn.Module) -> None:
    """An optimiser takes every parameter, so those that want no gradient become buffers of the same name."""
    for part in module.modules():
        for name, weight in list(part.named_parameters(recurse=False)):
            if not weight.requires_grad:
                delattr(part, name)
                part.register_buffer(name, weight.data)
