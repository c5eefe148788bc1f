import pytest

from sideline import Server
from tests.games.watching import watch


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """One server for a module's tests. Its batch is so large that it never trains."""
    config = {
        "port": 0,
        "seed": 0,
        "run_dir": tmp_path_factory.mktemp("run"),
        "defaults": {"batch_size": 10**7},
        "parameters": {"mass": 2.5},
        "engine": {"width": 320},
    }
    with Server(config) as server:
        yield server.address


@pytest.fixture
def editor(address):
    with watch(address, engine="unity", game_port=0) as editor:
        yield editor
