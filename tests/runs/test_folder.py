"""The run folder and its files, when the disk fills or someone else has a hand in them."""

import json
import shutil
import sys

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sideline.config.changes import changes
from sideline.config.loading import load_config
from sideline.runs.folder import RunFolder
from sideline.runs.games_file import changes_since_recorded, record
from sideline_client import Client, SidelineError
from sideline_client.acting.checkpoints import checkpoint_sources, find_checkpoint
from tests.processes import eventually, read_metrics
from tests.toys import NUMBER, QUICK, play_signs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot move or limit open files")

FILLER = """
import pathlib, resource, sys
from sideline.runs.metrics import Metrics

metrics = Metrics(lambda: pathlib.Path(sys.argv[1]))
for step in range(30):
    resource.setrlimit(resource.RLIMIT_FSIZE, (500 if step < 20 else -1, -1))
    metrics.write({"policy": "P", "env_steps": step, "lag": 1})
"""


def test_metrics_are_whole_once_a_full_disk_has_room_again(sideline, tmp_path):
    assert sideline(tmp_path, program=(sys.executable, "-c", FILLER)).finish().count("cannot be written") == 1
    assert [line["env_steps"] for line in read_metrics(tmp_path)] == list(range(30))
    board = EventAccumulator(str(tmp_path / "tensorboard" / "P"), {"tensors": 0}).Reload()
    assert [event.step for event in board.Tensors("lag")] == list(range(30))


def test_a_run_whose_folder_is_moved_is_saved_at_once_in_a_new_one_that_it_locks(start_server, tmp_path):
    server, run = start_server(defaults=QUICK | {"checkpoint_freq": 1000}), tmp_path / "run"
    run.rename(tmp_path / "first try")
    with Client(server.address, "remote") as client:
        play_signs(client, client.declare(NUMBER, Discrete(2)), np.random.default_rng(0), episodes=128)
        eventually(lambda: checkpoint_sources(run))
    assert (find_checkpoint(run).iteration, len(read_metrics(run))) == (1, 1)
    with pytest.raises(SidelineError, match="Another server is training"):
        RunFolder(load_config({"run_dir": run}), moved=list)


def test_a_run_whose_folder_was_taken_by_another_goes_on_beside_it(tmp_path, caplog):
    config = load_config({"run_dir": tmp_path / "run"})
    first = RunFolder(config, moved=list)
    shutil.rmtree(tmp_path / "run")
    second = RunFolder(config, moved=list)
    assert (first.locate(), second.locate()) == (tmp_path / "run-2", tmp_path / "run")
    assert f"The run goes on in {tmp_path / 'run-2'}" in caplog.text


def test_a_run_whose_working_folder_was_moved_names_its_new_folder_in_full(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    folder = RunFolder(load_config({"run_dir": "run"}), moved=list)
    project.rename(tmp_path / "renamed")  # where a learner would take "run" to be
    assert folder.locate() == folder.path == project / "run"


def test_someone_elses_files_under_our_names_are_kept(tmp_path):
    foreign = {"metrics.jsonl": '{"loss": 1}', "games.json": '["Chess"]'}
    for name, text in foreign.items():
        (tmp_path / name).write_text(text)
    RunFolder(load_config({"run_dir": tmp_path}), moved=list).release()
    assert {path.name: path.read_text() for path in tmp_path.glob("earlier/*/*")} == foreign


def test_another_game_or_seed_is_named_but_not_a_seed_that_was_never_recorded(tmp_path):
    def config(**keys):
        return load_config({"run_dir": tmp_path} | keys)

    record(config(seed=1, game={"env": "A-v0"}), tmp_path)
    assert changes_since_recorded(config(seed=1)) == []
    assert changes_since_recorded(config(game={"env": "B-v0"})) == [
        "seed from 1 to none",
        "game.env from A-v0 to B-v0",
    ]
    (tmp_path / "games.json").write_text(json.dumps({"game": {"env": "A-v0"}}))
    assert changes_since_recorded(config(seed=2)) == []


def test_a_section_that_is_added_or_dropped_is_a_change_but_a_later_releases_key_is_none():
    before, now = {"a": {"b": None, "c": {"d": 1}}}, {"a": {"b": {"d": 1}, "c": None}, "new": 1}
    assert changes(before, now) == {"a.b": "a.b added", "a.c": "a.c dropped"}
