import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import nn
from torch.nn import functional

from sideline.export.operations import OPERATIONS
from sideline.export.tracing import serialize_weights, trace
from sideline.models.layers import Tanh
from sideline_client import SidelineError, Space
from sideline_client.acting.actor import open_session
from tests.rehearsal import Rehearsal

SHAPE = 3, 5, 4
RAMP = torch.linspace(-1, 1, 4)


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def traced(function, opset=17, outputs=("y",), shape=SHAPE):
    return trace(Calls(function), {"x": torch.ones(2, *shape)}, outputs, opset)


def run(model, x, function=None):
    data = model.SerializeToString() + serialize_weights(Calls(function).state_dict())
    onnx.checker.check_model(data, full_check=True)
    return open_session(data).run(None, {"x": x.numpy()})


AT_EVERY_OPSET = {
    "arithmetic": lambda x: (1 - x) * 2 + x / (1 + x.abs()) - (-x) / 4,
    "functions": lambda x: x.sigmoid().log() + x.exp().sqrt() + x.tanh() * x.sign(),
    "promotion": lambda x: (x < 0).long() / 2 + (x < RAMP) * 0.5 + x.int().float() + x.bool().to(x.dtype),
    "bounds": lambda x: x.clamp(-1, 0.5) + x.clamp(min=0) + x.clamp(max=0),
    "extremes": lambda x: torch.maximum(x, RAMP) + 2 * torch.minimum(x, RAMP),
    "likes": lambda x: torch.zeros_like(x / 0) + torch.ones_like(x) + RAMP.expand_as(x),
    "copies": lambda x: x.transpose(1, -1).contiguous().clone().detach(),
    "shapes": lambda x: x.flatten(1).unflatten(1, (6, 10)).unsqueeze(1).view(len(x), 1, -1).squeeze(1),
    "order": lambda x: x.permute(0, 3, 1, 2).permute(0, -1, 1, 2).reshape(x.shape[0], -1),
    "index": lambda x: x[:, -1, None, 1:-1, 2] + x[:, 0, :1, :3] + x[:, :, 0][:, :1, 1:],
    "ellipsis": lambda x: x[..., 0] + x[:, ..., None, 1][:, :, :, 0],
    "pieces": lambda x: torch.cat([x[:, :, 3:], x, x[:, :, :1]], dim=-2),
    "select": lambda x: x.index_select(-1, torch.tensor([3, 0, 0])),
    "reductions": lambda x: x.sum((1, 2)) + x.mean(-2).sum(1) + (x < 0).float().sum(1, keepdim=True)[:, 0, 0],
    "argmax": lambda x: x.argmax(-1, keepdim=True) + x.argmax(3)[:, :, :, None],
    "softmax": lambda x: x.softmax(-1) + functional.log_softmax(x, dim=3),
    "matmul": lambda x: x @ x.transpose(2, 3),
    "linear": nn.Sequential(nn.Linear(4, 3), nn.Flatten(), nn.Linear(45, 6), nn.Linear(6, 2, bias=False)),
    "conv2d": nn.Sequential(nn.Conv2d(3, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=3), nn.MaxPool2d(2, 1, 1)),
    **{kind.__name__: kind() for kind in (nn.ReLU, nn.LeakyReLU, nn.Softplus, nn.ELU, nn.GELU, nn.SiLU)},
    "waves": lambda x: x.sin() ** 2 + x.cos().permute((0, 1, 2, 3)).amax(1, keepdim=True),
    "conv1d": nn.Sequential(nn.Flatten(2), nn.Conv1d(3, 2, 3, 2, bias=False), nn.MaxPool1d(2)),
    "averages": nn.Sequential(nn.AvgPool2d(2, 1, (1, 0)), nn.AdaptiveAvgPool2d((2, 1))),
    "as in play": nn.Sequential(nn.BatchNorm2d(3, eps=5.0), nn.Dropout()),
    "in place": lambda x: functional.relu(x * 2, inplace=True).add_(x).tanh_(),
}
AT_17 = {
    "gather": lambda x: x.gather(3, x.argmax(3, keepdim=True)),
    "pad": lambda x: functional.pad(x, (0, 1, 2, 3), value=7.0),
    "inner softmax": nn.Softmax(1),
    "layer_norm": nn.Sequential(nn.LayerNorm((5, 4)), nn.LayerNorm(4, 0.1)),
}


@pytest.mark.parametrize(
    ("name", "opset"),
    [(name, 9) for name in AT_EVERY_OPSET] + [(name, 17) for name in AT_EVERY_OPSET | AT_17],
)
def test_a_graph_computes_what_torch_does_for_any_rows_and_any_later_weights(name, opset):
    function = copy.deepcopy((AT_EVERY_OPSET | AT_17)[name])
    model = traced(function, opset)
    torch.manual_seed(0)
    for weight in Calls(function).state_dict().values():
        weight.copy_(torch.randn(weight.shape) * 0.3)
    for rows in (1, 7):
        x = torch.randn(rows, *SHAPE)
        (found,), expected = run(model, x, function), function(x).detach().numpy()
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_those_cases_cover_every_operation_that_is_not_random(monkeypatch):
    unused = set(OPERATIONS)
    for name, write in OPERATIONS.items():

        def noted(*args, name=name, write=write, **kwargs):
            unused.discard(name)
            return write(*args, **kwargs)

        monkeypatch.setitem(OPERATIONS, name, noted)
    for function in (AT_EVERY_OPSET | AT_17).values():
        traced(function)
    assert unused == {"choose", "randn_like"}


def test_what_is_computed_twice_or_never_used_costs_no_node_but_two_draws_stay_two():
    def function(x):
        x.tanh()
        return x.exp() * x.exp().float()[:, :3] * (RAMP + 1), torch.randn_like(x) - torch.randn_like(x)

    operators = [node.op_type for node in traced(function, outputs=["y", "z"]).graph.node]
    assert operators == ["Exp", "Mul", "Mul", "RandomNormalLike", "RandomNormalLike", "Sub"]


def test_an_output_may_be_an_input_or_another_output():
    x = torch.rand(3, *SHAPE)
    found = run(traced(lambda x: (x, x, -x, -x, -x), outputs="abcde"), x)
    np.testing.assert_array_equal(found, [x, x, -x, -x, -x])


def test_an_ignored_input_is_left_out_even_if_its_example_is_anothers():
    inputs = dict.fromkeys("abc", torch.ones(2, 1))
    model = trace(Calls(lambda a, b, c: a - c), inputs, ["y"], 17)
    assert [value.name for value in model.graph.input] == ["a", "c"]


def test_a_wide_tanh_is_one_node():
    assert [node.op_type for node in traced(Tanh(), shape=[Tanh.WORTH_IT]).graph.node] == ["Tanh"]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x.cumsum(1), "'cumsum' is not among"),
        (lambda x: x if x.sum((0, 1, 2, 3)) < 0 else -x, "'__bool__' is not among"),
        (lambda x: x * x[0, 0, 0, 0].item(), "'item' is not among"),
        (lambda x: x * float(x[0, 0, 0, 0]), "'__float__' is not among"),
        (lambda x: x.data, "'data' is not among"),
        (lambda x: x.add_(1), "'add_' works in place"),
        (nn.ReLU(inplace=True), "'relu' works in place"),
        (lambda x: x.add(x, alpha=2), "'add' has other arguments .*alpha"),
        (lambda x: x[:, ::2], "no slice with a step"),
        (lambda x: x[x < 0], "only numbers and slices"),
        (lambda x: x.clamp(RAMP, RAMP + 1), "bounds only as numbers"),
        (lambda x: (y := x * 2)[:, 0] + y.relu_()[:, 1], "changed in place through another"),
        (lambda x: functional.dropout(x), "training=self.training"),
        (nn.AdaptiveAvgPool2d(3), "sides that divide"),
        (nn.LayerNorm(4, elementwise_affine=False), "'layer_norm' has other arguments"),
        (lambda x: x.softmax(1), "only on the last side"),
        (nn.Conv2d(3, 3, 3, padding="same"), "padding only as numbers"),
        (lambda x: x / len(x), "another number of rows"),
        (lambda x: x + x.new_zeros(x.shape), "another number of rows"),
        (lambda x: x.reshape(1, -1), "another number of rows"),
    ],
)
def test_what_cannot_be_traced_is_refused_by_name(function, cause):
    with pytest.raises(SidelineError, match=f"cannot be traced.*{cause}"):
        traced(function, opset=9)


def test_another_thread_can_train_and_trace_during_a_trace():
    def meanwhile():
        weight = torch.ones(3, requires_grad=True)
        weight.cumsum(0).sum().backward()
        return weight.grad.tolist(), [node.op_type for node in traced(torch.tanh).graph.node]

    def function(x):
        assert pool.submit(meanwhile).result() == ([3, 2, 1], ["Tanh"])
        return -x

    with ThreadPoolExecutor(1) as pool:
        assert [node.op_type for node in traced(function).graph.node] == ["Neg"]


def test_an_actor_uses_every_weight_by_its_name_and_never_reads_a_shape():
    observation = Space("tuple", parts=(Space("box", (3,)), Space("box", (6, 4), layout="entities")))
    action = Dict({"move": Discrete(3), "aim": Box(-1, 1, (2,))})
    rehearsal = Rehearsal(observation, action, memory={"kind": "attention", "prev_action": True})
    nodes = onnx.load_from_string(rehearsal.graph).graph.node
    used = {name.removeprefix("network.") for node in nodes for name in node.input if "network." in name}
    assert used == set(rehearsal.network.state_dict())
    assert not {node.op_type for node in nodes} & {"Shape", "Unsqueeze", "Expand", "ConstantOfShape"}
