"""Which games are taken for the addon's, and how they are launched. None of this needs Godot."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from sideline_client import SidelineError
from sideline_client.games import open_games
from sideline_client.games.godot.addon.bridge import GodotAddon
from sideline_client.games.godot.addon.finding import CLASS_CACHE, game_command, is_for_addon
from sideline_client.games.options import GameOptions
from tests.processes import PATIENCE

PACK = b"GDPC\0\0res://addons/sideline/agent.gdc\0"


def write(path, data=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(0o755)
    return path


@pytest.fixture
def project(tmp_path, monkeypatch):
    write(tmp_path / "game" / "addons" / "sideline" / "agent.gd")
    monkeypatch.setenv("GODOT", str(write(tmp_path / "godot", b"#!/bin/sh\necho No luck. >&2; exit 3\n")))
    settings = b'config_version=5\r\n[application]\r\nrun/main_scene="uid://b1"\r\n'
    return write(tmp_path / "game" / "project.godot", settings).parent


def is_ours(game, engine=None):
    return is_for_addon(GameOptions(game=str(game), engine=engine))


def test_a_project_is_named_by_its_folder_its_file_or_a_scene(project):
    scene = write(project / "levels" / "first one.tscn")
    write(project / CLASS_CACHE, b'"class": &"SidelineAgent"')
    for game, extra in [
        (project, []),
        (project / "project.godot", []),
        (scene, ["res://levels/first one.tscn"]),
    ]:
        assert is_ours(game)
        assert game_command(str(game))[1:] == ["--path", str(project), *extra]
    with pytest.raises(SidelineError, match=r"There is no scene .*second\.tscn"):
        game_command(str(project / "second.tscn"))


def test_a_project_with_no_main_scene_must_be_named_by_a_scene(project):
    write(project / "project.godot", b"config_version=5\n")
    write(project / CLASS_CACHE, b'"class": &"SidelineAgent"')
    with pytest.raises(SidelineError, match=r"has no main scene\. Choose one"):
        game_command(str(project))
    assert game_command(str(write(project / "level.tscn")))[-1] == "res://level.tscn"


def test_the_flag_chooses_godot_rl_agents_only_in_a_game_that_has_both(project):
    assert is_ours(project, "godot")
    (project / "addons" / "godot_rl_agents").mkdir()
    assert is_ours(project)
    assert not is_ours(project, "godot")


@pytest.mark.parametrize("pack", ["Game/Contents/MacOS/Game.pck", "Game/Contents/Resources/Game.pck", None])
def test_a_build_is_known_by_its_pack_wherever_that_lies(tmp_path, pack):
    program = write(tmp_path / "Game/Contents/MacOS/Game")
    assert not is_ours(program)
    write(tmp_path / pack if pack else program, PACK)
    assert is_ours(program)


def test_a_project_without_the_addon_or_one_that_cannot_be_imported_is_explained(project):
    with pytest.raises(SidelineError, match=r"(?s)exited with code 3 without finding the addon's.*No luck"):
        open_games(GameOptions(game=str(project)), 0)
    (project / "addons" / "sideline").rename(project / "sideline")
    with pytest.raises(
        SidelineError, match=r"without Sideline's addon\. Copy that into it, as addons/sideline"
    ):
        open_games(GameOptions(game=str(project)), 0)


@pytest.mark.parametrize(
    ("options", "pace"),
    [
        ({}, ["--headless", "--fixed-fps", "60"]),
        ({"time_scale": 5.0}, ["--headless"]),
        ({"render": True}, []),
        ({"realtime": True, "no_graphics": True}, ["--headless"]),
    ],
)
def test_a_game_is_headless_and_free_of_the_clock_unless_someone_watches(options, pace):
    arguments = GodotAddon(GameOptions(**options)).arguments(1234, 7, Path("unused"))
    assert arguments == [*pace, "--sideline-port=1234", "--sideline-seed=7"]


def test_a_web_page_cannot_pose_as_the_game():
    with closing(GodotAddon(GameOptions()).listen(0)) as port, ThreadPoolExecutor(1) as thread:
        options = {"origin": "http://localhost", "subprotocols": ["sideline.v1"], "open_timeout": PATIENCE}
        page = thread.submit(connect, f"ws://127.0.0.1:{port.number}/v1/play", proxy=None, **options)
        with closing(port.accept(PATIENCE)) as connection, pytest.raises(SidelineError, match="Origin"):
            connection.receive(PATIENCE)
        assert isinstance(page.exception(), InvalidStatus)
