"""Checkpoints, resuming, and what must leave a run as it was."""

import dataclasses
import json
import re
import shutil

import numpy as np
import pytest
import safetensors.numpy
from gymnasium.spaces import Discrete
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from sideline.runs.checkpoints import prune, write_checkpoint
from sideline_client import Client, RunFinished, SidelineError
from sideline_client.acting.checkpoints import (
    ACTOR,
    RECORD,
    STATE,
    checkpoint_paths,
    file_name,
    find_checkpoint,
)
from tests.processes import eventually, policy_status, read_metrics
from tests.toys import NUMBER, QUICK, play_signs

SETTINGS = QUICK | {"learning_rate": {"start": 0.003, "end": 0.001, "steps": 10_000}}


def train_to_the_end(server, behavior="default"):
    random = np.random.default_rng(0)
    with Client(server.address, seed=0) as client, pytest.raises(RunFinished, match="met stop_iters"):
        squad = client.declare(NUMBER, Discrete(2), behavior)
        while True:
            play_signs(client, squad, random)
            client.report([("Lives", 1, "mean"), ("Lives", 3, "mean"), ("Level", 7, "latest")])
    assert server.wait(60)


@pytest.fixture(scope="module")
def trained(start_shared_server):
    server = start_shared_server(
        defaults=SETTINGS | {"stop_iters": 12, "checkpoint_freq": 2, "keep_checkpoints": 2}
    )
    train_to_the_end(server)
    return server.run_dir


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def test_a_run_has_a_line_of_metrics_for_each_iteration_and_the_same_for_tensorboard(trained):
    lines = read_metrics(trained)
    assert [line["iteration"] for line in lines] == list(range(1, 13))
    assert all(line["policy"] == "default" and line["seconds"] > 0 for line in lines)
    assert lines[0]["episode_return_mean"] < 0.7 < 0.85 < lines[-1]["episode_return_mean"]
    assert {line["game/Level"] for line in lines if "game/Level" in line} == {7}
    assert {line["game/Lives"] for line in lines if "game/Lives" in line} == {2}
    board = EventAccumulator(str(trained / "tensorboard" / "default"), {"tensors": 0}).Reload()
    assert [event.step for event in board.Tensors("episode_return_mean")] == [
        line["env_steps"] for line in lines
    ]


def test_a_resumed_run_has_all_its_state_and_episodes_not_for_training_change_none_of_it(
    run, start_server, caplog
):
    before = find_checkpoint(run)
    with caplog.at_level("INFO"):
        server = start_server(defaults=SETTINGS | {"gamma": 0.5}, seed=1, parameters={"wind": 2})
    assert "last start: seed from 0 to 1; parameters.wind from none to 2.0." in caplog.text
    assert (
        f"resumes at step {before.env_steps:,}, iteration 12. Changed: gamma from 0.99 to 0.5;" in caplog.text
    )
    random = np.random.default_rng(0)
    for mode in ("remote", "local"):
        with Client(server.address, mode) as client:
            squad = client.declare(NUMBER, Discrete(2))
            assert min(play_signs(client, squad, random, training=False) for _ in range(24)) == 1
    status = policy_status(server, "default", lambda status: status["rows"]["not_for_training"] == 768)
    assert (status["iteration"], status["env_steps"]) == (12, before.env_steps)
    assert (status["episode_return_mean"], status["evaluation_return_mean"]) == (
        before.episode_return_mean,
        1,
    )
    assert status["version"] > before.version

    with Client(server.address) as client:  # too few steps for an update, but enough for a new checkpoint
        play_signs(client, client.declare(NUMBER, Discrete(2)), random)
    server.stop()
    after = find_checkpoint(run)
    assert (after.iteration, after.env_steps) == (12, before.env_steps + 16)
    assert {"optimizer.average", "critic.deviation", "network.sensors.leaves.0.mean"} < set(
        safetensors.numpy.load(after.read(STATE))
    )
    assert after.read(STATE) == before.read(STATE)


def test_a_run_waits_for_every_policy_and_saves_one_whose_last_game_has_left(run, start_server):
    policies = {"default": {"stop_iters": 12}, "late": {"stop_iters": 2, "checkpoint_freq": 1000}}
    server = start_server(defaults=QUICK, policies=policies)
    with Client(server.address, "remote") as client:
        client.declare(NUMBER, Discrete(2))
        eventually(lambda: "a game to play 'late'" in server.status()["waiting_for"])
        play_signs(
            client, client.declare(NUMBER, Discrete(2), "late"), np.random.default_rng(0), episodes=128
        )
    eventually(lambda: checkpoint_paths(run / "checkpoints" / "late"))
    assert not server.wait(0)
    train_to_the_end(server, "late")


def test_a_frozen_policy_plays_beside_one_that_trains_and_is_left_alone(run, trained, start_server):
    policies = {
        "default": {"frozen": True},
        "guest": {"frozen": True, "checkpoint": trained},
        "new": {"stop_iters": 1},
    }
    server, random = start_server(defaults=QUICK, policies=policies), np.random.default_rng(0)
    with Client(server.address, seed=0) as client:
        for behavior in ("default", "guest"):
            squad = client.declare(NUMBER, Discrete(2), behavior)
            assert np.mean([play_signs(client, squad, random) for _ in range(30)]) > 0.85
    train_to_the_end(server, "new")
    assert sorted(path.name for path in (run / "checkpoints").iterdir()) == ["default", "new"]
    assert find_checkpoint(run, "default").iteration == 12


def test_a_changed_model_is_refused_and_starting_afresh_destroys_nothing(run, start_server):
    changed = SETTINGS | {"network": {"hidden": [8]}, "stop_iters": 1}
    with pytest.raises(SidelineError, match=r"hidden from \[64, 64\] to \[8\].*\n.*--no-restore"):
        start_server(defaults=changed)
    train_to_the_end(start_server(defaults=changed, restore=False))
    assert (len(read_metrics(run)), len(read_metrics(run / "earlier" / "1"))) == (1, 12)
    assert find_checkpoint(run / "earlier" / "1").iteration == 12


def test_pruning_keeps_the_last_few_and_the_best(trained, tmp_path):
    template = find_checkpoint(trained)
    for iteration, score in enumerate([1, 5, 9, 4, 3, 2]):
        checkpoint = dataclasses.replace(
            template, path=tmp_path / f"{iteration}-0", episode_return_mean=score
        )
        write_checkpoint(checkpoint, {ACTOR: b"actor", STATE: b"state"})
        prune(tmp_path, keep=2)
    assert [path.name for path in checkpoint_paths(tmp_path)] == ["5-0", "4-0", "2-0"]
    assert len(list(tmp_path.iterdir())) == 3


def test_the_best_checkpoint_is_neither_of_an_easier_lesson_nor_of_a_few_lucky_episodes(trained, tmp_path):
    template = find_checkpoint(trained)
    for iteration, (lesson, score, episodes) in enumerate([(0, 9, 100), (1, 8, 3), (1, 2, 100), (1, 1, 100)]):
        scored = {"lessons": {"gap": lesson}, "episode_return_mean": score, "returns": [score] * episodes}
        write_checkpoint(dataclasses.replace(template, path=tmp_path / f"{iteration}-0", **scored), {})
    assert find_checkpoint(tmp_path, best=True).path.name == "2-0"
    (tmp_path / "0-1").mkdir()  # someone else's
    prune(tmp_path, keep=1)
    assert [path.name for path in checkpoint_paths(tmp_path)] == ["3-0", "2-0", "0-1"]


def test_an_old_checkpoint_that_cannot_be_removed_is_only_warned_of(run, caplog):
    folder = find_checkpoint(run).path.parent
    shutil.copytree(find_checkpoint(run).path, folder / "0-0")
    (folder / ".scratch" / "in the way").mkdir(parents=True)
    prune(folder, keep=1)
    assert "0-0 could not be removed" in caplog.text


def test_a_later_release_may_add_a_key_but_its_new_format_asks_for_an_upgrade(run):
    path = find_checkpoint(run).path / RECORD
    path.write_text(json.dumps(json.loads(path.read_text()) | {"novelty": 1}))
    assert find_checkpoint(run).iteration == 12
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(SidelineError, match=r"has format 2.* Upgrade"):
        find_checkpoint(run)


def test_a_run_is_still_a_run_with_an_export_that_is_named_like_a_checkpoints_actor(run):
    (run / ACTOR).touch()
    assert find_checkpoint(run).iteration == 12


def test_any_policy_name_gives_a_safe_folder_of_its_own():
    names = ["Striker", "../up", "a/b", "a_b", "a\\b", "CON", "nul", ".", "", "ü", "é", "x" * 300, "x" * 301]
    folders = [file_name(name) for name in names]
    assert folders[0] == "Striker"
    assert len(set(folders)) == len(names)
    assert all(
        re.fullmatch(r"[\w~-]{1,80}", folder, re.ASCII) and folder not in ("CON", "nul") for folder in folders
    )
