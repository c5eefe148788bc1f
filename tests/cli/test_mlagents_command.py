"""`sideline train` in mlagents-learn's place. Most rules are read from its settings, in this process."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
import typer
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from sideline.cli import training
from sideline.cli.mlagents_command import GreedyClient
from sideline.cli.mlagents_flags import TrainCommand
from sideline.runs.mlagents_tags import as_in_mlagents
from sideline_client import SidelineError
from sideline_client.acting.checkpoints import find_checkpoint
from sideline_client.cli.app import make_app, with_home_paths
from sideline_client.games.builds import split_arguments
from sideline_client.transport.channel import fetch_status
from tests.games.unity.standin import build, read_log
from tests.processes import ROOT, eventually, free_port, read_metrics

TRAINER = """
behaviors:
  3DBall: {max_steps: 3000, hyperparameters: {buffer_size: 1200}, network_settings: {hidden_units: 8}}
"""
REAL = ROOT / ".venv-mlagents-learn/bin/python"


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """What a command line would run, in a folder with c.yaml, a build and the run results/old."""
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text(TRAINER)
    Path("results/old").mkdir(parents=True)
    build(tmp_path, "Ball")
    runs = []
    monkeypatch.setattr(training, "_run", lambda run, *_, **__: runs.append(run))
    app = make_app()
    app.command(cls=TrainCommand)(with_home_paths(training.train))
    command = typer.main.get_command(app)
    return lambda line: command.main(shlex.split(line), standalone_mode=False) or runs.pop()


@pytest.mark.parametrize(
    ("line", "folder", "game"),
    [
        ("c.yaml --run-id=first", "results/first", {"engine": "unity"}),
        ("c.yaml", "results/ppo", {"engine": "unity"}),
        ("--run-id first", "results/first", {"engine": "unity"}),
        ("c.yaml --env=Ball", "results/ppo", {"game": "Ball"}),
        ("c.yaml --env=Builds/Missing", "results/ppo", {"game": "Builds/Missing"}),
        ("--env ./Ball.x86_64 --results-dir out", "out/ppo", {"game": "./Ball.x86_64"}),
        ("c.yaml --env Ball --run-dir mine", "mine", {"game": "Ball"}),
        ("--env CartPole-v1 --run-id first", "results/first", {"env": "CartPole-v1"}),
        # These were commands before they could be mlagents-learn's.
        ("c.yaml --game Ball", "runs/c-ppo", {"game": "Ball"}),
        ("c.yaml --engine unity", "runs/c-ppo", {"engine": "unity"}),
        ("c.yaml --env CartPole-v1", "runs/c-ppo", {"env": "CartPole-v1"}),
        ("c.yaml --env CartPole", "runs/c-ppo", {"env": "CartPole"}),
        ("c.yaml --env my.games:Maze", "runs/c-ppo", {"env": "my.games:Maze"}),
        ("c.yaml --set game.env=CartPole-v1", "runs/c-ppo", {"env": "CartPole-v1"}),
        ("c.yaml --dry-run", "runs/c-ppo", {}),
    ],
)
def test_a_command_finds_its_game_and_its_folder_where_its_author_expects(asked, line, folder, game):
    config = asked(line).config
    assert (config.run_dir, config.model_dump(exclude_defaults=True).get("game", {})) == (Path(folder), game)


def test_a_gymnasium_id_wins_over_a_build_of_its_name(asked, tmp_path):
    build(tmp_path, "CartPole-v1")
    assert asked("--env CartPole-v1").config.game.env == "CartPole-v1"


def test_a_flag_wins_over_the_trainer_file_and_leaves_its_other_settings(asked):
    Path("c.yaml").write_text(
        TRAINER + "checkpoint_settings: {results_dir: out, run_id: a, resume: true}\n"
        "engine_settings: {width: 10, height: 20}\nenv_settings: {base_port: 6000, seed: 4}\n"
    )
    config = asked("c.yaml --env Ball --run-id b --force --width=30 --seed -1 --torch-device cpu").config
    assert (config.run_dir, config.restore, config.seed, config.device) == (Path("out/b"), False, None, "cpu")
    assert (config.engine.width, config.engine.height, config.game.game_port) == (30, 20, 6000)


def test_env_args_takes_the_rest_of_the_line(asked):
    config = asked("c.yaml --env Ball --env-args --force -x 'a b' \"it's\" --help 'C:\\x'").config
    assert split_arguments(config.game.game_args) == ["--force", "-x", "a b", "it's", "--help", "C:\\x"]
    assert config.restore


def test_initialize_from_names_a_run_in_the_results_folder_and_resume_wins_over_it(asked, caplog):
    start = asked("c.yaml --run-id new --initialize-from=old").config.policies["3DBall"]["init_path"]
    assert Path(start).samefile("results/old")
    config = asked("c.yaml --run-id old --initialize-from=gone --force --resume").config
    assert config.restore
    assert "init_path" not in config.policies["3DBall"]
    assert "--initialize-from has no effect: --resume wins" in caplog.text


@pytest.mark.parametrize("flags", ["--run-id old --resume", "--initialize-from old"])
def test_inference_plays_a_run_without_training_and_greedily_only_if_deterministic(asked, flags):
    run = asked(f"c.yaml --inference {flags}")
    assert (run.config.frozen, run.config.checkpoint_of("3DBall")) == (True, Path("results/old"))
    assert run.client is not GreedyClient
    assert asked(f"c.yaml --inference --deterministic {flags}").client is GreedyClient


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("c.yaml --run-id old", "already a run in results.old. Add --resume .* or --force"),
        ("c.yaml --run-id new --resume", "no run in results.new to resume"),
        ("c.yaml --game Ball --resume", "no run in runs.c-ppo to resume"),
        ("c.yaml --initialize-from gone", "no run results.gone to initialize from"),
        ("c.yaml --run-id old --inference", "add --resume"),
        ("c.yaml --deterministic", "goes with --inference"),
        ("c.yaml --run-id a --run-dir b", "leave out --run-id"),
    ],
)
def test_a_command_that_would_lose_a_run_or_cannot_be_meant_is_refused(asked, line, message):
    with pytest.raises(SidelineError, match=message):
        asked(line)


@pytest.mark.skipif(not REAL.exists(), reason="needs mlagents-learn in .venv-mlagents-learn")
def test_each_flag_of_the_real_mlagents_learn_changes_the_run_or_is_named_as_unused(asked, caplog):
    script = (
        "import json; from mlagents.trainers.cli_utils import parser;"
        "print(json.dumps({a.option_strings[-1]: a.nargs != 0 for a in parser._actions if a.option_strings}))"
    )
    flags = json.loads(subprocess.run([REAL, "-c", script], capture_output=True, check=True).stdout)
    Path("results/ppo").mkdir()
    values = {"--env": "./Other", "--initialize-from": "old", "--torch-device": "cuda:0"}
    beside = {"--deterministic": "--inference --resume", "--inference": "--resume"}
    beside |= dict.fromkeys(("--resume", "--load"), "--force") | {"--force": "--run-id new"}
    assert len(flags) > 30
    for flag in flags.keys() - {"--help"}:
        line = f"c.yaml --env Ball {beside.get(flag, '--force')}"
        is_changed = asked(line) != asked(f"{line} {flag}" + f"={values.get(flag, 7)}" * flags[flag])
        assert is_changed != (f"{flag} has no effect" in caplog.text), flag
        caplog.clear()


def test_a_path_flag_may_start_at_home(monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    seen = {}
    with_home_paths(lambda **given: seen.update(given))(out=Path("~/a.onnx"), policy="~")
    assert seen == {"out": tmp_path / "a.onnx", "policy": "~"}


def test_metrics_take_the_tags_of_mlagents():
    line = {"elo": 1210.0, "lesson/wall": 2.0, "game/Hits/Left": 3.0, "policy_loss": -0.5, "kl": 0.1}
    assert as_in_mlagents(line) == {
        "Self-play/ELO": 1210,
        "Environment/Lesson Number/wall": 2,
        "Hits/Left": 3,
        "Losses/Policy Loss": 0.5,
    }


def test_a_command_from_the_manual_trains_a_build_and_then_plays_it(sideline, tmp_path):
    (tmp_path / "c.yaml").write_text(TRAINER)
    build(tmp_path, "Ball")
    start, run = (
        ["train", "c.yaml", "--env=Ball", "--run-id=first", "--game-logs=."],
        tmp_path / "results/first",
    )
    engine = [
        "--width=320",
        "--target-frame-rate",
        -1,
        "--time-scale=5",
        f"--base-port={(port := free_port())}",
    ]
    sideline(*start, *engine, "--no-graphics", "--env-args", "--level", "two words").finish()
    launch, greeted, *_ = read_log(tmp_path / "Ball-0-launch-1.log")
    assert (launch["port"], launch["arguments"][-2:]) == (port, ["--level", "two words"])
    assert (greeted["engine"]["size"], greeted["engine"]["time_scale"]) == ([320, 84], 5)
    assert (run / "3DBall.onnx").exists()

    events = EventAccumulator(str(run / "tensorboard/3DBall")).Reload()
    assert {"Environment/Episode Length", "Policy/Entropy", "entropy"} <= set(
        events.PluginTagToContent("scalars")
    )
    point, line = events.Tensors("Environment/Cumulative Reward")[-1], read_metrics(run)[-1]
    assert (point.step, point.tensor_proto.float_val[0]) == pytest.approx(
        (line["env_steps"], line["episode_return_mean"])
    )

    saved = find_checkpoint(run)
    playing = sideline(*start, "--resume", "--inference", "--deterministic")
    status = eventually(lambda: (s := fetch_status(playing.address)["policies"][0])["episodes"] > 30 and s)
    assert (status["state"], status["episode_return_mean"]) == ("frozen", None)
    assert status["evaluation_return_mean"] is not None
    playing.process.send_signal(signal.SIGINT)
    playing.finish()
    assert find_checkpoint(run) == saved


def test_resuming_with_a_file_that_names_its_build_and_its_run_tells_where_mlagents_left_that(asked):
    Path("c.yaml").write_text(TRAINER + "env_settings: {env_path: Ball}\ncheckpoint_settings: {run_id: old}")
    with pytest.raises(SidelineError, match=r"no run in runs.old .* the one in results.old, give that as"):
        asked("c.yaml --resume")
    assert asked("c.yaml --resume --run-dir results/old").config.run_dir == Path("results/old")
