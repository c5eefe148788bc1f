"""Real servers and commands, on loopback and in temporary folders."""

import contextlib
import os

import pytest

from sideline import Server
from tests.processes import Command

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle math threads spin, in each command


@pytest.fixture
def start_server(tmp_path):
    """Starts an embedded server from config keys. One that is started again resumes the same run."""
    with contextlib.ExitStack() as stack:

        def start(mapping_function=None, **config):
            config = {"port": 0, "seed": 0, "run_dir": tmp_path / "run"} | config
            return stack.enter_context(Server(config, mapping=mapping_function))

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


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    """One server with default settings, for any test that keeps to behaviors of its own: see `name`."""
    config = {"defaults": {"return_window": 1000}, "limits": {"orphan_ticks": 1000}}
    with Server({"port": 0, "seed": 0, "run_dir": tmp_path_factory.mktemp("run")} | config) as server:
        yield server


@pytest.fixture
def name(request):
    """A name that no other test has."""
    return request.node.name.removeprefix("test_")
