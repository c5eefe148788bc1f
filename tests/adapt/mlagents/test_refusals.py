"""Files that are damaged, or are not what they seem."""

import os

import onnx
import pytest
import torch

from sideline.adapt.mlagents.finding import find_policy
from sideline.cli.export import export as export_command
from sideline.config.mlagents.results import find_models
from sideline.config.recorded import recorded
from sideline.demonstrations.reading import read_demonstrations
from sideline_client import SidelineError
from tests.crafted import craft, export, save
from tests.games.unity.outside import needs_trainer
from tests.policies.standins import SPACES


def refusal(path):
    with pytest.raises(SidelineError) as raised:
        find_policy(path, None, None)
    assert str(path) in str(raised.value)
    return str(raised.value)


@needs_trainer
@pytest.mark.parametrize("name", ["3DBall-700.onnx", "3DBall-700.pt"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_file_that_is_cut_off_is_refused(results, tmp_path, name, share):
    data = (results / "3DBall" / name).read_bytes()
    (tmp_path / name).write_bytes(data[: int(len(data) * share)])
    assert "cut off" in refusal(tmp_path / name)


@needs_trainer
def test_one_changed_bit_in_a_pts_weights_is_refused(results, tmp_path):
    weights = torch.load(path := results / "3DBall/checkpoint.pt", weights_only=True)["Policy"]
    data = bytearray(path.read_bytes())
    data[data.index(weights["network_body._body_endoder.seq_layers.2.weight"].numpy().tobytes())] ^= 1
    (tmp_path / "a.pt").write_bytes(data)
    assert "is damaged" in refusal(tmp_path / "a.pt")


@pytest.mark.parametrize(("zipped", "cause"), [(True, r"mkdir"), (False, "another format")])
def test_no_code_in_a_pt_is_run(tmp_path, zipped, cause):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    torch.save({"Policy": Marker()}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    assert cause in refusal(tmp_path / "a.pt")
    assert not (tmp_path / "marker").exists()


@needs_trainer
@pytest.mark.parametrize(
    ("name", "was", "now"),
    [("3DBall", "Sigmoid", "Tanh"), ("Nature", "LeakyRelu", "Relu"), ("Lists", "Sqrt", "Abs")],
)
def test_a_graph_that_computes_something_else_with_the_same_weights_is_refused(
    results, tmp_path, name, was, now
):
    model = onnx.load(results / f"{name}.onnx")
    node = next(node for node in model.graph.node if node.op_type == was)
    node.CopyFrom(onnx.helper.make_node(now, node.input, node.output))
    onnx.save(model, tmp_path / "a.onnx")
    assert "its output is off by" in refusal(tmp_path / "a.onnx")


@needs_trainer
def test_an_input_that_does_not_fit_the_weights_is_refused_before_it_is_allocated(results, tmp_path):
    model = onnx.load(results / "Nature.onnx")
    model.graph.input[0].type.tensor_type.shape.dim[2].dim_value = 1 << 40
    onnx.save(model, tmp_path / "a.onnx")
    assert "it would observe" in refusal(tmp_path / "a.onnx")


@needs_trainer
def test_a_hypernetwork_is_refused_by_name_and_with_what_to_do(results):
    message = refusal(results / "Goal.onnx")
    assert "goal sensor" in message
    assert "goal_conditioning_type: none" in message


def test_a_file_of_another_kind_is_refused_as_what_it_is(tmp_path):
    own = export(save(craft(SPACES.observation, SPACES.action), tmp_path / "run"), "unity", tmp_path)
    assert "no .onnx or .pt file" in refusal(own)
    assert "an export of Sideline's" in refusal(own.rename(tmp_path / "own.onnx"))
    torch.save(torch.nn.Linear(2, 2).state_dict(), tmp_path / "other.pt")
    assert "not a checkpoint of mlagents-learn" in refusal(tmp_path / "other.pt")


@pytest.mark.parametrize("read", [find_models, recorded, read_demonstrations])
def test_a_path_that_cannot_be_looked_at_is_refused_in_words(tmp_path, read):
    with pytest.raises(SidelineError, match="Cannot read"):
        read(tmp_path / ("a" * 300))


def test_no_command_passes_over_best_for_a_model_of_mlagents(tmp_path):
    (tmp_path / "Ball.onnx").touch()
    with pytest.raises(SidelineError, match="--best is for Sideline's own runs"):
        export_command.__wrapped__({}, tmp_path, "onnx", tmp_path / "out.onnx", best=True)
