import pytest

from tests.games.watching import watch


@pytest.fixture(scope="module")
def address(start_shared_server):
    """One server for a module's tests. It never trains."""
    settings = {"defaults": {"frozen": True}, "parameters": {"mass": 2.5}, "engine": {"width": 320}}
    return start_shared_server(**settings).address


@pytest.fixture
def editor(address):
    with watch(address, engine="unity", game_port=0) as editor:
        yield editor
