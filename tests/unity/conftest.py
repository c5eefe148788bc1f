import contextlib

import pytest

from tests.unity.building import built, is_installed
from tests.unity.mock import Mock
from tests.unity.puppet import Puppet


@pytest.fixture(scope="session")
def compiled():
    if not is_installed():
        pytest.skip(".ci/run installs dotnet, mono and node")
    return built()


@pytest.fixture(scope="module")
def puppets(compiled):
    """A module's tests share each runtime's process, unless one leaves it dead or waiting."""
    with contextlib.ExitStack() as stack:
        kept = {}

        def get(runtime, **variables):
            key = (runtime, *variables.items())
            if key not in kept or kept[key].is_busy:
                kept[key] = stack.enter_context(Puppet(runtime, **variables))
            kept[key].log.clear()
            return kept[key]

        yield get


@pytest.fixture
def start_game(puppets):
    started = []
    yield lambda runtime, **variables: started.append(puppets(runtime, **variables)) or started[-1]
    for puppet in started:
        if not puppet.is_busy:
            puppet.do("close")


@pytest.fixture(params=["mono", "dotnet"])
def game(request, start_game):
    return start_game(request.param)


@pytest.fixture
def mock(start_game):
    """It closes before the game does, which would otherwise wait for its goodbye to be heard."""
    with contextlib.closing(Mock()) as server:
        yield server
