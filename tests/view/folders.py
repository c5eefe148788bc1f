"""Run folders that are written directly, and a view of them inside the test's process."""

import json
import shutil
import threading
from contextlib import contextmanager

from sideline.view.app import listen, make_server
from sideline.view.library import Library
from sideline_client.transport.credentials import Credentials
from tests.processes import ROOT

OLD_RUN = ROOT / "tests/fixtures/release-621deb4/run"


def metrics_lines(scores, policy="P", first=1, **others):
    """100 steps and 2 seconds to an iteration."""
    return [
        {"policy": policy, "iteration": at, "env_steps": 100 * at, "episode_return_mean": score}
        | {"seconds": 2.0 * at, "episodes": 100 * at, **others}
        for at, score in enumerate(scores, first)
    ]


def append(run, lines):
    run.mkdir(parents=True, exist_ok=True)
    with (run / "metrics.jsonl").open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(line) + "\n" for line in lines)
    return run


def copy_old_run(run, **settings):
    """With these settings in each checkpoint."""
    shutil.copytree(OLD_RUN, run)
    for path in run.glob("checkpoints/*/*/checkpoint.json"):
        record = json.loads(path.read_bytes())
        path.write_text(json.dumps(record | {"settings": record["settings"] | settings}), encoding="utf-8")
    return run


@contextmanager
def viewing(folder, token=None, port=0):
    """Gives its address."""
    server = make_server(Library(folder, Credentials(token)), token)
    with listen("127.0.0.1", port, token) as listener:
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()
