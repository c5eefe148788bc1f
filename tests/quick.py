"""A plugin for `check.py --quick`, which leaves out each test that needs a process.

No mark says which those are, since a mark can be forgotten. Most are known by their fixtures. Any other is
skipped at the moment that it tries to start one.
"""

import multiprocessing.process
import sys

import pytest

from tests.processes import FIXTURES

AUDITED = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"}
_refusals = []


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if FIXTURES.isdisjoint(item.fixturenames)]


@pytest.fixture(scope="session", autouse=True)
def _no_processes():
    """Only after the collection, since some libraries run a program as they are imported."""
    sys.addaudithook(lambda event, _: event in AUDITED and _refuse())
    multiprocessing.process.BaseProcess.start = _refuse  # which is not audited


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A refusal on another thread, such as a server's, does not reach the test by itself."""
    _refusals.clear()
    try:
        return (yield)
    finally:
        if _refusals:
            pytest.skip("starts a process")


def _refuse(*_):
    _refusals.append(True)
    pytest.skip("starts a process")
