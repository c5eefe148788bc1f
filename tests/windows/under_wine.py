"""Sideline for Windows, under wine. This takes minutes, so pytest runs it only when the file is named."""

import json
import subprocess

import numpy as np
import onnxruntime
import pytest

from sideline_client import Policy
from tests.processes import ROOT, Command, read_metrics

pytestmark = pytest.mark.timeout(900)
RUN = "runs/René's 城"  # beyond any one of Windows' code pages
TRAIN = ["train", "--env", "CartPole-v1", "--port", 0, "--seed", 1]
# Windows calls a write to a closed pipe an invalid argument, and not a broken pipe.
UNHEARD = """import subprocess, sys
arguments = [sys.executable, "-m", "sideline", *sys.argv[1:]]
command = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
command.stdout.close()
sys.exit(command.wait())"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("my games")


@pytest.fixture(scope="module")
def windows(folder):
    """Runs this checkout's `sideline` to its end, and gives its output."""
    subprocess.run([ROOT / ".ci" / "install_windows"], check=True)
    python = ROOT / ".venv-wine" / "bin" / "python"

    def run(*arguments, program=("-m", "sideline")):
        with Command(*arguments, cwd=folder, program=[python, *program]) as command:
            return command.finish()

    return run


@pytest.fixture(scope="module")
def run(windows, folder):
    windows(*TRAIN, "--run-dir", RUN, "--stop-reward", 100, "--stop-timesteps", 100_000, "--as-test")
    return folder / RUN


def test_a_run_resumes_where_it_stopped_with_the_policy_in_the_server(windows, run):
    before = read_metrics(run)
    more = ["--stop-iters", before[-1]["iteration"] + 2]
    windows(*TRAIN, "--run-dir", RUN, "--inference-mode", "remote", "--num-processes", 2, *more)
    after = read_metrics(run)
    assert after[: len(before)] == before
    assert after[len(before)]["iteration"] == before[-1]["iteration"] + 1
    assert after[len(before)]["env_steps"] > before[-1]["env_steps"]


def test_an_export_from_windows_plays_as_its_checkpoint_does_on_linux(windows, run):
    windows("export", RUN, "--format", "godot", "--out", "modèle.onnx")
    model = onnxruntime.InferenceSession(run.parent.parent / "modèle.onnx")
    seen = np.random.default_rng(0).normal(0, 0.1, (50, 4)).astype(np.float32)
    (logits,) = model.run(["output"], {"obs": seen, "state_ins": np.ones(50, np.float32)})
    policy = Policy.from_checkpoint(run)
    assert logits.argmax(1).tolist() == [policy.compute_single_action(each)[0] for each in seen]


def test_a_run_whose_output_is_closed_still_ends(windows, folder):
    windows(*TRAIN, "--run-dir", "unheard", "--stop-iters", 1, program=["-c", UNHEARD])
    assert read_metrics(folder / "unheard")


def test_what_was_learned_is_scored(windows, run):
    report = json.loads(windows("eval", RUN, "--episodes", 10, "--seed", 0, "--json"))
    assert report["episodes"] == 10
    assert report["episode_return_mean"] > 50  # chance gets about 22
