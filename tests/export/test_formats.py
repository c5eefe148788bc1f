import zipfile

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

from sideline.algorithms.loading import load_algorithm
from sideline.export.formats import write_export
from sideline_client import Policy, SidelineError, Space
from sideline_client.protocol.spaces import Spaces
from tests.crafted import OnnxFile, TorchFile, craft, export, save

ACTIONS = Dict([("move", Discrete(6)), ("aim", Box(-2, 2, (2,)))])


def entities(count):
    return Space("box", (count, 4), layout="entities")


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return save(
        craft(entities(6), ACTIONS, memory={"kind": "lstm", "size": 8}), tmp_path_factory.mktemp("run")
    )


@pytest.fixture(scope="module")
def files(checkpoint, tmp_path_factory):
    return {
        name: export(checkpoint, name, tmp_path_factory.mktemp(name)) for name in ("onnx", "unity", "torch")
    }


@pytest.fixture(scope="module", params=["onnx", "unity", "torch"])
def model(request, files):
    return (TorchFile if request.param == "torch" else OnnxFile)(files[request.param])


def run(model, observations, state=None):
    """The greedy `aim`, `move` and the next state, side by side."""
    rows = len(observations)
    state = np.zeros((rows, 17), np.float32) if state is None else state
    inputs = {"observation": observations, "mask": np.ones((rows, 6), bool), "state": state}
    inputs |= {
        "obs_0": observations,
        "action_masks": np.ones((rows, 6), np.float32),
        "recurrent_in": state[:, None],
    }
    outputs = model(inputs)
    names = ["action.aim", "action.move", "next_state"]
    names += ["deterministic_continuous_actions", "deterministic_discrete_actions", "recurrent_out"]
    return np.hstack([outputs[name].reshape(rows, -1) for name in names if name in outputs])


@pytest.mark.parametrize("rows", [1, 7, 64])
def test_each_row_of_a_batch_is_as_it_would_be_alone(model, rows):
    random = np.random.default_rng(rows)
    observations, state = np.float32(random.normal(size=(rows, 6, 4))), np.float32(random.random((rows, 17)))
    alone = [run(model, observations[[row]], state[[row]])[0] for row in range(rows)]
    np.testing.assert_allclose(run(model, observations, state), alone, atol=1e-5)


def crowds(padded_to):
    """Rows with no entity, one, and six."""
    observations = np.zeros((3, padded_to, 4), np.float32)
    present = np.random.default_rng(0).normal(size=(6, 4))
    observations[1, :1], observations[2, :6] = present[:1], present
    return observations


def test_an_export_agrees_with_the_checkpoint_for_no_entity_one_and_the_most(model, checkpoint):
    actions, (state,), _ = Policy.from_checkpoint(checkpoint.path).compute_actions(crowds(6))
    found = run(model, crowds(6))
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found, np.column_stack([actions["aim"], actions["move"], state]), atol=1e-4)


@pytest.mark.parametrize("format_name", ["onnx", "unity"])
def test_more_padding_changes_nothing(format_name, files, tmp_path):
    roomier = save(
        craft(entities(11), ACTIONS, memory={"kind": "lstm", "size": 8}), tmp_path
    )  # the same weights
    found = run(OnnxFile(export(roomier, format_name, tmp_path)), crowds(11))
    np.testing.assert_allclose(found, run(OnnxFile(files[format_name]), crowds(6)), atol=1e-5)


def test_the_onnx_file_names_its_parts_and_holds_its_spaces(files, checkpoint):
    model = OnnxFile(files["onnx"])
    assert model.inputs == ["observation", "mask", "state"]
    assert [(value.name, value.type) for value in model.session.get_outputs()][:2] == [
        ("action.move", "tensor(int64)"),
        ("action.aim", "tensor(float)"),
    ]
    assert Spaces.from_json(model.session.get_modelmeta().custom_metadata_map["spaces"]) == checkpoint.spaces


def test_the_torch_file_holds_no_pickle(files):
    with zipfile.ZipFile(files["torch"]) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert not any(data for name, data in contents.items() if name.endswith((".pt", ".pkl")))
    assert not any(b'"use_pickle": true' in data for data in contents.values())


@pytest.mark.parametrize("format_name", ["onnx", "unity"])
@pytest.mark.parametrize("actions", [Discrete(6), Box(-2, 2, (2,))], ids=["discrete", "continuous"])
def test_an_export_that_chooses_otherwise_is_refused_and_the_last_file_stays(format_name, actions, tmp_path):
    checkpoint = save(craft(Box(-1, 1, (5,)), actions, around=1000), tmp_path)
    network, path = load_algorithm(checkpoint).network, tmp_path / "model.onnx"
    network.sensors.parts[0].mean.zero_()  # as if the normaliser had been left out
    path.write_text("the last export")
    with pytest.raises(SidelineError, match="where the checkpoint chooses"):
        write_export(network, checkpoint, format_name, path)
    assert path.read_text() == "the last export"


def test_an_export_cannot_overwrite_part_of_a_checkpoint(checkpoint):
    with pytest.raises(SidelineError, match="inside a checkpoint"):
        write_export(load_algorithm(checkpoint).network, checkpoint, "onnx", checkpoint.path / "actor.onnx")


def test_keys_that_would_give_two_inputs_one_name_are_refused(tmp_path):
    observations = Dict({"a": Dict({"b": Discrete(2)}), "a.b": Discrete(2)})
    with pytest.raises(SidelineError, match=r"'observation\.a\.b'"):
        export(save(craft(observations, Discrete(2)), tmp_path), "onnx", tmp_path)


@pytest.mark.parametrize(
    ("format_name", "output"), [("onnx", "action"), ("unity", "deterministic_continuous_actions")]
)
def test_an_export_keeps_within_bounds_that_float32_cannot_hold(tmp_path, format_name, output):
    rehearsal = craft(Box(-1, 1, (3,)), Box(-0.1, 0.1, (2,), np.float64))
    rehearsal.network.head.output.bias.data[:] = rehearsal.network.layout.scale.new_tensor([-100, 100])
    model = OnnxFile(export(save(rehearsal, tmp_path / "run"), format_name, tmp_path))
    ((low, high),) = model(dict.fromkeys(model.inputs, np.zeros((1, 3), np.float32)))[output].tolist()
    assert -0.1 <= low < -0.099999 < 0.099999 < high <= 0.1
