import importlib.metadata
import json
import os
import subprocess
import sys

from sideline_client.acting.checkpoints import checkpoint_paths, find_checkpoint
from tests.processes import PATIENCE, ROOT

CHATTY = "import os\nfrom tests.toys import Signs\nprint('Hello!')\nos.write(1, b'From a library.')\n"


def test_as_test_fails_a_run_short_of_its_reward_and_standard_output_has_only_the_summary(tmp_path):
    (tmp_path / "chatty.py").write_text(CHATTY)
    flags = ["--env-fn=chatty:Signs", "--port=0", "--run-dir=run", "--set=defaults.batch_size=256", "--json"]
    command = [sys.executable, "-m", "sideline", "train", *flags, "--stop-iters=5", "--stop-reward=2"]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "timeout": PATIENCE}
    result = subprocess.run(
        [*command, "--as-test", "--inference-mode=remote"], capture_output=True, text=True, **options
    )
    assert result.returncode == 1 and "Hello!" in result.stderr, result.stderr
    assert "without reaching" in result.stderr and "Traceback" not in result.stderr, result.stderr
    summary = json.loads(result.stdout)
    policy = summary["policies"]["default"]
    assert (summary["finished"], policy["finished_because"], policy["iteration"]) == (True, "stop_iters", 5)
    assert tmp_path / policy["checkpoint"] == find_checkpoint(tmp_path / summary["run"]).path
    assert len(checkpoint_paths((tmp_path / policy["checkpoint"]).parent)) == 5  # the early ones, for levels


def test_the_version_is_the_packages(sideline):
    assert sideline("--version").finish() == f"sideline {importlib.metadata.version('sideline')}\n"
