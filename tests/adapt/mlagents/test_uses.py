"""Each place that takes the path of a policy."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from sideline.adapt.mlagents.finding import find_policy
from sideline.config.loading import load_config
from sideline.config.resolving import policy_settings
from sideline.learner.registry import Registry
from sideline_client import SidelineError
from sideline_client.protocol import sideline_pb2 as pb
from tests.adapt.mlagents.originals import assert_plays_as
from tests.games.unity.outside import needs_trainer
from tests.games.unity.standin import build

pytestmark = needs_trainer

MATCH3 = {"vis_encode_type": "match3", "memory": {"memory_size": 12, "sequence_length": 8}}
TRAINERS = {
    "Simple": {"network_settings": {"hidden_units": 24, "normalize": True}},
    "Match3": {"trainer_type": "poca", "network_settings": {"hidden_units": 24, **MATCH3}},
    "Resnet": {"trainer_type": "sac", "network_settings": {"hidden_units": 24, "vis_encode_type": "resnet"}},
    "Lists": {"trainer_type": "poca", "network_settings": {"hidden_units": 24, "normalize": True}},
}


@pytest.fixture
def enroll(results, tmp_path):
    """Starts a learner's registry, and connects the game that a behavior was trained on."""

    def enroll(name, document):
        config = load_config(document, flags={"run_dir": tmp_path / "run", "seed": 0})
        registry = Registry(config, "")
        registry.resume(config.run_dir)
        spaces = find_policy(results, name, None).spaces
        return registry.enroll(name, pb.Declare(spaces=spaces.to_proto(), engine="unity"))

    return enroll


def actor(publication):
    return publication.graph + publication.weights


@pytest.mark.parametrize("name", TRAINERS)
@pytest.mark.parametrize("suffix", ["pt", "onnx"])
def test_a_trainer_file_starts_exactly_from_its_model_and_resumes(enroll, results, tmp_path, name, suffix):
    trainer = TRAINERS[name] | {"init_path": str(results / name / f"{name}-700.{suffix}")}
    policy = enroll(name, document := {"behaviors": {name: trainer}})
    assert policy.intake.env_steps == 0
    assert_plays_as(results / f"{name}.onnx", actor(policy.publication))
    policy.save(tmp_path / "run")
    assert_plays_as(results / f"{name}.onnx", actor(enroll(name, document).publication))


def test_a_run_of_mlagents_learn_resumes_at_its_weights_step_and_lesson(enroll, results, tmp_path):
    run = shutil.copytree(results, tmp_path / "run")
    (run / "run_logs").mkdir()
    status = {"mass": {"lesson_num": 1}, "Simple": {"checkpoints": []}, "metadata": {}}
    (run / "run_logs/training_status.json").write_text(json.dumps(status), encoding="utf-8")
    document = {"behaviors": TRAINERS, "checkpoint_settings": {"resume": True}}
    for name in (
        "Simple",
        "Simple",
        "Lists",
    ):  # from their checkpoint, from ours, and from theirs beside ours
        policy = enroll(name, document)
        assert (policy.intake.env_steps, policy.publication.lessons) == (700, {"mass": 1})
        assert_plays_as(results / f"{name}.onnx", actor(policy.publication))
        policy.save(run)
    kept = {path.read_bytes() for path in run.rglob("*") if path.is_file()}
    assert {path.read_bytes() for path in results.rglob("*") if path.is_file()} <= kept
    assert enroll("Match3", document | {"checkpoint_settings": {"force": True}}).intake.env_steps == 0


def test_initialize_from_finds_a_run_and_a_bare_name_as_mlagents_learn_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results/first").mkdir(parents=True)
    text = """
    behaviors: {A: , B: {init_path: B-500.pt}, C: {init_path: old/C.pt}}
    checkpoint_settings: {initialize_from: first}
    """
    config = load_config(yaml.safe_load(text))
    paths = [policy_settings(config, name).init_path.as_posix() for name in "ABC"]
    assert paths == ["results/first", "results/first/B/B-500.pt", "old/C.pt"]


def test_a_model_is_a_frozen_policy_and_an_opponent(enroll, results):
    frozen = enroll("Simple", {"policies": {"Simple": {"frozen": True, "checkpoint": results}}})
    assert_plays_as(results / "Simple.onnx", actor(frozen.publication))
    host = enroll("Match3", {"defaults": {"self_play": {"opponents": [results / "Match3.onnx"]}}})
    ((version, _),) = host.side.pool.record()["opponents"]
    assert_plays_as(results / "Match3.onnx", actor(host.side.pool.by_version()[version].publication))
    with pytest.raises(SidelineError, match=r"The opponent .*Nature.onnx cannot stand in"):
        enroll("Simple", {"defaults": {"self_play": {"opponents": [results / "Nature.onnx"]}}})


def test_a_damaged_model_shows_before_any_game_has_come(tmp_path):
    (tmp_path / "a.pt").write_bytes(b"PK")
    registry = Registry(load_config({"defaults": {"init_path": tmp_path / "a.pt"}}), "")
    with pytest.raises(SidelineError, match="cut off"):
        registry.resume(tmp_path)


def test_eval_plays_a_results_folder_and_keeps_torch_out_of_its_process(results, tmp_path):
    script = "import atexit, runpy, sys\natexit.register(lambda: print('torch:', 'torch' in sys.modules))\n"
    script += "runpy.run_module('sideline', run_name='__main__')"
    game = ["--game", build(tmp_path, "Ball"), "--game-logs", tmp_path]
    command = [sys.executable, "-c", script, "eval", results, *game, "--episodes=12", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "torch: False" in done.stderr, done.stderr
    (scores,) = json.loads(done.stdout)["policies"].values()
    assert (scores["checkpoint"], scores["episodes"]) == (str(results / "3DBall/checkpoint.pt"), 12)
