"""The user's own modules, as a trunk and as encoders."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import nn

from sideline.algorithms import ALGORITHMS
from sideline.algorithms.loading import load_algorithm
from sideline.config.algorithms import SETTINGS
from sideline.config.loading import load_config
from sideline.config.schema import Config
from sideline.export.formats import write_export
from sideline.learner.training_policy import TrainingPolicy
from sideline_client import SidelineError, Status
from sideline_client.acting.checkpoints import Checkpoint
from tests.rehearsal import Rehearsal
from tests.teachers import teach_alone

SIGHT = Dict(camera=Box(0, 255, (20, 24, 3), np.uint8), rays=Box(-9, 9, (5,)), weapon=Discrete(3))
HERE = "tests.models.test_own"
MODULES = {"trunk": f"{HERE}:Residual", "encoders": {"camera": f"{HERE}:Camera", "1": f"{HERE}:Residual"}}


class Residual(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.first, self.second = nn.Linear(np.prod(inputs), 12), nn.Linear(12, 12)
        self.dropout = nn.Dropout(0.5)

    def forward(self, x):
        x = self.first(x)
        return x + self.dropout(self.second(x.relu()))


class Camera(nn.Sequential):
    def __init__(self, shape):
        assert shape == (3, 20, 24)
        pretrained = nn.Conv2d(3, 3, 1).requires_grad_(False)
        super().__init__(pretrained, nn.Conv2d(3, 2, 4, 4), nn.ReLU(inplace=True), nn.Flatten())


def gelu(inputs):
    return nn.Sequential(nn.Linear(inputs, 4), nn.GELU())


def unflattened(shape):
    return nn.Conv2d(3, 2, 4, 4)


def across_rows(inputs):
    return nn.Softmax(dim=0)


def policy(modules, algo="ppo", sees=SIGHT, actions=3, resumed=None, donor=None):
    settings = SETTINGS[algo].model_validate({"algo": algo, "modules": modules})
    spaces = Rehearsal(sees, Discrete(actions)).spaces
    return TrainingPolicy("p", spaces, settings, Config(device="cpu"), resumed, donor)


def seen(random, rows=8):
    images = random.integers(256, size=(rows, 20, 24, 3))
    return {"camera": images, "rays": random.normal(3, 2, (rows, 5)), "weapon": np.arange(rows) % 3}


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_trains_all_their_weights_but_the_frozen(algo):
    settings = {"batch_size": 32, "modules": MODULES}
    if "replay" in SETTINGS[algo].model_fields:
        settings |= {"warmup": 8, "replay_ratio": 4, "minibatch_size": 16}
    rehearsal, random, agents = (
        Rehearsal(SIGHT, Discrete(3), algo, **settings),
        np.random.default_rng(0),
        np.arange(8),
    )
    own = {key: tensor for key, tensor in rehearsal.network.state_dict().items() if "head" not in key}
    before = {key: tensor.clone() for key, tensor in own.items()}
    for tick in range(24):
        status = [Status.FIRST, Status.RUNNING, Status.RUNNING, Status.TERMINATED][tick % 4]
        shown = {"actions": agents % 3} if algo == "bc" and status != Status.TERMINATED else {}
        rehearsal.step(agents, np.full(8, status), random.random(8), seen(random), groups=np.ones(8), **shown)
        rehearsal.learn()
    if algo == "bc":
        teach_alone(rehearsal, 2)
    after = rehearsal.network.state_dict()
    unchanged = [key.partition("encoder.")[2] for key in own if torch.equal(before[key], after[key])]
    assert len(own) == 14 and unchanged == ["module.0.weight", "module.0.bias"]


def test_an_encoder_gets_an_image_from_0_to_1_with_its_channels_first_and_dropout_is_off():
    network, given = policy(MODULES).algorithm.train().network, []
    network.sensors.parts[0].encoder.module.register_forward_pre_hook(lambda _, inputs: given.extend(inputs))
    columns = [torch.from_numpy(column) for column in seen(np.random.default_rng(0)).values()]
    first, second = (network.step(columns, *[torch.zeros(0)] * 3)[0] for _ in range(2))
    torch.testing.assert_close(given[0], columns[0].permute(0, 3, 1, 2) / 255)
    assert torch.equal(first, second)


@pytest.mark.parametrize("format_name", ["onnx", "unity", "torch", "plain"])
def test_they_are_exported(format_name, tmp_path):
    saved = Checkpoint.open(policy(MODULES).save(tmp_path))
    write_export(load_algorithm(saved, trust_code=True).network, saved, format_name, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size > 4 * 12 * 48


@pytest.mark.parametrize("format_name", ["unity", "plain"])
def test_a_format_that_cannot_hold_one_names_the_operation(format_name, tmp_path):
    made = policy({"trunk": f"{HERE}:gelu"})
    with pytest.raises(SidelineError, match=r"cannot .*'Erf'"):
        write_export(
            made.algorithm.network, Checkpoint.open(made.save(tmp_path)), format_name, tmp_path / "m"
        )


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ({"trunk": "nowhere:Trunk"}, "Cannot import 'nowhere' for modules.trunk"),
        ({"trunk": "torch.nn:Linear"}, "modules.trunk is torch.nn:Linear, which fails .* 'out_features'"),
        ({"trunk": "builtins:str"}, "not a torch module"),
        ({"encoders": {"camera": f"{HERE}:unflattened"}}, r"gives a tensor of \[2, 2, 5, 6\] for 2 rows"),
        (
            {"encoders": {"sonar": f"{HERE}:Camera"}},
            r"names 'sonar', but the game has observation 0 \('camera'\)",
        ),
        ({"trunk": f"{HERE}:across_rows"}, "depends on chance or on the other rows"),
        ({"trunk": "torch.nn:Softshrink"}, "the operation 'softshrink'"),
    ],
)
def test_one_that_cannot_work_is_refused_before_it_plays(modules, cause):
    with pytest.raises(SidelineError, match=cause):
        policy(modules)


def test_a_file_that_fails_as_it_is_imported_is_refused_with_the_cause(tmp_path, monkeypatch):
    (tmp_path / "faulty_networks.py").write_text("class Trunk(nn.Module): ...")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SidelineError, match="whose file fails: NameError: name 'nn'"):
        policy({"trunk": "faulty_networks:Trunk"})


def test_code_that_was_edited_after_training_is_blamed_and_not_the_checkpoint(tmp_path, monkeypatch):
    saved = Checkpoint.open(policy({"trunk": f"{HERE}:gelu"}).save(tmp_path))
    monkeypatch.setitem(globals(), "gelu", lambda inputs: nn.Linear(inputs, 4))
    with pytest.raises(SidelineError, match=r"^modules\.trunk is .* other names or shapes"):
        load_algorithm(saved, trust_code=True)
    with pytest.raises(SidelineError, match=r"^modules\.trunk is .* other names or shapes"):
        policy({"trunk": f"{HERE}:gelu"}, resumed=saved)


def test_a_run_does_not_resume_with_another_encoder(tmp_path):
    saved = Checkpoint.open(policy({"encoders": {"rays": f"{HERE}:Residual"}}).save(tmp_path))
    with pytest.raises(SidelineError, match=r"its model has changed: modules\.encoders\."):
        policy({}, resumed=saved)


def test_a_path_of_another_form_is_refused_with_the_config():
    with pytest.raises(SidelineError, match=r"(?s)modules\.trunk.*MODULE:CLASS"):
        load_config({"defaults": {"modules": {"trunk": "networks.py"}}})


def test_a_new_policy_can_start_from_one_without_them_or_with_the_same(tmp_path, caplog):
    caplog.set_level("INFO", "sideline")
    plain, own = (Checkpoint.open(policy(each).save(tmp_path / str(len(each)))) for each in ({}, MODULES))
    policy(MODULES, donor=plain)
    assert (
        "the old policy plays until it has learned" in caplog.text
        and "from its first step" not in caplog.text
    )
    heir = policy(MODULES, actions=4, donor=own)
    assert "as the old policy did from its first step" in caplog.text
    policy(MODULES, actions=4, resumed=Checkpoint.open(heir.save(tmp_path / "heir")))
    with pytest.raises(SidelineError, match="names the same `modules`"):
        policy({}, donor=own)


def test_a_run_is_played_without_its_code_and_exported_only_when_that_is_trusted(sideline, tmp_path):
    code = "import torch\nprint('imported')\ntrunk = lambda inputs: torch.nn.Linear(inputs, 4)\n"
    (tmp_path / "mine.py").write_text(code)
    flags = [
        "--env=CartPole-v1",
        "--set=defaults={batch_size: 64, modules: {trunk: 'mine:trunk'}}",
        "--port=0",
    ]
    assert "imported" in sideline("train", *flags, "--stop-iters=1", "--run-dir=run").finish()
    export = ["export", "run", "--format=onnx", "--out=model.onnx"]
    played, refused, trusted = sideline("eval", "run"), sideline(*export), sideline(*export, "--trust-code")
    assert "imported" not in played.finish() + refused.finish(1)
    assert "code of its own: mine:trunk" in refused.output
    assert "Wrote model.onnx" in trusted.finish()
