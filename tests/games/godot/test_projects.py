from pathlib import Path

import pytest

from sideline_client import SidelineError
from sideline_client.games.godot.bridge import Godot
from sideline_client.games.options import GameOptions


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """The program that would run a project, out of those that are installed."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("GODOT", raising=False)

    def choose(config_version, installed, **options):
        (tmp_path / "project.godot").write_text(f"; settings\r\nconfig_version={config_version}\r\n")
        for name in installed:
            (tmp_path / name).touch(0o755)
        program, *arguments = Godot(GameOptions(**options)).program(str(tmp_path))
        assert arguments == ["--path", str(tmp_path)]
        return Path(program).name

    return choose


def test_a_project_runs_on_the_godot_of_its_own_version(chosen):
    installed = ["godot", "godot3", "godot3-server"]
    assert chosen(5, installed) == "godot"
    assert chosen(4, installed) == "godot3"
    assert chosen(4, installed, no_graphics=True) == "godot3-server"


def test_the_variable_names_another_godot_and_a_missing_one_is_explained(chosen, monkeypatch, tmp_path):
    with pytest.raises(SidelineError, match=r"none of godot4, godot is on the PATH\. Set the variable GODOT"):
        chosen(5, ["godot3-server"])
    monkeypatch.setenv("GODOT", str(tmp_path / "Godot v4.5"))
    with pytest.raises(SidelineError, match="is not a program"):
        chosen(5, ["godot"])
    assert chosen(5, ["Godot v4.5"]) == "Godot v4.5"
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GODOT", "~/Godot.app")
    (tmp_path / "Godot.app/Contents/MacOS").mkdir(parents=True)
    assert chosen(5, ["Godot.app/Contents/MacOS/Godot"]) == "Godot"


def test_a_project_may_be_named_by_its_file(chosen, tmp_path):
    chosen(5, ["godot"])
    assert Godot(GameOptions()).program(str(tmp_path / "project.godot"))[1:] == ["--path", str(tmp_path)]


@pytest.mark.parametrize(
    ("options", "pace"),
    [
        ({}, "--speedup=20.0"),
        ({"no_graphics": True}, "--speedup=1 --fixed-fps 60"),
        ({"no_graphics": True, "realtime": True}, "--speedup=1"),
        ({"no_graphics": True, "time_scale": 5.0}, "--speedup=5.0"),
    ],
)
def test_only_a_headless_game_with_no_set_speed_is_freed_from_the_clock(options, pace):
    arguments = " ".join(Godot(GameOptions(**options)).arguments(1234, 7, Path("unused")))
    assert arguments.endswith(f"{pace} --port=1234 --env_seed=7")


@pytest.mark.parametrize("game", ["~no-such-user/game", "a" * 300])
def test_a_path_that_leads_nowhere_is_refused_in_words(game):
    with pytest.raises(SidelineError, match=game[-20:]):
        Godot(GameOptions()).program(game)
