"""Real servers and commands, on loopback and in temporary folders."""

import contextlib

import pytest

from sideline import Server
from tests.processes import Command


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
