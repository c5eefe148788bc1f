import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from onnx import numpy_helper

from sideline.algorithms.loading import load_algorithm
from sideline.export.formats import write_export
from sideline_client import Policy, SidelineError, Space
from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.sensors import find_sensors, read_column
from tests.crafted import OnnxFile, craft, export, save
from tests.games.unity.outside import UNITY_FILES, needs_unity_files
from tests.games.unity.standin.sensors import png_image


def vector(size):
    return Space("box", (size,))


def sticks(count):
    return Space("box", (count,), low=(-1.0,), high=(1.0,), spread=3.0)


def buttons(*sizes):
    return Space("multi_discrete", (len(sizes),), sizes=sizes)


def both(*parts):
    return Space("tuple", parts=parts)


CAMERA = Space("box", (20, 20, 6), dtype="uint8", layout="image_hwc")
BUFFER = Space("box", (20, 23), layout="entities")
HYBRID = both(sticks(2), buttons(2, 3))

# Models from Unity's own trainer, and the spaces that the bridge declares for their games.
OFFICIAL = {
    "3DBall": (vector(8), sticks(2), "none"),
    "Basic": (vector(20), buttons(3), "none"),
    "Hallway": (both(vector(105), vector(3)), buttons(5), "lstm"),
    "PushBlockCollab": (both(CAMERA, vector(10)), buttons(7), "none"),
    "Sorter": (both(BUFFER, vector(10), vector(8)), buttons(3, 3, 3), "none"),
    "hybrid0vis8vec_2c_2_3d_v2_0": (vector(8), HYBRID, "none"),
}


def unity_model(folder, *spaces, **settings):
    checkpoint = save(craft(*spaces, **settings), folder)
    return export(checkpoint, "unity", folder), Policy.from_checkpoint(checkpoint.path, seed=0)


def interface(model):
    """Each input's and output's type and shape, and each constant. A memory may be of any size."""
    stored = {tensor.name: numpy_helper.to_array(tensor).tolist() for tensor in model.graph.initializer}
    passed_on = (node for node in model.graph.node if node.op_type == "Identity" and node.input[0] in stored)
    outputs = {value.name for value in model.graph.output}
    constants = {node.output[0]: stored[node.input[0]] for node in passed_on if node.output[0] in outputs}
    (memory_size,) = constants.pop("memory_size")
    tensors = {}
    for value in [*model.graph.input, *model.graph.output]:
        shape = [side.dim_value or "batch" for side in value.type.tensor_type.shape.dim]
        if value.name.startswith("recurrent"):
            if not memory_size:  # one of Unity's models has these, and does not use them
                continue
            assert shape[1:] == [1, memory_size]
            shape = "memory"
        tensors[value.name] = value.type.tensor_type.elem_type, shape
    return tensors, constants, memory_size > 0


def operators(model):
    return {node.op_type for node in model.graph.node}


@pytest.fixture(scope="module")
def official():
    return {name: onnx.load(UNITY_FILES / "models" / f"{name}.onnx") for name in OFFICIAL}


@needs_unity_files
@pytest.mark.parametrize(
    ("name", "algo"),
    [*((name, "ppo") for name in OFFICIAL), ("hybrid0vis8vec_2c_2_3d_v2_0", "sac"), ("Sorter", "dqn")],
)
def test_names_types_shapes_constants_and_operators_are_those_of_unitys_own_model(
    name, algo, official, tmp_path
):
    observation, action, memory = OFFICIAL[name]
    ours, theirs = (
        onnx.load(unity_model(tmp_path, observation, action, algo, memory=memory)[0]),
        official[name],
    )
    (tensors, *rest), (their_tensors, *their_rest) = interface(ours), interface(theirs)
    # Unity's older models have no deterministic outputs. In the newer ones they are like the sampled ones.
    sampled = {
        key: value
        for key, value in their_tensors.items()
        if key in ("continuous_actions", "discrete_actions")
    }
    assert tensors == their_tensors | {f"deterministic_{key}": value for key, value in sampled.items()}
    assert rest == their_rest
    assert ours.opset_import[0].version == theirs.opset_import[0].version
    assert ours.ir_version in {model.ir_version for model in official.values()}
    # These six models happen not to use the following, which both of Unity's engines document.
    documented = {"Relu", "Tanh", *(["Abs", "Gather"] if algo == "dqn" else [])}
    assert operators(ours) <= documented.union(*map(operators, official.values()))


@pytest.mark.parametrize(("algo", "action"), [("ppo", HYBRID), ("sac", HYBRID), ("dqn", buttons(2, 3))])
def test_sampled_actions_are_drawn_as_the_checkpoint_draws_them(algo, action, tmp_path):
    onnxruntime.set_seed(1)
    path, policy = unity_model(tmp_path, vector(3), action, algo)
    observations, mask = np.ones((20_000, 3), np.float32), np.tile(np.float32([1, 1, 1, 0, 1]), (20_000, 1))
    outputs = OnnxFile(path)({"obs_0": observations, "action_masks": mask})
    found = np.hstack(
        [outputs[name] for name in ("continuous_actions", "discrete_actions") if name in outputs]
    )
    expected = np.hstack(action.split(policy.compute_actions(observations, explore=True, masks=mask)[0]))
    assert expected.std(0).min() > 0.05
    np.testing.assert_allclose([found.mean(0), found.std(0)], [expected.mean(0), expected.std(0)], atol=0.03)


def test_no_forbidden_choice_is_ever_drawn_even_if_it_scores_best(tmp_path):
    onnxruntime.set_seed(1)
    path, policy = unity_model(tmp_path, vector(3), buttons(210))
    observations, mask = np.ones((10_000, 3), np.float32), np.zeros((10_000, 210), np.float32)
    legal = np.argsort(policy.compute_single_action(observations[0])[2]["action_dist_inputs"])[:3]
    mask[:, legal], model = 1, OnnxFile(path)
    in_unity = [model({"obs_0": observations, "action_masks": mask})["discrete_actions"] for _ in range(10)]
    in_python = [policy.compute_actions(observations, explore=True, masks=mask)[0] for _ in range(10)]
    assert set(np.unique(in_unity)) == set(np.unique(in_python)) == set(legal)


@pytest.mark.parametrize(("algo", "action"), [("ppo", HYBRID), ("dqn", buttons(2, 3))])
def test_the_model_runs_on_nothing_but_zeros_as_sentis_does_to_read_its_constants(algo, action, tmp_path):
    model = OnnxFile(unity_model(tmp_path, both(CAMERA, BUFFER), action, algo, memory="lstm")[0])
    inputs = {value.name: np.zeros((1, *value.shape[1:]), np.float32) for value in model.session.get_inputs()}
    outputs = model(inputs)
    assert all(np.isfinite(output).all() for output in outputs.values())
    assert (outputs["version_number"], outputs["memory_size"]) == ([3], [inputs["recurrent_in"].shape[2]])


def test_a_picture_gives_the_same_actions_as_bytes_as_a_png_and_in_unitys_own_layout(tmp_path):
    picture = np.random.default_rng(0).integers(256, size=(20, 28, 3), dtype=np.uint8)
    (sensor,) = find_sensors(unity.Record(observations=[png_image(picture)]), package_major=3)
    path, policy = unity_model(tmp_path, sensor.space, sticks(4))
    decoded = read_column(sensor, [png_image(picture)], ImageOrder.HWC)[0]
    as_bytes, as_png, flipped = (
        policy.compute_single_action(each)[0] for each in (picture, decoded, picture[::-1])
    )
    in_unity = OnnxFile(path)({"obs_0": np.float32(picture.transpose(2, 0, 1)[None] / 255)})
    np.testing.assert_allclose(
        [as_png, in_unity["deterministic_continuous_actions"][0]], [as_bytes] * 2, atol=1e-4
    )
    assert np.abs(flipped - as_bytes).max() > 0.01


def as_barracuda_feeds(sensor):
    """It stores the input [entities, features] as width = features, channels = entities, channels last."""
    entities, features = sensor.shape
    given = np.zeros_like(sensor)
    for index, value in enumerate(sensor.flat):  # as a sensor writes
        width, channel = divmod(index, entities)
        given[channel, width] = value
    assert width == features - 1
    return given


@pytest.mark.parametrize("layout", ["entities", "flat"])
def test_a_sensor_with_two_sides_has_a_model_for_sentis_and_one_for_barracuda(layout, tmp_path):
    checkpoint = save(craft(Space("box", (5, 3), layout=layout), sticks(4)), tmp_path)
    seen = np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    seen[3:] = 0
    expected = Policy.from_checkpoint(checkpoint.path).compute_single_action(seen)[0]
    for name, packages, right, wrong in [
        ("unity", "3.0 and later", seen, as_barracuda_feeds(seen)),
        ("unity-barracuda", "2.x", as_barracuda_feeds(seen), seen),
    ]:
        note = write_export(load_algorithm(checkpoint).network, checkpoint, name, path := tmp_path / name)
        actions = OnnxFile(path)({"obs_0": np.stack([right, wrong])})["deterministic_continuous_actions"]
        np.testing.assert_allclose(actions[0], expected, atol=1e-4)
        assert np.abs(actions[1] - expected).max() > 0.001
        assert note.startswith(f"It is for ML-Agents {packages} only") and onnx.load(path).doc_string == note


@pytest.mark.parametrize(("algo", "action"), [("ppo", HYBRID), ("dqn", buttons(2, 3))])
def test_the_graph_keeps_to_what_both_importers_take(algo, action, tmp_path):
    graph = onnx.load(unity_model(tmp_path, both(CAMERA, BUFFER), action, algo, memory="lstm")[0]).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in graph.node:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type in ("Gemm", "Conv"):  # Barracuda drops a Gemm's bias unless both are constants
            assert set(node.input[1:]) <= set(constants)
            assert attributes.get("alpha", 1) == attributes.get("beta", 1) == 1
        if node.op_type == "Softmax":  # their defaults differ
            assert "axis" in attributes
    assert {tensor.data_type for tensor in constants.values()} <= {
        onnx.TensorProto.FLOAT,
        onnx.TensorProto.INT64,
    }


@pytest.mark.parametrize(
    ("observation", "action", "memory", "cause"),
    [
        (vector(3), Discrete(2), "attention", "attention"),
        (vector(3), Discrete(2), {"kind": "lstm", "prev_reward": True}, "--prev-reward"),
        (vector(3), MultiDiscrete([2], start=[1]), "none", "count from 0"),
        (Box(0, 1, (2, 2, 2, 2)), Discrete(2), "none", r"observation 0 has the shape \[2, 2, 2, 2\]"),
    ],
)
def test_what_unity_cannot_run_is_refused_with_the_reason(observation, action, memory, cause, tmp_path):
    with pytest.raises(SidelineError, match=f"Unity cannot run this policy: .*{cause}"):
        unity_model(tmp_path, observation, action, memory=memory)
    assert not list(tmp_path.glob("*.unity*"))
