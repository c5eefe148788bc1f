"""Tracing a module to an ONNX graph whose weights keep their names, and can be swapped."""

import io
import threading
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

_TRACER = threading.Lock()  # torch's exporter keeps its state in globals


def trace(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str], opset: int
) -> onnx.ModelProto:
    """The module's graph without its weights, for any number of rows. Inputs that it ignores are left out.

    Both of torch's exporters fold, merge or rename weights when they embed them. So the weights are traced
    as inputs, and each must come out under its own name. The older exporter does that in a hundredth of the
    time that the newer one takes, and reaches the opsets that game engines read.
    """
    file = io.BytesIO()
    with _TRACER, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            dynamo=False,
            export_params=False,
            keep_initializers_as_inputs=True,  # or weights that happen to be equal become one
            do_constant_folding=False,
            opset_version=opset,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: {0: "rows"} for name in [*inputs, *outputs]},
        )
    model = onnx.load_from_string(file.getvalue())
    traced = {value.name for value in model.graph.input} - set(inputs)
    if strays := traced ^ set(module.state_dict()):
        raise RuntimeError(f"The traced graph does not account for these tensors: {sorted(strays)}")
    kept = [value for value in model.graph.input if value.name in inputs]
    model.graph.ClearField("input")
    model.graph.input.extend(kept)
    return model


def serialize_weights(state: Mapping[str, Tensor]) -> bytes:
    """Appended to the bytes of a traced graph, this makes a whole model."""
    model = onnx.ModelProto()
    for name, tensor in state.items():
        model.graph.initializer.append(numpy_helper.from_array(tensor.detach().cpu().numpy(), name))
    return model.SerializeToString()
