"""Writing down the operations that torch runs for a function, those of its backward pass among them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode

from sideline.algorithms.compiled.trees import leaves, swap

MOST_BYTES = 64 << 20  # a step that makes more is all arithmetic, and not worth the memory
aten = torch.ops.aten
_LOOK_AT_NUMBERS = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
_READ_ONLY_A_FORM = {
    "empty_like",
    "ones_like",
    "zeros_like",
    "full_like",
    "new_zeros",
    "new_ones",
    "new_full",
}


class View:
    """Where a tensor's numbers lie. Those that share a storage stay joined, so a view costs nothing."""

    def __init__(self, tensor: Tensor) -> None:
        self.storage, self.dtype = tensor.untyped_storage(), tensor.dtype
        self.layout = int(tensor.storage_offset()), tuple(tensor.shape), tensor.stride()

    def on(self, storage: UntypedStorage) -> Tensor:
        return torch.empty(0, dtype=self.dtype).set_(storage, *self.layout)


class Table:
    """Stands for a tensor of which only some rows are read, so the next may be another, of any length."""

    def __init__(self, tensor: Tensor) -> None:
        self.rows = tensor.numpy()


@dataclass(frozen=True)
class Operation:
    function: Any
    args: Any  # with a View or a Table for each tensor
    kwargs: dict[str, Any]
    results: list[View | None]

    @property
    def name(self) -> str:
        return self.function.overloadpacket.__name__

    @property
    def inputs(self) -> list[View]:
        given = () if self.name in _READ_ONLY_A_FORM else leaves([self.args, self.kwargs])
        return [leaf for leaf in given if isinstance(leaf, View)]

    @property
    def reads(self) -> list[UntypedStorage]:
        return [view.storage for view in self.inputs]

    @property
    def writes(self) -> list[UntypedStorage]:
        return [view.storage for view in self.results if view]

    @property
    def is_in_place(self) -> bool:
        return self.function._schema.is_mutable

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.function.tags


class Recording(TorchDispatchMode):
    """It never changes what the function does. If a replay could do otherwise, `refusal` says why."""

    def __init__(self, known: Iterable[Tensor], tables: Sequence[Tensor]) -> None:
        super().__init__()
        self.operations: list[Operation] = []
        self.known = {tensor.untyped_storage() for tensor in known}
        self.tables = {id(tensor): Table(tensor) for tensor in tables}
        self.made: set[UntypedStorage] = set()
        self.refusal, self._bytes = "", 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would import its compiler, which takes seconds

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if not self.refusal:
            self._note(func, args, kwargs or {}, leaves(result))
        return result

    def _note(self, function: Any, args: Any, kwargs: dict[str, Any], results: list[Any]) -> None:
        if function is aten.index.Tensor and len(args[1]) == 1 and args[1][0].dtype == torch.int64:
            function, args = aten.index_select.default, (args[0], 0, args[1][0])
        elif function is aten.convolution.default or _LOOK_AT_NUMBERS.intersection(function.tags):
            self.refusal = f"it calls {function}"
            return
        if function is aten.index_select.default and args[1] == 0 and id(args[0]) in self.tables:
            args = self.tables[id(args[0])], *args[1:]
        operation = Operation(function, *swap([args, kwargs, results], Tensor, View))
        if not any(isinstance(result, Tensor) for result in results):
            self.refusal = f"it calls {function}, which gives no tensor"
        elif torch.Tag.inplace_view in function.tags or (
            not operation.is_in_place and set(operation.writes) <= set(operation.reads)
        ):
            return  # it makes only views
        elif any(
            read.nbytes() and read not in self.known and read not in self.made for read in operation.reads
        ):
            self.refusal = f"{function} reads a whole table, or a tensor that is no argument and no weight"
        elif any(written.nbytes() and written in self.known for written in operation.writes):
            self.refusal = f"{function} changes an argument or a weight"
        else:
            new = set(operation.writes) - self.made
            self.made |= new
            self._bytes += sum(storage.nbytes() for storage in new)
            self.operations.append(operation)
            if self._bytes > MOST_BYTES:
                self.refusal = "it is large"
