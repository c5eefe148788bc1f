import json
import subprocess

import numpy as np
import onnx
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from sideline_client import Policy, SidelineError, Space
from sideline_client.games.godot.spaces import action_space, find_sensors
from sideline_client.games.options import ImageOrder
from tests.crafted import OnnxFile, craft, export, save
from tests.games.godot.outside import GODOT_RL_PYTHON, needs_godot_rl

SEES = {"rays": {"space": "box", "size": [2, 3]}, "gear": {"space": "discrete", "size": 4}}
STEER, AIM = ({"action_type": "continuous", "size": size} for size in (1, 2))
WALK, BITE = ({"action_type": "discrete", "size": size} for size in (6, 2))
MIXED = {"walk": WALK, "steer": STEER, "bite": BITE, "aim": AIM}
NUMBERS = Box(-1, 1, (3,))


def godot_model(folder, heads, algo="ppo"):
    sees = Space("dict", parts=tuple(sensor.space for sensor in find_sensors(SEES, ImageOrder.HWC)))
    checkpoint = save(craft(sees, action_space(heads), algo), folder)
    return export(checkpoint, "godot", folder), Policy.from_checkpoint(checkpoint.path)


def read_as_the_plugin_does(output, heads):
    means_only = all(head["action_type"] == "continuous" for head in heads.values())
    means_only &= len(output) == sum(head["size"] for head in heads.values())
    action = {}
    for name, head in heads.items():
        values, output = output[: head["size"]], output[head["size"] :]
        if head["action_type"] == "discrete":
            action[name] = values.argmax() if values.max() > 0 else 0  # some versions start from 0
        else:
            action[name], output = values.clip(-1, 1), output[0 if means_only else head["size"] :]
    assert not len(output)
    return action


@pytest.mark.parametrize(
    ("algo", "heads"),
    [
        ("ppo", MIXED),
        ("ppo", {"steer": STEER, "aim": AIM}),
        ("sac", {"steer": STEER, "aim": AIM}),
        ("dqn", {"walk": WALK, "bite": BITE}),
    ],
)
def test_the_plugin_plays_what_the_checkpoint_would(tmp_path, algo, heads):
    path, policy = godot_model(tmp_path, heads, algo)
    model, random = OnnxFile(path), np.random.default_rng(0)
    assert (model.inputs, model.outputs) == (["rays", "gear", "state_ins"], ["output", "state_outs"])
    for _ in range(50):
        seen = {"rays": random.normal(size=(2, 3)), "gear": random.integers(4)}
        inputs = {name: np.float32(value).reshape(1, -1) for name, value in seen.items()}
        output = model(inputs | {"state_ins": np.ones(1, np.float32)})["output"][0]
        assert model.session.get_outputs()[0].shape[1] == len(output)
        played = read_as_the_plugin_does(output, heads)
        for name, value in policy.compute_single_action(seen)[0].items():
            np.testing.assert_allclose(played[name], value, atol=1e-5)


@needs_godot_rl
def test_the_plugins_own_version_of_onnx_runtime_runs_it(tmp_path):
    path, _ = godot_model(tmp_path, MIXED)
    inputs = {"rays": [[0.5] * 6], "gear": [[2.0]], "state_ins": [1.0]}
    script = (
        "import onnxruntime as ort; assert ort.__version__ == '1.15.1';"
        f"print(ort.InferenceSession({str(path)!r}).run(['output'], {inputs})[0].tolist())"
    )
    theirs = json.loads(subprocess.check_output([GODOT_RL_PYTHON, "-c", script]))
    ours = OnnxFile(path)({name: np.float32(values) for name, values in inputs.items()})["output"]
    np.testing.assert_allclose(theirs, ours, atol=1e-5)


def test_a_policy_from_another_game_takes_the_plugins_usual_key(tmp_path):
    path = export(save(craft(NUMBERS, MultiDiscrete([3, 2])), tmp_path), "godot", tmp_path)
    assert [value.name for value in onnx.load_from_string(path.read_bytes()).graph.input] == [
        "obs",
        "state_ins",
    ]


@pytest.mark.parametrize("key", ["my rays", "1"])
def test_an_input_takes_its_key_whatever_that_is(tmp_path, key):
    sees = Space("dict", parts=(Space("box", (2,), name=key), Space("box", (1,), name="0")))
    path = export(save(craft(sees, Discrete(2)), tmp_path), "godot", tmp_path)
    assert OnnxFile(path).inputs == [key, "0", "state_ins"]


@pytest.mark.parametrize(
    ("sees", "does", "settings", "reason"),
    [
        (NUMBERS, Discrete(2), {"memory": {"kind": "lstm"}}, "keeps no memory"),
        (Box(0, 255, (36, 36, 3), np.uint8), Discrete(2), {}, "only flat numbers"),
        (Space("tuple", parts=(Space("box", (1,)),) * 2), Discrete(2), {}, "would be named 'obs'"),
        (NUMBERS, Discrete(2, start=1), {}, "count from 0"),
        (NUMBERS, Box(-2, 2, (1,)), {}, "clamps actions"),
    ],
)
def test_what_the_plugin_cannot_run_is_refused(tmp_path, sees, does, settings, reason):
    with pytest.raises(SidelineError, match=f"Godot cannot run this policy: .*{reason}"):
        export(save(craft(sees, does, **settings), tmp_path), "godot", tmp_path)
