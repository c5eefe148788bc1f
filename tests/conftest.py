"""Real servers and commands, on loopback and in temporary folders."""

import contextlib
import os
import sys

import pytest

from sideline import Server
from sideline.processes.importing import gc_exempt
from tests.processes import FIXTURES, Command, forking

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle math threads spin, in each command


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with gc_exempt():
        return (yield)


def pytest_collection_modifyitems(items):
    """Files with servers go first. The others are short, so all workers then end together."""
    slow = {item.path for item in items if FIXTURES.intersection(item.fixturenames)}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session", autouse=True)
def _learners_are_forked():
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":  # elsewhere, a fork is missing or unsafe
            patch.setattr("sideline.processes.placement.start_interpreter", forking.start_interpreter)
        yield


@pytest.fixture
def start_server(tmp_path):
    """Starts an embedded server from config keys. One that is started again resumes the same run."""
    with contextlib.ExitStack() as stack:

        def start(mapping_function=None, callback=None, **config):
            config = {"port": 0, "seed": 0, "run_dir": tmp_path / "run"} | config
            return stack.enter_context(Server(config, mapping=mapping_function, callback=callback))

        yield start


@pytest.fixture
def sideline(tmp_path):
    """Starts `sideline` with these arguments, in the test's folder."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Command(*arguments, cwd=tmp_path, **options))


@pytest.fixture(scope="module")
def start_shared_server(tmp_path_factory):
    """The same, for a server that all of a module's tests use."""
    with contextlib.ExitStack() as stack:
        yield lambda **config: stack.enter_context(
            Server({"port": 0, "seed": 0, "run_dir": tmp_path_factory.mktemp("run")} | config)
        )


@pytest.fixture(scope="module")
def shared_server(start_shared_server):
    """One with default settings, for any test that keeps to behaviors of its own: see `name`.

    It ends with the module, since even an idle server does a little work for each policy that it has had.
    """
    return start_shared_server(defaults={"return_window": 1000}, limits={"orphan_ticks": 1000})


@pytest.fixture
def name(request):
    """A name that no other test has."""
    return request.node.name.removeprefix("test_")
