"""The commands, as a Unity developer runs them."""

import signal

import psutil

from tests.games.unity.standin import build, read_log
from tests.processes import eventually, free_port, read_metrics

QUIZ = """
default_settings:
  hyperparameters: {batch_size: 64, buffer_size: 256, learning_rate: 0.002, learning_rate_schedule: constant}
  network_settings: {hidden_units: 32, num_layers: 1}
  max_steps: 3.0e4
  summary_freq: 1000
environment_parameters: {mass: 4}
"""


def test_a_camera_task_an_entity_task_and_a_group_task_are_learned_from_a_trainer_file(sideline, tmp_path):
    (tmp_path / "quiz.yaml").write_text(QUIZ, encoding="utf-8")
    game = ["--game", build(tmp_path, "Quiz"), "--game-logs", "logs"]
    command = sideline("train", "quiz.yaml", *game, "--port=0", "--seed=0", "--stop-reward=0.9", "--as-test")
    assert "summary_freq has no effect" in command.finish()
    for policy in ("Camera", "Entities", "Together"):
        metrics = read_metrics(tmp_path / "runs/quiz-ppo", policy)
        assert metrics[0]["episode_return_mean"] < 0.5 < 0.9 <= metrics[-1]["episode_return_mean"] <= 1
    assert {value for line in metrics for name, value in line.items() if "Quiz/Mass" in name} == {4}
    assert not psutil.pid_exists(read_log(tmp_path / "logs/Quiz-0-launch-1.log")[0]["pid"])


def test_ctrl_c_ends_a_game_that_is_waiting_for_the_server(sideline, tmp_path):
    game = ["--game", build(tmp_path, "Ball"), "--game-logs", "."]
    command = sideline("play", *game, "--server", f"127.0.0.1:{free_port()}")
    command.expect("Waiting for a server")
    (start,) = eventually(lambda: read_log(tmp_path / "Ball-0-launch-1.log"))
    command.process.send_signal(signal.SIGINT)
    assert "Launching it again" not in command.finish()
    assert not psutil.pid_exists(start["pid"])
