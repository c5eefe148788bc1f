import pytest

from sideline_client import SidelineError
from sideline_client.games.builds import find_program, split_arguments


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


def test_game_arguments_stay_text():
    text = r"""--level "The $Pit" --save C:\new\run #1"""
    assert split_arguments(text) == ["--level", "The $Pit", "--save", r"C:\new\run", "#1"]
    with pytest.raises(SidelineError, match="--game-args"):
        split_arguments('"open')
