"""Refusing a policy that is too large, before any of it is allocated."""

import math
from collections.abc import Callable
from typing import Any

import psutil
import torch
from torch.overrides import TorchFunctionMode

from sideline.algorithms.algorithm import Algorithm
from sideline.algorithms.off_policy import OffPolicy
from sideline.config.policy import PolicySettings
from sideline.config.schema import Limits
from sideline_client.protocol.errors import LimitError
from sideline_client.protocol.rows import Codec

FLOAT_BYTES = 4
WEIGHT_COPIES = 6  # the weight, Adam's two averages, its gradient, and the version that is published, twice
BATCH_COPIES = 3  # as it arrived, joined, and in order
ACTIVATION_COPIES = 3  # before and after a layer's activation, and its gradient


class Sketch(TorchFunctionMode):
    """While it is entered, this thread's new modules have shapes but no numbers, and their weights count.

    It stops at the first weight over the limit, as even the shapes of a million layers would take too long.
    """

    def __init__(self, name: str, limits: Limits) -> None:
        super().__init__()
        self.name, self.limits, self.weights = name, limits, 0

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.empty, torch.randn, torch.zeros):
            shape = args if isinstance(args[0], int) else args[0]
            if func is not torch.zeros:  # which makes statistics and averages
                self._count(shape)
            return torch.empty(shape, device="meta")
        if func in (torch.Tensor.normal_, torch.Tensor.div_):  # on meta, they would import torch's compiler
            return args[0]
        return func(*args, **kwargs or {})

    def _count(self, shape: tuple[int, ...]) -> None:
        self.weights += math.prod(shape)
        if self.weights > self.limits.weights:
            raise LimitError(
                f"Policy {self.name!r} would be over limits.weights, which is {self.limits.weights:,}: "
                f"a layer of {' by '.join(f'{side:,}' for side in shape)} brings it to {self.weights:,}. "
                "Lower network.hidden or the memory's size, for the policy or its reward signals, or use a "
                "smaller image or another network.encoder."
            )


def check_memory(sketched: Algorithm, settings: PolicySettings, sketch: Sketch) -> None:
    """An estimate that errs on the low side, so it refuses only what could never fit."""
    needs = _needs(sketched, settings) | {"network": sketch.weights * WEIGHT_COPIES * FLOAT_BYTES}
    limit = sketch.limits.policy_bytes or psutil.virtual_memory().total
    if (total := sum(needs.values())) > limit:
        key = max(needs, key=needs.__getitem__)
        meaning = "" if sketch.limits.policy_bytes else "this machine's memory, "
        raise LimitError(
            f"Policy {sketch.name!r} would need about {total:,} bytes to train, which is over "
            f"limits.policy_bytes: {meaning}{limit:,}. Its {key} takes {needs[key]:,} of them, so lower that."
        )


def _needs(algorithm: Algorithm, settings: PolicySettings) -> dict[str, int]:
    """Bytes, by the setting that decides them."""
    network, replays = algorithm.network, isinstance(algorithm, OffPolicy)
    row_bytes = Codec(network.spaces, network.state_size if network.state_interval else 0).row_bytes
    # A batch has at least this many rows, even from a single agent.
    rows = {
        "batch_size": settings.batch_size,
        "memory.sequence_length": network.state_interval,
        "n_step" if replays else "horizon": algorithm.batch_spec.horizon,
    }
    key = max(rows, key=rows.__getitem__)
    needs = {key: rows[key] * row_bytes * BATCH_COPIES}
    minibatch = getattr(settings, "minibatch_size", 1)
    if isinstance(algorithm, OffPolicy):
        needs["replay.bytes"] = algorithm.replay.ring.bytes_when_full
    else:
        minibatch = min(minibatch, rows[key])
    return needs | {"minibatch_size": minibatch * network.footprint * ACTIVATION_COPIES * FLOAT_BYTES}
