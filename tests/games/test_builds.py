import sys

import pytest

from sideline_client import SidelineError
from sideline_client.games.builds import Build, find_program, split_arguments


def program(path, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    return path


def test_one_path_finds_the_build_of_each_system(tmp_path):
    builds = {
        "linux": program(tmp_path / "My Game 1.2.x86_64"),
        "win32": program(tmp_path / "My Game 1.2.exe"),
        "darwin": program(tmp_path / "My Game 1.2.app/Contents/MacOS/Product"),
    }
    program(builds["darwin"].with_name(".DS_Store"))
    for platform, expected in builds.items():
        assert find_program(str(tmp_path / "My Game 1.2"), platform) == expected
    assert find_program(str(tmp_path / "My Game 1.2.app"), "darwin") == builds["darwin"]
    assert find_program(str(builds["linux"]), "linux") == builds["linux"]


def test_a_build_that_is_missing_or_not_executable_is_named(tmp_path):
    with pytest.raises(SidelineError, match=r"no game at .*Nothing"):
        find_program(str(tmp_path / "Nothing"))
    with pytest.raises(SidelineError, match=r"Unzipped is not executable"):
        find_program(str(program(tmp_path / "Unzipped", 0o644)))


def test_another_systems_suffix_finds_this_systems_build(tmp_path):
    windows, linux = program(tmp_path / "Game.exe"), program(tmp_path / "Game.x86_64")
    assert find_program(str(windows), "linux") == linux
    assert find_program(str(tmp_path / "Game.app"), "win32") == windows
    linux.unlink()
    assert find_program(str(windows), "linux") == windows


def test_a_folder_means_the_one_build_in_it(tmp_path):
    for companion in ("UnityCrashHandler64.exe", "Game.console.exe"):
        program(tmp_path / companion)
    game = program(tmp_path / "Game.exe")
    assert find_program(str(tmp_path), "win32") == game
    program(tmp_path / "Other.exe")
    with pytest.raises(SidelineError, match=r"several games.*Game\.exe, Other\.exe"):
        find_program(str(tmp_path), "win32")


def test_a_bundles_program_is_the_one_that_bears_its_name(tmp_path):
    _, game = (program(tmp_path / "Game.app/Contents/MacOS" / name) for name in ("Crashpad", "Game"))
    assert find_program(str(tmp_path / "Game"), "darwin") == game


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    game = program(tmp_path / "Builds/Game.x86_64")
    assert find_program("~/Builds/Game", "linux") == game


@pytest.mark.parametrize("game", ["~nobody-at-all/Game", "x" * 300], ids=["unknown user", "too long"])
def test_a_path_that_cannot_exist_is_named(game):
    with pytest.raises(SidelineError, match=game[:14]):
        find_program(game)


def test_a_unity_project_is_not_taken_for_a_build(tmp_path):
    (tmp_path / "ProjectSettings").mkdir()
    with pytest.raises(SidelineError, match="is a Unity project"):
        find_program(str(tmp_path))


def test_an_earlier_runs_log_is_not_a_builds_last_words(tmp_path):
    (log := tmp_path / "Game-0-launch-1.log").write_text("An old fault")
    build = Build([sys.executable, "-c", "print('A new fault')"], log)
    build.end(60)
    assert "A new fault" in build.last_lines() and "An old fault" not in build.last_lines()


def test_game_arguments_stay_text():
    text = r"""--level "The $Pit" --save C:\new\run #1"""
    assert split_arguments(text) == ["--level", "The $Pit", "--save", r"C:\new\run", "#1"]
    with pytest.raises(SidelineError, match="--game-args"):
        split_arguments('"open')
