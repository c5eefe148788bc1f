"""The light client as users install it: beside mlagents-envs and its old pins, and on the newest Python."""

import shlex
import subprocess
import sys

import yaml

from tests.games.unity.outside import MLAGENTS_BIN, NEWEST_BIN, needs_mlagents, needs_newest_python
from tests.games.unity.standin import ROOT, build, read_log
from tests.games.unity.test_training import QUIZ
from tests.processes import PATIENCE, policy_status, read_metrics


@needs_mlagents
def test_the_real_mlagents_envs_trains_through_the_adapter_and_is_reset_after_a_lesson(sideline, tmp_path):
    criteria = {"behavior": "Camera", "measure": "progress", "threshold": 0.001, "require_reset": True}
    mass = {"curriculum": [{"value": 3, "completion_criteria": criteria}, {"value": 4}]}
    config = yaml.safe_load(QUIZ) | {"behaviors": {"Camera": {}}, "environment_parameters": {"mass": mass}}
    (tmp_path / "quiz.yaml").write_text(yaml.dump(config), encoding="utf-8")
    serve = [sys.executable, "-m", "sideline", "serve", "quiz.yaml"]
    serve += ["--seed=0", "--stop-reward=0.9", "--as-test"]
    user = [MLAGENTS_BIN / "python", ROOT / "tests/games/unity/adapter_user.py", "127.0.0.1:9900"]
    user += [build(tmp_path, "Quiz"), tmp_path]
    commands = f"{shlex.join(serve)} & {shlex.join(map(str, user))} || kill $!; wait $!"
    # mlagents-envs listens on every interface, so all of this runs in a network that has only loopback.
    sideline(f"ip link set lo up; {commands}", program=["unshare", "-rn", "sh", "-c"]).finish()
    for policy in ("Camera", "Entities", "Together"):
        metrics = read_metrics(tmp_path / "runs/quiz-ppo", policy)
        assert metrics[-1]["episode_return_mean"] >= 0.9
    assert [value for line in metrics for name, value in line.items() if "Quiz/Mass" in name][-1] == 4
    log = read_log(tmp_path / "Player-0.log")
    assert log[1]["engine"]["time_scale"] == 20
    # The first reset is the user's own.
    assert [line["reset_with"] for line in log if "reset_with" in line] == [{"mass": 3}, {"mass": 4}]


@needs_mlagents
def test_a_look_at_an_empty_port_returns_on_the_oldest_python():
    code = """
from sideline_client.games.unity.port import UnityPort
port = UnityPort(0)
for _ in range(100_000):  # since a hang needs an unlucky microsecond
    port._arrivals.put("a game")
    assert port.accept(0) and not port.accept(0)
port.close()
"""
    subprocess.run([MLAGENTS_BIN / "python", "-c", code], check=True, timeout=PATIENCE)


@needs_mlagents
@needs_newest_python
def test_the_bridge_plays_on_the_oldest_and_the_newest_python_without_torch(start_server, sideline, tmp_path):
    server = start_server(defaults={"batch_size": 64, "epochs": 1})
    for folder, scene in [(MLAGENTS_BIN, "GridFoodCollector"), (NEWEST_BIN, "VisualHallway")]:
        assert subprocess.run([folder / "python", "-c", "import torch"], capture_output=True).returncode
        for mode in ("local", "remote"):
            game = ["--game", build(tmp_path, scene), "--game-logs", ".", "--inference-mode", mode]
            done = sum(
                policy["iteration"] for policy in server.status()["policies"] if policy["policy"] == scene
            )
            command = sideline(*game, "--server", server.address, program=[folder / "sideline-play"])
            policy_status(server, scene, lambda status, done=done: status["iteration"] >= done + 3)
            command.process.terminate()
            command.finish()
