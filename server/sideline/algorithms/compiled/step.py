"""A function that is recorded once for each shape of its arguments, and replayed from then on."""

import logging
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sideline.algorithms.compiled.kernels import calls_for
from sideline.algorithms.compiled.planning import homes, needed, varying
from sideline.algorithms.compiled.recording import Recording, View
from sideline.algorithms.compiled.trees import leaves, swap

log = logging.getLogger("sideline")

R = TypeVar("R")
SHAPES_KEPT = 12
PATIENCE = 5  # calls before a shape is recorded, which costs as much as several, and it may not come again


class Compiled(Generic[R]):
    """Calls `function(shared, *arguments)`. Its results hold only until the next call.

    `shared` is what many calls have in common, such as a batch: single numbers as tensors, and tables of any
    length, of which the function picks rows. Beside its arguments, it may read the module's weights and
    buffers, and Python values that never change. It changes none of them.

    Torch itself runs it where a replay cannot or would gain nothing: on a GPU, with a convolution, or if a
    shape or a branch depends on a tensor's numbers.
    """

    def __init__(self, function: Callable[..., R], module: nn.Module) -> None:
        self._function, self._module = function, module
        self._tapes: dict[Hashable, Tape | int] = {}  # or how often the shape has come
        self._shared: Any = self
        self._shared_form: Hashable = None
        self.refusal = ""

    def __call__(self, shared: Any, *arguments: Any) -> R:
        if self.refusal:
            return self._function(shared, *arguments)
        if shared is not self._shared:
            self._shared, self._shared_form = shared, _form(leaves(shared), first_side=1)
        given = leaves(arguments)
        form = self._shared_form, _form(given)
        tape = self._tapes.get(form, 0)
        if isinstance(tape, Tape):
            if tape.is_current:
                return tape.replay(shared, given)
            tape = 0
        if tape >= PATIENCE:
            return self._record(form, shared, arguments)
        self._tapes[form] = tape + 1
        if len(self._tapes) > SHAPES_KEPT:
            del self._tapes[next(iter(self._tapes))]
        return self._function(shared, *arguments)

    def _record(self, form: Hashable, shared: Any, arguments: Any) -> R:
        weights = [*self._module.parameters(), *self._module.buffers()]
        if any(tensor.device.type != "cpu" for tensor in weights):
            self.refusal = "it is not on the CPU"
            return self._function(shared, *arguments)
        shared = swap(shared, Tensor, lambda tensor: tensor.detach() if tensor.dim() else tensor.clone())
        arguments = swap(arguments, Tensor, Tensor.clone)
        tables = [tensor for tensor in _tensors(shared) if tensor.dim()]
        numbers = [tensor for tensor in _tensors(shared) if not tensor.dim()]
        random_state = torch.get_rng_state()
        with Recording([*weights, *numbers, *_tensors(arguments)], tables) as recording:
            results = self._function(shared, *arguments)
        expected = swap(results, Tensor, lambda tensor: tensor.detach().clone())
        self.refusal = recording.refusal
        if not self.refusal:
            # A trial, since a user's module or another NumPy may bring a case that no kernel foresaw.
            with torch.random.fork_rng(devices=[]):
                torch.set_rng_state(random_state)
                try:
                    tape = self._tapes[form] = Tape(recording, weights, shared, arguments, results)
                    if _differ(tape.replay(shared, leaves(arguments)), expected):
                        self.refusal = "its replay gives other numbers"
                except (TypeError, ValueError, RuntimeError, IndexError) as error:
                    self.refusal = f"its replay fails: {error}"
        if self.refusal:
            log.debug("A step is left to torch, since %s.", self.refusal)
            self._shared = None
            self._tapes.clear()
        return expected


class Tape:
    """A recording as a list of calls, each with its arrays bound to it."""

    def __init__(
        self, recording: Recording, weights: list[Tensor], shared: Any, arguments: Any, results: Any
    ) -> None:
        kept = recording.known | {tensor.untyped_storage() for tensor in _tensors(results)}
        operations = needed(varying(recording.operations, recording.known), kept)
        home = homes(operations, kept)

        def placed(view: View) -> Tensor:
            return view.on(home.get(view.storage, view.storage))

        self._calls = [
            call
            for each in operations
            for call in calls_for(each, *swap([each.args, each.kwargs, each.results], View, placed))
        ]
        self._results = swap(results, Tensor, Tensor.detach)
        self._weights, self._addresses = weights, list(map(Tensor.data_ptr, weights))
        self._inputs = [
            (index, leaf.numpy()) for index, leaf in enumerate(leaves(arguments)) if isinstance(leaf, Tensor)
        ]
        self._shared_inputs = [recording.tables.get(id(tensor), tensor) for tensor in _tensors(shared)]
        self._shared: Any = self

    @property
    def is_current(self) -> bool:
        return self._addresses == list(map(Tensor.data_ptr, self._weights))

    def replay(self, shared: Any, given: list[Any]) -> Any:
        if shared is not self._shared:
            self._shared = shared
            for place, tensor in zip(self._shared_inputs, _tensors(shared), strict=True):
                if isinstance(place, Tensor):
                    place.copy_(tensor)
                else:
                    place.rows = tensor.numpy()
        for index, array in self._inputs:
            array[...] = given[index].numpy()
        with np.errstate(all="ignore"):  # as in torch, what is not finite shows in the results
            for call in self._calls:
                call()
        return self._results


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def _differ(results: Any, expected: Any) -> bool:
    """By more than rounding could explain, even where it tips a ReLU or a clip."""
    pairs = ((a.float(), b.float()) for a, b in zip(_tensors(results), _tensors(expected), strict=True))
    return any((a - b).norm() > 0.05 * b.norm() + 1e-3 or a.isnan().any() > b.isnan().any() for a, b in pairs)


def _form(given: list[Any], first_side: int = 0) -> Hashable:
    """All that a recording takes for granted about these values."""
    return tuple(
        [
            (leaf.dtype, leaf.ndim, leaf.shape[first_side:]) if isinstance(leaf, Tensor) else leaf
            for leaf in given
        ]
    )
