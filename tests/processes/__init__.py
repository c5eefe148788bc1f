"""Running commands, and waiting for what they do. Time-outs here only turn a hang into a failure."""

import contextlib
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120
FIXTURES = {"start_server", "start_shared_server", "sideline", "cluster", "browser"}  # that start processes


def eventually(condition, what="the condition", timeout=PATIENCE):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what() if callable(what) else what}"
        time.sleep(0.02)
    return value


def free_port():
    """It stays free, since it is below those that the system gives to the tests that run beside this one."""
    while True:
        address = "127.0.0.1", secrets.choice(range(20_000, 32_000))
        with contextlib.suppress(OSError), socket.create_server(address):
            return address[1]


def children_with(process, argument):
    """Those that are running, and have this on their command line."""
    found = []
    for child in process.children():
        with contextlib.suppress(psutil.NoSuchProcess):  # which a zombie raises too
            found += [child] * (argument in child.cmdline())
    return found


def policy_status(server, policy, until=lambda status: True):
    """The policy's entry in the server's status, once it satisfies `until`."""

    def entry():
        return next((entry for entry in server.status()["policies"] if entry["policy"] == policy), None)

    return eventually(lambda: (status := entry()) and until(status) and status, entry)


def child_process(server, role):
    """An embedded server's gateway or learner."""
    return psutil.Process(server._supervisor.children.by_name[role].process.pid)


@contextlib.contextmanager
def stalled_learner(server, name="learner"):
    """The slowest of all updates."""
    learner = child_process(server, name)
    learner.suspend()
    try:
        yield
    finally:
        learner.resume()


def read_metrics(run, policy=None):
    path = Path(run, "metrics.jsonl")
    lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
    return [line for line in map(json.loads, lines) if policy in (None, line["policy"])]


class Command:
    """A `sideline` process that can import the tests' games. `output` is all that it has printed so far."""

    def __init__(self, *arguments, cwd, program=(sys.executable, "-m", "sideline"), env=None):
        self.output = ""
        self.process = psutil.Popen(
            [*program, *map(str, arguments)],
            cwd=cwd,
            env=os.environ | {"PYTHONPATH": str(ROOT), "SDL_VIDEODRIVER": "dummy"} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.output += line

    def expect(self, pattern):
        """The match, once the command has printed it."""
        eventually(
            lambda: re.search(pattern, self.output) or not self._reader.is_alive(), lambda: self.output
        )
        match = re.search(pattern, self.output)
        assert match, f"The command ended without printing {pattern!r}:\n{self.output}"
        return match

    @property
    def address(self):
        return self.expect(r"Listening on (\S+?)\. ")[1]

    def finish(self, code=0):
        """Its output, once it and its children have ended with this exit code and no traceback."""
        eventually(lambda: not self._reader.is_alive(), lambda: f"the end of:\n{self.output}", 2 * PATIENCE)
        assert self.process.wait() == code, self.output
        assert "Traceback" not in self.output, self.output
        return self.output

    def kill(self):
        """Kill it and all that it started, as a power cut would."""
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [self.process, *self.process.children(recursive=True)]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        self.process.wait()
        self._reader.join(PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
