"""The commands, as real processes."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys

import psutil
import pytest
import yaml

from sideline.runs.presence import Presence
from sideline_client.acting.checkpoints import find_checkpoint
from tests.processes import PATIENCE, ROOT, eventually, free_port, read_metrics

SIGNS = ["--env-fn", "tests.toys:Signs", "--set", "defaults.batch_size=256"]


def readme_command(start):
    """The README's command that starts so, with a reward that takes less time."""
    line = re.search(
        rf"^(?:python scripts/run.py|sideline) ({start}[^#\n]*)", (ROOT / "README.md").read_text(), re.M
    )
    return shlex.split(line[1].replace("--stop-reward 450", "--stop-reward 100"))


def test_the_readmes_first_command_learns_leaves_a_run_and_then_says_how_to_extend_it(sideline, tmp_path):
    command = [*readme_command("train --env CartPole"), "--port", 0, "--seed", 1, "--as-test"]
    output = sideline(*command, "--stop-timesteps", 100_000).finish()
    assert re.search(r"iteration \d+  steps [\d,]+  return 1\d\d", output), output
    assert find_checkpoint(tmp_path / "runs" / "CartPole-v1-ppo").episode_return_mean >= 100
    assert "has already finished" in (again := sideline(*command).finish(code=1))
    assert "To extend it" in again
    assert "--as-test passes only on play that it sees" in again


def test_the_readmes_serve_and_play_learn_with_both_inference_modes_side_by_side(sideline):
    server = sideline(*readme_command("serve --"), "--port", (port := free_port()), "--as-test", "--seed", 1)
    play = [argument.replace("9900", str(port)) for argument in readme_command("play --env")]
    games = [sideline(*play, "--inference-mode", mode, "--seed", 1) for mode in ("local", "remote")]
    for command in (*games, server):
        assert "met stop_reward" in command.finish()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals to one process")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_save_a_checkpoint_and_leave_no_process(sideline, tmp_path, stop):
    command = sideline("train", *SIGNS, "--port", 0, "--run-dir", "a run [x]", "--checkpoint-freq", 10_000)
    eventually(lambda: read_metrics(tmp_path / "a run [x]"))
    children = command.process.children(recursive=True)
    command.process.send_signal(stop)
    assert "is saved in a run [x]" in command.finish()
    assert find_checkpoint(tmp_path / "a run [x]").iteration == len(read_metrics(tmp_path / "a run [x]"))
    assert len(children) == 2
    assert not any(child.is_running() for child in children)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send this signal to one process")
def test_a_run_whose_output_is_closed_trains_on_and_ctrl_c_saves_it(tmp_path):
    command = [sys.executable, "-m", "sideline", "train", *SIGNS, "--port", "0", "--run-dir", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as train:
        train.stdout.close()
        try:
            eventually(lambda: len(read_metrics(tmp_path)) > 2 or train.poll() is not None)
            train.send_signal(signal.SIGINT)
            assert train.wait(PATIENCE) == 0
        finally:
            train.kill()
    assert find_checkpoint(tmp_path).iteration == len(read_metrics(tmp_path))


def test_save_and_stop_reach_the_learner_of_a_run_in_another_command(sideline, tmp_path):
    train = sideline("train", *SIGNS, "--port", 0, "--run-dir", "run", "--checkpoint-freq", 10_000)
    eventually(lambda: read_metrics(tmp_path / "run"))
    saved = sideline("save", "--server", train.address).finish()
    first = find_checkpoint(tmp_path / "run")
    assert saved == f"Policy 'default' is saved in {first.path.relative_to(tmp_path)}\n"
    eventually(lambda: len(read_metrics(tmp_path / "run")) > first.iteration)
    assert sideline("stop", "--server", train.address).finish().endswith("Stopped.\n")
    assert Presence.read(tmp_path / "run").ending == "stopped"  # the last that it writes under its lock
    assert "The same command resumes the run" in train.finish() and "Lost the server" not in train.output
    assert find_checkpoint(tmp_path / "run").iteration == len(read_metrics(tmp_path / "run"))


def test_printing_does_not_wait_for_a_reader_that_has_stalled():
    script = (
        "import sideline_client.cli.output as o; o.shield_output(); [print('x' * 999) for _ in range(20_000)]"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as printer:
        assert printer.wait(PATIENCE) == 0
        assert printer.stdout.readline() == b"x" * 999 + os.linesep.encode()


def test_a_port_takes_one_server_and_is_free_as_soon_as_that_one_is_killed(sideline, tmp_path):
    first = sideline("serve", "--port", (port := free_port()))
    first.expect(f"Waiting for a game to connect to 127.0.0.1:{port}")
    assert f"Cannot listen on 127.0.0.1:{port}" in sideline("serve", "--port", port, "--run-dir", "b").finish(
        code=1
    )
    assert not (tmp_path / "b").exists()

    game = sideline("play", "--env-fn", "tests.toys:Signs", "--server", first.address)
    first.expect("iteration")
    status = json.loads(sideline("status", "--server", first.address, "--json").finish())
    assert [(game["name"], game["inference_mode"]) for game in status["games"]] == [
        ("tests.toys:Signs", "local")
    ]
    assert status["policies"][0]["rows"]["trained"] >= 2048
    assert re.search(r"default +ppo +training", sideline("status", "--server", first.address).finish())
    if hasattr(psutil.Process, "memory_maps"):
        for process in (game.process, first.process, *first.process.children()):
            has_torch = any("torch" in region.path.rpartition("/")[2] for region in process.memory_maps())
            assert has_torch == ("sideline.learner" in process.cmdline())

    first.kill()
    game.kill()
    assert sideline("serve", "--port", port).address == f"127.0.0.1:{port}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["train", "--env", "CartPol-v1"],
            "Cannot make the environment 'CartPol-v1'.*Did you mean: `CartPole`",
        ),
        (["train", "--env", "tests.toys:Signs"], "give it to --env-fn"),
        (["train"], "Name one game"),
        (["play", "--env-fn", "tests.toys:Nothing"], "has no function 'Nothing'"),
        (["play", "--env-fn", "builtins:dict"], "not a Gymnasium or PettingZoo environment"),
        (["play", "--env", "CartPole-v1", "--server", "nowhere"], "HOST:PORT"),
        (["serve", "missing.yaml"], "Cannot read missing.yaml"),
        (["serve", "--port", 0, "--set", "defaults.gama=1"], "unknown key 'gama'"),
        (["serve", "--as-test"], "needs a reward"),
    ],
)
def test_a_mistake_gets_a_short_message_and_leaves_no_run_folder(sideline, tmp_path, arguments, message):
    output = sideline(*arguments).finish(code=1)
    assert re.search(message, output), output
    assert len(output.splitlines()) <= 2
    assert not (tmp_path / "runs").exists()


def test_a_dry_run_prints_settings_that_are_a_config_and_writes_nothing(sideline, tmp_path):
    printed = sideline("train", *SIGNS, "--run", "PPO", "--stop-iters", 3, "--dry-run").finish()
    assert not list(tmp_path.iterdir())
    assert yaml.safe_load(printed)["defaults"]["stop_iters"] == 3
    (tmp_path / "printed.yaml").write_text(printed)
    assert sideline("train", "printed.yaml", "--dry-run").finish() == printed


def test_a_name_that_the_console_cannot_show_is_escaped(sideline):
    arguments = ["serve", "--dry-run", "--set", "policies.Stürmer.gamma=0.9"]
    assert r"St\xfcrmer:" in sideline(*arguments, env={"PYTHONIOENCODING": "ascii"}).finish()
