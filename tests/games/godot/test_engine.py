"""The bridge and the example game, in the real Godot 4 and Godot 3."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

from sideline_client import SidelineError
from sideline_client.games.godot import scripts
from tests.games.godot.outside import (
    GODOT_4,
    GODOT_RL_PYTHON,
    HOVER,
    needs_godot3,
    needs_godot4,
    needs_godot_rl,
    needs_xvfb,
)
from tests.games.watching import watch
from tests.processes import PATIENCE, Command, children_with, eventually, free_port, read_metrics

pytestmark = needs_godot4
on_both = pytest.mark.parametrize("version", [4, pytest.param(3, marks=needs_godot3)])
HERE = Path(__file__).parent
EYE = np.random.default_rng(0).integers(256, size=(36, 40, 3), dtype=np.uint8)
SCENE = """[gd_scene load_steps=3 format=2]
[ext_resource path="res://{root}.gd" type="Script" id=1]
[ext_resource path="res://trainer.gd" type="Script" id=2]
[node name="Zoo" type="Node2D"]
script = ExtResource( 1 )
[node name="Trainer" type="Node" parent="."]
script = ExtResource( 2 )
"""


@pytest.fixture(autouse=True)
def _godots_own_files_stay_here(tmp_path, monkeypatch):
    for name in ("DATA", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(GODOT_4.parent), prepend=os.pathsep)
    monkeypatch.delenv("GODOT", raising=False)


def make_zoo(tmp_path, version=4, root="zoo"):
    folder = shutil.copytree(HERE / "zoo", tmp_path / "my $zoo")
    shutil.copy(HOVER / "trainer.gd" if version == 4 else HOVER / "trainer3.gd", folder / "trainer.gd")
    Image.fromarray(EYE).save(folder / "eye.png")
    (folder / "zoo.tscn").write_text(SCENE.format(root=root))
    settings = f'config_version={version + 1}\n[application]\nrun/main_scene="res://zoo.tscn"\n'
    (folder / "project.godot").write_text(settings)
    return folder


def headless(server, project, mode="remote", **options):
    options |= {"game": str(project), "game_logs": str(project.parent)}
    return watch(server.address, mode, engine="godot", no_graphics=True, **options)


def refusal(server, project):
    with headless(server, project) as games, pytest.raises(SidelineError) as refused:
        games.playing.result(PATIENCE)
    return str(refused.value)


def as_build(project, path, program="godot4"):
    """Debian has no export templates, so a script stands for the exported program."""
    path.write_text(f'#!/bin/sh\nexec {program} --path {shlex.quote(str(project))} "$@"\n')
    path.chmod(0o755)
    return path


def playing(games, session=0):
    eventually(lambda: games.playing.done() or any(len(each.ticks) > 5 for each in games.clients[session:]))
    assert not games.playing.done(), games.playing.exception()
    return games.clients[session]


@on_both
@pytest.mark.parametrize("mode", ["local", "remote"])
def test_each_agent_gets_its_own_heads_and_an_image_keeps_its_pixels(shared_server, tmp_path, mode, version):
    with headless(shared_server, make_zoo(tmp_path, version), mode) as games:
        client = playing(games)
    assert [part.name for part in client.squads[0].spaces.action.parts] == ["walk", "aim", "bite"]
    for squad, ids in [(("Owl", 0), [0, 2]), (("Fox", 0), [1, 3])]:
        for actions, tick in zip(client.actions[:5], client.ticks[1:], strict=False):
            assert tick[squad].observations["id"].tolist() == tick[squad].agents.tolist() == ids
            sent = np.column_stack(list(actions[squad].values()))
            np.testing.assert_allclose(tick[squad].observations["told"], sent, atol=1e-5)
    np.testing.assert_array_equal(client.ticks[0]["Owl", 0].observations["eye_2d"][0], EYE)


@needs_xvfb
@pytest.mark.parametrize("renderer", ["gl_compatibility", "mobile"])
def test_a_camera_is_seen_as_it_was_drawn(shared_server, tmp_path, renderer):
    program = f"xvfb-run -a godot4 --audio-driver Dummy --resolution 64x64 --rendering-method {renderer}"
    build = as_build(make_zoo(tmp_path, root="camera"), tmp_path / "Zoo.x86_64", program)
    options = {"game": str(build), "game_logs": str(tmp_path), "time_scale": 1}
    with watch(shared_server.address, engine="godot", **options) as games:
        client = playing(games)
    np.testing.assert_allclose(client.ticks[5]["Owl", 0].observations["eye_2d"][0], EYE, atol=8)


def test_a_camera_in_a_headless_game_is_reported(shared_server, tmp_path):
    said = refusal(shared_server, make_zoo(tmp_path, root="camera"))
    assert "no pixels for 'eye_2d'. If that is a camera, leave out --no-graphics" in said
    assert re.search(r"SCRIPT ERROR: .* null value. res://camera.gd:\d+", said)


@on_both
@pytest.mark.parametrize(
    ("script", "outcome"), [("trainer.gd", "A script failed to load"), ("zoo.gd", "has 0 agents")]
)
def test_a_script_that_fails_to_load_is_reported(
    shared_server, tmp_path, monkeypatch, version, script, outcome
):
    monkeypatch.setattr(scripts, "GRACE_SECONDS", 0 if script == "trainer.gd" else PATIENCE)
    zoo = make_zoo(tmp_path, version)
    (zoo / script).write_text("extends AIController3D\n")
    said = refusal(shared_server, zoo)
    assert outcome in said
    assert re.search(rf'Parse Error: .*"AIController3D"\.? res://{script}:1', said)
    assert version == 3 or "once the project has been opened in the editor" in said


def test_a_game_that_plays_without_its_broken_script_is_only_warned_of(shared_server, tmp_path, caplog):
    zoo = make_zoo(tmp_path)
    (zoo / "menu.gd").write_text("extends Node\nfunc\n")
    with (zoo / "project.godot").open("a") as settings:
        settings.write('[autoload]\nMenu="*res://menu.gd"\n')
    with headless(shared_server, zoo, timeout_wait=PATIENCE) as games:
        playing(games)
    assert re.search(r"plays, but its scripts have errors.*\n.*Parse Error.*res://menu.gd:2", caplog.text)


@on_both
def test_a_build_that_is_killed_is_launched_again_with_a_new_seed(shared_server, tmp_path, version):
    zoo = make_zoo(tmp_path, version)
    as_build(zoo, tmp_path / "Zoo.x86_64", "godot4 --headless" if version == 4 else "godot3-server")
    options = {"game": str(tmp_path / "Zoo"), "game_logs": str(tmp_path), "game_args": "--level=2"}
    with watch(shared_server.address, seed=7, engine="godot", time_scale=4, **options) as games:
        playing(games)
        (first,) = children_with(psutil.Process(), str(zoo))
        first.kill()
        playing(games, session=1)
    assert not children_with(psutil.Process(), str(zoo))
    log = (tmp_path / "Zoo-0-launch-2.out").read_text(encoding="utf-8")
    assert re.search(r"--speedup=4, --port=\d+, --env_seed=8, --level=2]", log.replace('"', ""))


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
