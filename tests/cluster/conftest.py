"""A real Ray cluster of two nodes, in a network namespace that has only loopback.

Ray asks cloud metadata addresses as it starts, so no process that uses it runs outside that namespace.
"""

import contextlib
import secrets
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.processes import Command

HEAD, WORKER = "127.0.0.2", "127.0.0.3"
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
NODE = ["--block", "--num-cpus=8", "--object-store-memory=80000000", "--include-log-monitor=false"]
SETTINGS = {
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_memory_monitor_refresh_ms": "0",  # other tests' memory is no reason to kill a worker
    "RAY_worker_niceness": "0",  # or they would starve on a busy machine
    "RAY_agent_register_timeout_ms": "120000",
    "RAY_worker_register_timeout_seconds": "120",
    "RAY_raylet_start_wait_time_s": "120",
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "120",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "120",
    "OPENBLAS_NUM_THREADS": "1",
}


class Cluster:
    address, head_host, worker_host = f"{HEAD}:6379", HEAD, WORKER

    def __init__(self, home, stack):
        self.folder, self._stack = home / "work", stack
        self.folder.mkdir()
        (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")  # Ray then asks for no cloud
        self._env = SETTINGS | {"HOME": str(home), "RAY_TMPDIR": str(home), "RAY_USAGE_STATS_ENABLED": "0"}
        self._env["RAY_AUTH_TOKEN"] = secrets.token_hex()
        keep = "ip link set lo up && echo up && exec sleep infinity"
        keeper = stack.enter_context(Command(keep, cwd=home, program=["unshare", "-rn", "sh", "-c"]))
        keeper.expect("up")
        self._inside = [
            "nsenter",
            f"--target={keeper.process.pid}",
            "--user",
            "--net",
            "--preserve-credentials",
        ]
        head = ["--head", f"--node-ip-address={HEAD}", "--include-dashboard=false", "--no-monitor"]
        self.head = self.run("start", *NODE, *head, program=RAY)
        self.head.expect("Ray runtime started")
        # The worker has an empty folder in place of the one that the runs are in.
        apart = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && cd / && exec "$@"', self.folder]
        worker = [f"--address={self.address}", f"--node-ip-address={WORKER}"]
        self.worker = self.run("start", *NODE, *worker, program=[*apart, *RAY])
        self.worker.expect("Ray runtime started")

    def run(self, *arguments, program=(sys.executable, "-m", "sideline"), env=None):
        program, env = [*self._inside, *program], self._env | (env or {})
        return self._stack.enter_context(Command(*arguments, cwd=self.folder, program=program, env=env))


@pytest.fixture(scope="module")
def cluster():
    if not (find_spec("ray") and all(map(shutil.which, ["unshare", "nsenter", "ip"]))):
        pytest.skip("needs Ray, and Linux with iproute2")
    # Not under pytest's folder, since the path of a Unix socket must be short.
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        yield Cluster(Path(home), stack)
