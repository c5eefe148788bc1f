import subprocess
from pathlib import Path

import pytest

from tests.games.unity.outside import TRAINER_BIN


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """A results folder of the real trainer's, which no test may change."""
    folder = tmp_path_factory.mktemp("results")
    subprocess.run([TRAINER_BIN / "python", Path(__file__).with_name("real_models.py"), folder], check=True)
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    yield folder
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before
