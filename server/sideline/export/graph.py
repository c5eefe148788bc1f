"""An ONNX graph, as it is written down node by node."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor

Value = str | Tensor | list[int] | float
"""A node's input: a name, a tensor that is traced or constant, a list of int64, or a float32."""

_RANDOM = {"Multinomial", "RandomNormalLike"}


class Graph:
    """It holds each constant once, and computes nothing twice."""

    def __init__(self, given: Mapping[str, Tensor], opset: int) -> None:
        self.opset = opset
        self.names = {tensor: name for name, tensor in given.items()}
        """Of the tensors that depend on an input or a weight. Any other is a constant."""
        self._constants: dict[object, onnx.TensorProto] = {}
        self._nodes: dict[object, onnx.NodeProto] = {}

    def add(self, operator: str, *inputs: Value, **attributes: Any) -> str:
        """Returns the name of the node's output."""
        names, name = list(map(self.name, inputs)), f"/{operator}_{len(self._nodes)}"
        key = name if operator in _RANDOM else repr((operator, names, attributes))
        return self._nodes.setdefault(key, helper.make_node(operator, names, [name], name, **attributes)).name

    def name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        if not isinstance(value, Tensor):
            value = torch.tensor(value, dtype=torch.int64 if isinstance(value, list) else torch.float32)
        if value in self.names:
            return self.names[value]
        array = value.numpy(force=True)
        constant = numpy_helper.from_array(array, f"/constant_{len(self._constants)}")
        return self._constants.setdefault((array.dtype, array.shape, array.tobytes()), constant).name

    def model(self, inputs: Mapping[str, Tensor], outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
        """All that the outputs need, but for the weights."""
        renamed: dict[str, str] = {}
        made = {node.name for node in self._nodes.values()}
        for output, tensor in outputs.items():
            name = self.name(tensor)
            while name in renamed or name not in made:  # it has to keep the name that it has
                made.add(name := self.add("Identity", name))
            renamed[name] = output
        needed, nodes = set(renamed), []
        for node in reversed(self._nodes.values()):
            if node.name in needed:
                needed.update(node.input)
                for names in (node.input, node.output):
                    names[:] = [renamed.get(name, name) for name in names]
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            "sideline",
            [_describe(name, tensor) for name, tensor in inputs.items() if name in needed],
            [_describe(name, tensor) for name, tensor in outputs.items()],
            [constant for constant in self._constants.values() if constant.name in needed],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="sideline")


def element_type(dtype: torch.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(str(dtype).removeprefix("torch.")))


def _describe(name: str, tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type(tensor.dtype), ["rows", *tensor.shape[1:]])
