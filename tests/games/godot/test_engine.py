"""The bridge and the example game, in the real Godot."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.games.godot.outside import GODOT_RL_PYTHON, HOVER, needs_godot, needs_godot_rl
from tests.games.watching import watch
from tests.processes import Command, eventually, free_port, read_metrics

pytestmark = needs_godot
HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def _godots_own_files_stay_here(tmp_path, monkeypatch):
    for name in ("DATA", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path))
    monkeypatch.delenv("GODOT", raising=False)


@pytest.fixture
def zoo(tmp_path):
    folder = shutil.copytree(HOVER, tmp_path / "my $zoo")
    return shutil.copytree(HERE / "zoo", folder, dirs_exist_ok=True)


def as_build(project, path):
    """Debian has no export templates, so a script stands for the exported program."""
    path.write_text(f'#!/bin/sh\nexec godot3-server --path {shlex.quote(str(project))} "$@"\n')
    path.chmod(0o755)
    return path


def playing(games, life=0):
    eventually(lambda: games.playing.done() or any(len(each.ticks) > 5 for each in games.clients[life:]))
    assert not games.playing.done(), games.playing.exception()
    return games.clients[life]


@pytest.mark.parametrize("mode", ["local", "remote"])
def test_each_agent_gets_its_own_heads_and_an_image_keeps_its_pixels(shared_server, zoo, tmp_path, mode):
    options = {"engine": "godot", "game": str(zoo), "no_graphics": True, "game_logs": str(tmp_path)}
    with watch(shared_server.address, mode, **options) as games:
        client = playing(games)
    assert [part.name for part in client.squads[0].spaces.action.parts] == ["walk", "aim", "bite"]
    for squad, ids in [(("Owl", 0), [0, 2]), (("Fox", 0), [1, 3])]:
        for actions, tick in zip(client.actions[:5], client.ticks[1:], strict=False):
            assert tick[squad].observations["id"].tolist() == tick[squad].agents.tolist() == ids
            sent = np.column_stack(list(actions[squad].values()))
            np.testing.assert_allclose(tick[squad].observations["told"], sent, atol=1e-5)
    eye = client.ticks[0]["Owl", 0].observations["eye_2d"][0]
    assert eye.shape == (36, 40, 3)
    assert np.argwhere(eye).tolist() == [[1, 39, 1]]


def test_a_build_that_is_killed_is_launched_again_with_a_new_seed(shared_server, zoo, tmp_path):
    as_build(zoo, tmp_path / "Zoo.x86_64")
    options = {"game": str(tmp_path / "Zoo"), "game_logs": str(tmp_path), "game_args": "--level=2"}
    with watch(shared_server.address, seed=7, engine="godot", time_scale=4, **options) as games:
        playing(games)
        (first,) = [child for child in psutil.Process().children() if str(zoo) in child.cmdline()]
        first.kill()
        playing(games, life=1)
    assert not [child for child in psutil.Process().children() if str(zoo) in child.cmdline()]
    log = (tmp_path / "Zoo-0-launch-2.out").read_text(encoding="utf-8")
    assert re.search(r"--speedup=4, --port=\d+, --env_seed=8, --level=2]", log)


def test_hover_is_learned_and_the_run_keeps_a_model_for_the_plugin(sideline, tmp_path):
    game = ["--engine", "godot", "--game", HOVER, "--no-graphics", "--game-logs", tmp_path]
    stops = ["--stop-reward", 20, "--stop-timesteps", 150_000, "--as-test"]
    output = sideline("train", *game, *stops, "--port", 0, "--seed", 1, "--run-dir", "run").finish()
    assert next(filter(None, (line["episode_return_mean"] for line in read_metrics(tmp_path / "run")))) < 10
    assert "The Godot model of policy 'Drone' is" in output
    sideline("export", "run", "--format", "godot", "--out", "hover.onnx").finish()
    assert (tmp_path / "hover.onnx").read_bytes() == (tmp_path / "run" / "Drone.onnx").read_bytes()


@needs_godot_rl
def test_the_reference_trainer_plays_hover(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    build = as_build(HOVER, folder / "Hover.x86_64")
    with Command(
        build, free_port(), cwd=folder, program=[GODOT_RL_PYTHON, HERE / "godot_rl_user.py"]
    ) as user:
        report = json.loads(re.search(r"Report: (.*)", user.finish())[1])
    assert report.pop("return") > 85
    assert report == {
        "policies": ["Drone"] * 16,
        "heads": ["brake", "thrust"],
        "steps": 100,
        "called": ["RigidBody2D"] * 16,
        "exit": 0,
    }
