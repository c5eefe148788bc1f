"""The wheels hold all that they need."""

import subprocess
import sys
import zipfile

import pytest

from tests.processes import ROOT


@pytest.mark.parametrize(
    ("project", "packages"),
    [
        (".", ["server/sideline", "clients/python/sideline_client", "clients/godot/addons"]),
        ("clients/python", ["clients/python/sideline_client"]),
    ],
)
def test_a_wheel_has_every_file_of_its_packages(project, packages, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT / project, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    packed = {name.split(".data/data/share/sideline/")[-1] for name in packed}
    sources = {
        path.relative_to((ROOT / package).parent).as_posix()
        for package in packages
        for path in (ROOT / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert packed == sources
