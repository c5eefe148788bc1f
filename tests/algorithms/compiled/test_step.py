"""What a replay may take for granted, on functions of a line or two."""

import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

from sideline.algorithms.compiled import kernels, recording, step
from sideline.algorithms.compiled.step import SHAPES_KEPT, Compiled


@pytest.fixture(autouse=True)
def recorded_at_the_second_call(monkeypatch):
    monkeypatch.setattr(step, "PATIENCE", 1)


def counted(function, module=None):
    """The compiled function, and a list that grows whenever Python runs it."""
    runs = []
    return Compiled(lambda *given: runs.append(1) or function(*given), module or nn.Module()), runs


def with_gradient(function):
    def differentiated(_, x, y):
        x, y = x.detach().requires_grad_(), y.detach().requires_grad_()
        result = function(x * 1, y * 1)
        loss = (result * torch.arange(result.numel()).view(result.shape).cos()).sum()
        return result, torch.autograd.grad(loss, [x, y], allow_unused=True, materialize_grads=True)

    return differentiated


def overwrite(x, y):
    total = torch.zeros_like(x)
    total[:, 1:] += y[:, :-1]
    return total.add_(x).mul_(2)


FUNCTIONS = {
    "spread": lambda x, y: (x - y[0]) / (y[:, :1].abs() + 1) + 2,
    "scaled": lambda x, y: torch.add(x, y, alpha=3) + torch.div(x, 0.3, rounding_mode="floor").detach(),
    "mixed types": lambda x, y: (
        (x > 0) * y + (x * 4).long() / 3 + (x * 4).long() * 0.5 + ((x * 4).long() > 0.5)
    ),
    "own transpose": lambda x, y: (square := x.T @ y) * square.T,
    "sums": lambda x, y: x.sum(0) + y.mean(1, keepdim=True) + x.mean() + y.T.sum() + x[:, :1].sum(1)[:, None],
    "sums of a cube": lambda x, y: (cube := torch.stack([x, y], 1)).sum(1) + cube.mean((0, 2)).sum(),
    "clamps": lambda x, y: x.clamp(-0.5, 0.5) + x.clamp(min=0) + x.clamp(max=y) + x.clamp(y - 1, y + 1),
    "softmax": lambda x, y: (30 * x).log_softmax(1) + y.log_softmax(0) + y.T.log_softmax(1).T,
    "pieces": lambda x, y: torch.cat([x[:, ::2], y[:, :0], y[:, -2:]], 1).where(x[:, :1] > 0, 1.0),
    "rows": lambda x, y: x[y.argmax(0)] + x.index_select(1, y.argmin(1)).sum() + x[y.argmax(0) - len(x)],
    "batched": lambda x, y: torch.stack([x, y]) @ x.T + (torch.stack([x, y, x]) @ y.T)[1:],
    "activations": lambda x, y: x.tanh() + y.relu() + x.sigmoid() + functional.silu(y) + functional.gelu(x),
    "layer norm": lambda x, y: functional.layer_norm(x, x.shape[1:], y[0], y[1]),
    "powers": lambda x, y: (1 - x) ** 2 + y**3 + x.amin(0) + y.amin(1)[:, None] + (x @ y[0])[:, None],
    "losses": lambda x, y: functional.softplus(x) + functional.huber_loss(x, y, reduction="none"),
    "picks": lambda x, y: (
        y.scatter_add(1, pick := y.argmax(1, keepdim=True), x.gather(1, pick)) + x.gather(0, y.argsort(0))
    ),
    "in place": overwrite,
    "random": lambda x, y: x * torch.randn_like(x) + functional.dropout(y) + torch.rand(()),
    "not finite": lambda x, y: x.log() + y / 0,
}


@pytest.mark.parametrize("shape", [(6, 3), (70, 64)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_replay_computes_what_torch_does(name, shape):
    function = with_gradient(FUNCTIONS[name])
    compiled, runs = counted(function)
    torch.manual_seed(0)
    for x, y in torch.randn(4, 2, *shape):
        with torch.random.fork_rng(devices=[]):
            expected = function(None, x, y)
        torch.testing.assert_close(compiled(None, x, y), expected, rtol=1e-3, atol=1e-3, equal_nan=True)
    assert len(runs) == 2, compiled.refusal


def test_columns_of_a_wider_matrix_are_read_rightly_however_far_apart():
    def function(_, x):
        part, other = x[:, -2:], x[:, :2]
        alone = [-part, part.abs().sqrt(), part.abs().log(), part.exp(), part.tanh(), part.clamp(-1, 1)]
        return [*alone, part + other, part - 1, part * other, part / 3, part.minimum(other), part < other]

    for width in range(2, 18):
        compiled = Compiled(function, nn.Module())
        for x in torch.randn(3, 67, width):
            torch.testing.assert_close(compiled(None, x), function(None, x))
        assert not compiled.refusal


def test_a_replay_reads_tables_of_any_length_and_each_new_number():
    compiled, runs = counted(lambda shared, rows: (shared[0][rows] - shared[1][rows]) * shared[2])
    for length in range(3, 7):
        table = torch.arange(float(length))
        other = table if length < 5 else torch.zeros(length)  # one tensor twice, as it is recorded
        result = compiled((table, other, torch.tensor(float(length))), torch.tensor([length - 1]))
    assert (result.item(), len(runs)) == (5 * 6, 2)


def test_a_replay_follows_weights_that_change_or_move():
    layer = nn.Linear(1, 1, bias=False)
    compiled, runs = counted(lambda _, x: layer(x), layer)
    for value in range(1, 9):
        if value == 5:
            layer.weight.data = layer.weight.data.clone()
        layer.weight.data.fill_(value)
        assert compiled(None, torch.ones(1, 1)).item() == value
    assert len(runs) == 4


def test_each_shape_and_each_plain_value_has_its_own_recording_and_few_are_kept():
    compiled, runs = counted(lambda _, x, power: (x**power).sum())
    for _ in range(3):
        assert [compiled(None, torch.full([n], 2.0), p).item() for n in (1, 3) for p in (1, 2)] == [
            2,
            4,
            6,
            12,
        ]
    assert len(runs) == 8
    for length in range(2 * SHAPES_KEPT):
        compiled(None, torch.ones(length), 1)
    assert len(compiled._tapes) == SHAPES_KEPT


OUTSIDE = [torch.zeros(1)]
UNREPEATABLE = {
    "a branch on a number": lambda table, x: x if x.sum() > 2 else -x,
    "a shape from numbers": lambda table, x: x[x > 2].sum(),
    "a whole table": lambda table, x: x * table.sum(),
    "a part of a table": lambda table, x: x * table[1:][x.long() * 0],
    "a tensor from outside": lambda table, x: x + OUTSIDE[0],
    "a way through Python": lambda table, x: x + torch.tensor(x.tolist()),
    "a way through NumPy": lambda table, x: x + torch.from_numpy(x.numpy() * 2),
}


@pytest.mark.parametrize("name", UNREPEATABLE)
def test_what_a_replay_would_get_wrong_is_left_to_torch(name):
    compiled, _ = counted(UNREPEATABLE[name])
    for value in range(5):
        table, x, OUTSIDE[0] = (torch.full([size], float(value)) for size in (3, 1, 1))
        assert compiled(table, x).equal(UNREPEATABLE[name](table, x))
    assert compiled.refusal


def test_a_module_that_keeps_count_is_left_to_torch():
    norm = nn.BatchNorm1d(1)
    compiled, _ = counted(lambda _, x: norm(x), norm)
    for _ in range(4):
        compiled(None, torch.tensor([[0.0], [1]]))
    assert compiled.refusal and norm.num_batches_tracked == 4


@pytest.mark.parametrize("calls", [lambda out: [out.zero_], lambda out: [lambda: out.view(7)]])
def test_a_kernel_that_is_wrong_or_fails_is_found_out_before_it_is_trusted(calls, monkeypatch):
    monkeypatch.setitem(kernels.KERNELS, torch.ops.aten.exp.default, lambda out, _: calls(out))
    compiled, _ = counted(lambda _, x: x.exp())
    assert [compiled(None, torch.zeros(1)).item() for _ in range(3)] == [1, 1, 1]
    assert "its replay" in compiled.refusal


def test_a_large_step_is_left_to_torch(monkeypatch):
    monkeypatch.setattr(recording, "MOST_BYTES", 100)
    compiled, runs = counted(lambda _, x: x + 1)
    assert [compiled(None, torch.full([26], value))[0] for value in range(3)] == [1, 2, 3]
    assert len(runs) == 3


def test_recording_does_not_import_torchs_compiler():
    program = """if True:
        import sys, torch
        from sideline.algorithms.compiled.step import Compiled
        compiled = Compiled(lambda _, x: x.sin() * x, torch.nn.Module())
        for _ in range(9):
            compiled(None, torch.ones(2))
        assert not compiled.refusal
        assert not {"torch._dynamo", "sympy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True)
