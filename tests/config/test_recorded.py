"""What a run notes of its config, for `eval` and `--frozen`."""

import shutil
from pathlib import Path

import pytest

from sideline.config.loading import load_config
from sideline.config.recorded import recorded
from sideline.config.resolving import all_settings
from sideline.runs.games_file import record
from tests.crafted import FIXTURE


@pytest.fixture(autouse=True)
def in_a_folder_with_a_run(tmp_path, monkeypatch):
    (tmp_path / "runs" / "new").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)


def note(**keys):
    record(config := load_config({"run_dir": "runs/new"} | keys), config.run_dir)


def test_an_opponent_from_another_run_is_found_from_any_folder_and_left_out_once_it_is_gone(tmp_path, caplog):
    shutil.copytree(FIXTURE / "run", "runs/old")
    note(policies={"home": {}, "away": {"frozen": True, "checkpoint": "runs/old"}})
    Path("runs").rename("moved")
    frozen = {"run_dir": "moved/new", "frozen": True}
    assert load_config(frozen).checkpoint_of("away") == tmp_path.resolve() / "moved" / "old"
    shutil.rmtree("moved/old")
    assert not load_config(frozen).policies and "'away' is left out" in caplog.text


def test_a_config_that_names_no_game_does_not_make_the_run_forget_its_own():
    note(game={"env": "CartPole-v1"})
    note(game={"num_envs": 4})
    assert recorded(Path("runs/new")).game.env == "CartPole-v1"


def test_a_frozen_server_needs_nothing_that_could_end_the_runs_lessons():
    lessons = [{"value": 1, "until": {"progress": 0.5}}, 2]
    note(parameters={"gap": {"lessons": lessons}}, defaults={"stop_timesteps": 10})
    config = load_config({"run_dir": "runs/new", "frozen": True})
    assert all_settings(config) and config.parameters["gap"].criteria[0].progress == 0.5


def test_a_frozen_server_that_sets_one_parameter_keeps_the_runs_others():
    note(parameters={"gap": 1, "wind": 2})
    config = load_config({"run_dir": "runs/new", "frozen": True}, assignments=["parameters.gap=8"])
    assert config.parameters == load_config({"parameters": {"gap": 8, "wind": 2}}).parameters
