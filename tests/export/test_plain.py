"""The plain actor computes what the ONNX actor does, and no bytes can make it do harm."""

import numpy as np
import onnx
import pytest
from gymnasium.spaces import Box, Tuple

from scripts.vectors import ACTORS, FOLDER, cases, write_vectors
from sideline.adapt.teacher import fit_to_game
from sideline.algorithms.loading import load_algorithm
from sideline.algorithms.sac import SquashedHead
from sideline.export.actor import actor_graph, actor_weights
from sideline.export.plain.format import Function, Kind, read_graph
from sideline.export.plain.running import PlainActor
from sideline.export.plain.translating import translate
from sideline_client import SidelineError, Space
from sideline_client.acting.actor import Actor
from sideline_client.acting.checkpoints import ACTOR, Checkpoint
from tests.crafted import FIXTURE, craft, export, save
from tests.models.test_parity import ACTIONS, MEMORIES, OBSERVATIONS, VECTOR

STACK = Space("box", (2, 20, 22, 3), dtype="uint8", layout="image_hwc")
LISTS = Tuple([VECTOR, *(Box(-1, 1, shape) for shape in [(2,), (3,)])])


def onnx_actor(network):
    return actor_graph(network) + actor_weights(network)


def assert_agree(found, expected):
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values.reshape(len(values), -1), 1e-4, 1e-4, err_msg=name)


def assert_translates(network, model=None):
    model = model or onnx_actor(network)
    plain = PlainActor(b"".join(translate(model)))
    for inputs, expected in cases(network, Actor(model, seed=0), agents=2):
        found = plain.run(inputs)
        if isinstance(network.head, SquashedHead):  # which undoes a tanh, and so magnifies its last bit
            np.testing.assert_allclose(found["logp"][:, 0], expected.pop("logp"), atol=1e-2)
        assert_agree(found, expected)
    return plain


@pytest.mark.parametrize(
    ("observation", "network"),
    [
        *((space, {}) for space in OBSERVATIONS.values()),
        *((OBSERVATIONS["image_chw"], {"encoder": name}) for name in ("nature", "resnet", "fully_connected")),
        (Box(0, 1, (2, 6, 7)), {"encoder": "match3", "encoder_activation": "swish"}),
        (LISTS, {"normalize": False}),
        (STACK, {}),
        (Space("tuple", parts=(Space("box", (3,)), *[OBSERVATIONS["entities"]] * 2)), {"entities": "joint"}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_sensor_is_translated(observation, network):
    assert_translates(craft(observation, ACTIONS["hybrid"], network={"hidden": [16]} | network).network)


@pytest.mark.parametrize(
    ("algo", "action", "memory"),
    [
        ("ppo", "continuous", "attention+previous"),
        ("ppo", "binary", "lstm+previous"),
        ("impala", "discrete", "attention"),
        ("poca", "hybrid", "lstm"),
        ("bc", "branches", "none"),
        ("dqn", "discrete", "lstm+previous"),
        ("sac", "bounded", "lstm+previous"),
        ("frugal", "hybrid", "none"),
    ],
)
def test_every_algorithm_and_memory_is_translated(algo, action, memory):
    assert_translates(craft(VECTOR, ACTIONS[action], algo, around=1000, memory=MEMORIES[memory]).network)


def test_an_older_policy_that_sees_a_rescaled_camera_is_translated():
    old, new = (craft(Box(0, 255, (side, 20, 3), np.uint8), ACTIONS["discrete"]).network for side in (20, 30))
    fit_to_game(old, new)
    assert_translates(old)


@pytest.mark.parametrize(
    "path", sorted(FIXTURE.parent.rglob("checkpoints/*/*/" + ACTOR)), ids=lambda p: p.parts[-3]
)
def test_the_stored_actors_of_earlier_releases_are_translated(path):
    assert_translates(load_algorithm(Checkpoint.open(path.parent)).network, path.read_bytes())


def test_a_new_version_is_only_a_new_block():
    rehearsal = craft(OBSERVATIONS["nested"], ACTIONS["hybrid"], memory=MEMORIES["lstm+previous"])
    first = translate(onnx_actor(rehearsal.network))
    for tensor in rehearsal.network.state_dict().values():
        tensor.zero_()
    second = translate(onnx_actor(rehearsal.network))
    assert first.graph == second.graph
    assert first.block != second.block and len(first.block) == len(second.block)


def test_a_usual_network_takes_one_operation_for_each_layer_and_copies_nothing():
    network = craft(LISTS, Box(-1, 1, (2,)), network={"hidden": [16, 16], "activation": "swish"}).network
    graph = assert_translates(network).graph
    playing = [Kind(op.kind).name for op in graph.operations[: graph.header.playing]]
    assert playing == ["SCALE"] * 3 + ["DENSE"] * 3 + ["MULTIPLY", "ADD", "SCALE"]


def test_an_operation_that_it_cannot_hold_is_refused_by_name():
    model = onnx.load_model_from_string(onnx_actor(craft(VECTOR, ACTIONS["discrete"]).network))
    next(node for node in model.graph.node if node.op_type == "Tanh").op_type = "Erf"
    with pytest.raises(SidelineError, match="the operation 'Erf' is not among"):
        translate(model.SerializeToString())


def test_an_export_replaces_an_earlier_one_and_is_what_a_server_sends(tmp_path):
    checkpoint = save(craft(VECTOR, Box(-1, 1, (2,)), memory=MEMORIES["lstm+previous"]), tmp_path / "run")
    paths = {export(checkpoint, "plain", tmp_path) for _ in range(2)}
    assert set(tmp_path.iterdir()) == paths | {tmp_path / "run"}
    assert paths.pop().read_bytes() == b"".join(translate(checkpoint.read(ACTOR)))


def run_vector(path, playing=False):
    """As docs/plain-actor.md describes the files."""
    actor = PlainActor(path.read_bytes())
    graph = actor.graph
    ends = np.cumsum([count for _, count in (graph.inputs | graph.outputs).values()])
    table = np.fromfile(path.with_suffix(".cases"), "<f4").reshape(-1, ends[-1])
    columns = dict(zip(graph.inputs | graph.outputs, np.split(table, ends[:-1], axis=1), strict=True))
    if playing:
        del graph.operations[graph.header.playing :]
    outputs = ["action", "next_state"] if playing else graph.outputs
    assert_agree(actor.run(columns), {name: columns[name] for name in outputs})


@pytest.mark.parametrize("playing", [False, True])
@pytest.mark.parametrize("name", ACTORS)
def test_the_vectors_hold(name, playing):
    run_vector(FOLDER / f"{name}.plain", playing)


def test_the_vectors_have_every_kind_and_function_and_their_script_makes_them_all(tmp_path):
    write_vectors(tmp_path)
    made, kept = ({path.relative_to(top) for path in top.rglob("*")} for top in (tmp_path, FOLDER))
    assert made == kept
    operations = [op for path in FOLDER.glob("*.plain") for op in read_graph(path.read_bytes()).operations]
    assert {op.kind for op in operations} == set(Kind)
    assert {op.function for op in operations} == set(Function)


def test_each_damaged_vector_is_refused():
    paths = list((FOLDER / "damaged").iterdir())
    assert len(paths) > 30
    for path in paths:
        with pytest.raises(SidelineError, match="cannot be a plain actor"):
            PlainActor(path.read_bytes())


@pytest.mark.parametrize("name", ["hybrid", "camera"])
def test_whatever_passes_the_checks_can_be_run(name):
    data, random, accepted = (FOLDER / f"{name}.plain").read_bytes(), np.random.default_rng(0), 0
    graph = read_graph(data)
    for _ in range(400):
        words = np.frombuffer(data, "<i4").copy()
        place = random.integers((len(graph.to_bytes()) - len(graph.text)) // 4)
        words[place] = random.choice(
            [0, 1, -1, words[place] + 1, words[place] // 2, graph.header.memory_size]
        )
        try:
            actor = PlainActor(words.tobytes())
        except SidelineError:
            continue
        accepted += 1
        actor.run({name: np.ones((1, count)) for name, (_, count) in actor.graph.inputs.items()})
    assert 40 < accepted < 360
