"""Tracing a module to an ONNX graph whose weights keep their names, and can be swapped.

torch's own exporter takes seconds, renames weights, and cannot reach the opset that Unity reads.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from sideline.export.graph import Graph
from sideline.export.operations import OPERATIONS
from sideline_client.protocol.errors import SidelineError

# These ask for a tensor's form and not for its numbers, so their answers are constants.
_FORM = "shape size dim ndim __len__ numel dtype device is_cpu new_zeros new_ones new_full".split()  # noqa: SIM905


def trace(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], opset: int
) -> onnx.ModelProto:
    """The module's graph without its weights, for any number of rows. Inputs that it ignores are left out.

    Every side but the first is a constant in it. The module is put in `eval` mode, so give it a copy.
    """
    model = _record(module.eval(), inputs, outputs, opset)
    one_more = {name: torch.cat([tensor, tensor[:1]]) for name, tensor in inputs.items()}
    if model != _record(module, one_more, outputs, opset):
        raise SidelineError(
            "The network cannot be traced, as it computes something else for another number of rows. "
            "Keep the rows along the first dimension of each tensor, and do not use their number."
        )
    return model


def serialize_weights(state: Mapping[str, Tensor]) -> bytes:
    """Appended to the bytes of a traced graph, this makes a whole model."""
    model = onnx.ModelProto()
    for name, tensor in state.items():
        model.graph.initializer.append(numpy_helper.from_array(tensor.detach().cpu().numpy(), name))
    return model.SerializeToString()


def _record(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], opset: int
) -> onnx.ModelProto:
    inputs = {name: tensor.clone() for name, tensor in inputs.items()}  # one example may stand for several
    graph = Graph(module.state_dict(keep_vars=True) | inputs, opset)
    with torch.no_grad(), _Recorder(graph):
        results = module(*inputs.values())
    return graph.model(inputs, dict(zip(outputs, _tensors([results]), strict=True)))


class _Recorder(TorchFunctionMode):
    """Runs each torch call of this thread, and writes down those that involve an input or a weight."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self._graph = graph
        self._versions: dict[Tensor, int] = {}  # of each result, by torch's count of its changes in place

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        graph, kwargs = self._graph, kwargs or {}
        given = list(_tensors([args, *kwargs.values()]))
        is_stale = any(self._versions.get(tensor, tensor._version) != tensor._version for tensor in given)
        result = func(*args, **kwargs)
        name = (func.__self__ if func.__name__ == "__get__" else func).__name__  # a property, or a function
        if name in _FORM or not any(tensor in graph.names for tensor in given):
            return result
        try:
            plain = name if name.endswith("__") else name.removesuffix("_")
            if plain not in OPERATIONS:
                raise NotImplementedError("is not among those that Sideline can write as ONNX")
            if (kwargs.pop("inplace", False) or plain != name) and result not in self._versions:
                raise NotImplementedError("works in place on an input, a weight or a constant")
            if is_stale:
                raise NotImplementedError("reads a tensor that was changed in place through another")
            graph.names[result] = OPERATIONS[plain](graph, result, *args, **kwargs)
            self._versions[result] = result._version
        except (NotImplementedError, TypeError) as error:
            cause = (
                f"has other arguments than Sideline knows ({error})" if type(error) is TypeError else error
            )
            raise SidelineError(f"The network cannot be traced: the operation {name!r} {cause}.") from None
        return result


def _tensors(values: Iterable[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)
