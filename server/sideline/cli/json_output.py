"""What `--json` prints, with standard output kept clear for it."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from sideline.runs.metrics import FILE, read_metrics
from sideline.supervisor.supervisor import Supervisor
from sideline_client.acting.checkpoints import checkpoint_paths, policy_folder
from sideline_client.transport.channel import as_dict

_STDOUT, _STDERR = 1, 2


@contextlib.contextmanager
def json_output(is_wanted: bool) -> Iterator[dict[str, Any]]:
    """Prints what is put in the dict. All else goes to standard error, also from a game's own processes."""
    report: dict[str, Any] = {}
    if not is_wanted:
        yield report
        return
    with os.fdopen(os.dup(_STDOUT), "w", encoding="utf-8") as output:
        os.dup2(_STDERR, _STDOUT)  # for good, since a game may print as the process ends
        try:
            yield report
        finally:
            sys.stdout.flush()
            if report:
                print(json.dumps(report, indent=2), file=output)


def run_summary(supervisor: Supervisor) -> dict[str, Any]:
    run, policies = supervisor.run_dir, {}
    lines = read_metrics(run) if (run / FILE).exists() else {}
    for status in as_dict(supervisor.status())["policies"]:
        name = status["policy"]
        entry = {key: status[key] for key in ("algo", "iteration", "env_steps", "episode_return_mean")}
        policies[name] = entry | {
            "seconds": lines[name][-1]["seconds"] if name in lines else None,
            "finished_because": status["finished_because"] or None,
            "checkpoint": next(map(str, checkpoint_paths(policy_folder(run, name))), None),
        }
    return {"run": str(run), "finished": bool(supervisor.finished), "policies": policies}
