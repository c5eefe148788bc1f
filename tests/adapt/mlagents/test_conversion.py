"""An ML-Agents model as a checkpoint."""

import shutil

import numpy as np
import pytest
import torch

from sideline.adapt.mlagents.finding import find_policy
from sideline.algorithms.loading import load_algorithm
from sideline.export.formats import write_export
from sideline_client import SidelineError, Space
from sideline_client.acting.checkpoints import ACTOR
from sideline_client.protocol.spaces import Spaces
from tests.adapt.mlagents.originals import assert_plays_as
from tests.games.unity.outside import UNITY_FILES, needs_trainer, needs_unity_files

UNITYS = ["3DBall", "Basic", "Hallway", "PushBlockCollab", "Sorter", "hybrid0vis8vec_2c_2_3d_v2_0"]
ALGOS = {
    **dict.fromkeys(["Simple", "Nature", "Dense", "OnlyList", "3DBall"], "ppo"),
    **dict.fromkeys(["Match3", "Lists"], "poca"),
    **dict.fromkeys(["Resnet", "Two-1"], "sac"),
}


def game(*parts):
    leaves = tuple(Space("box", (part,)) if isinstance(part, int) else part for part in parts)
    return Spaces(Space("tuple", parts=leaves) if leaves[1:] else leaves[0], Space("box", (2,)))


def exported(checkpoint, folder):
    write_export(load_algorithm(checkpoint).network, checkpoint, "unity", folder / "back.onnx")
    return folder / "back.onnx"


@needs_unity_files
@pytest.mark.parametrize("name", UNITYS)
def test_unitys_own_model_plays_as_it_did_and_exports_back(name, tmp_path):
    checkpoint = find_policy(original := UNITY_FILES / "models" / f"{name}.onnx", None, None)
    assert_plays_as(original, checkpoint.read(ACTOR))
    assert_plays_as(exported(checkpoint, tmp_path), checkpoint.read(ACTOR))


@needs_trainer
@pytest.mark.parametrize("name", ALGOS)
def test_both_files_of_the_real_trainer_play_as_its_onnx_does(results, name, tmp_path):
    original, saved = results / f"{name}.onnx", find_policy(results, name, None)
    assert (saved.path, saved.env_steps) == (results / name / "checkpoint.pt", 700)
    assert saved.settings["algo"] == ALGOS[name]
    assert_plays_as(original, saved.read(ACTOR))
    assert_plays_as(original, find_policy(original, None, None).read(ACTOR))
    assert_plays_as(exported(saved, tmp_path), saved.read(ACTOR))
    write_export(load_algorithm(saved).network, saved, "plain", tmp_path / "back.plain")  # which verifies it


@needs_trainer
def test_a_pt_brings_its_critic_and_the_weight_of_its_normalisers(results):
    ppo, saved = load_algorithm(find_policy(results, "3DBall", None)), np.load(results / "3DBall/values.npz")
    ppo.critic.adapt(torch.tensor([3.0, 9.0]))  # as the first update does
    with torch.no_grad():
        values = ppo.critic.value(ppo.network.sensors([torch.tensor(saved["arr_0"])]))
    np.testing.assert_allclose(values, saved["critic"], atol=1e-5)
    assert ppo.steps_observed == 51


@needs_trainer
def test_a_pt_of_sac_brings_both_critics_and_nearly_its_spread(results):
    sac, saved = load_algorithm(find_policy(results, "Two-1", None)), np.load(results / "Two-1/values.npz")
    seen = torch.tensor(np.hstack([saved["arr_0"], saved["arr_1"]]))
    with torch.no_grad():
        for critics in (sac.critics, sac.target):
            values = critics(seen, torch.tensor(saved["action"]), [torch.eye(3)[[1] * 5]])
            np.testing.assert_allclose(values, saved["critics"][:, :, 1], atol=1e-5)
        log_std = sac.network.head(sac.network.torso(seen))[:, 2:4]
    np.testing.assert_allclose(log_std, saved["log_std"], atol=0.25)


@needs_trainer
def test_a_lone_pt_takes_its_sensors_from_the_game(results, tmp_path):
    lone = shutil.copy(results / "Simple/checkpoint.pt", tmp_path / "lone.pt")
    spaces = game(Space("box", (20, 24, 3), layout="image_hwc", name="eye"), 4)
    checkpoint = find_policy(lone, "Any", spaces)
    assert checkpoint.spaces.observation == spaces.observation
    assert_plays_as(results / "Simple.onnx", checkpoint.read(ACTOR))
    for other in (None, game(4), game(Space("box", (84, 84, 3), layout="image_hwc"), 4)):
        with pytest.raises(SidelineError, match="does not record its sensors' shapes"):
            find_policy(lone, "Any", other)


@needs_trainer
def test_a_pt_keeps_the_sensors_that_it_had_when_the_game_has_changed(results, tmp_path):
    assert find_policy(results / "Two-1", None, game(5, 3)).spaces.observation == game(3, 5).observation
    lone = shutil.copy(results / "3DBall/checkpoint.pt", tmp_path / "lone.pt")  # whose normaliser tells
    assert find_policy(lone, None, game(8, 2)).spaces.observation == game(8).observation


@needs_trainer
def test_a_results_folder_names_its_behaviors_if_the_wanted_one_is_not_among_them(results):
    with pytest.raises(SidelineError, match=r"behaviors: '3DBall', 'Dense', .*'Two-1'. It has no 'Two'"):
        find_policy(results, "Two", None)
