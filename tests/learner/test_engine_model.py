"""A Unity run keeps a model that is ready for the editor."""

import json
import signal

import numpy as np
from gymnasium.spaces import Discrete

from sideline_client import Client, Policy
from tests.crafted import OnnxFile
from tests.games.unity.standin import build
from tests.processes import policy_status
from tests.toys import NUMBER, QUICK, play_signs


def test_the_model_comes_with_the_checkpoints_and_again_on_ctrl_c_and_eval_plays_the_same_build(
    sideline, tmp_path
):
    settings = ["--set=defaults.batch_size=256", "--set=defaults.epochs=1", "--checkpoint-freq=2"]
    game = ["--game", build(tmp_path, "Ball"), "--game-logs=logs"]
    command = sideline("train", *game, *settings, "--run-dir=run", "--port=0", "--seed=0")
    told = "The Unity model of policy '3DBall' is run/3DBall.onnx\nIt is for ML-Agents 2.0 and later."
    command.expect(told)
    assert (tmp_path / "run/3DBall.onnx").exists()
    command.expect("iteration ([3-9]|[0-9]{2})")
    command.process.send_signal(signal.SIGINT)
    assert told in command.finish().partition("Saving and stopping")[2]
    observations = np.float32(np.random.default_rng(0).normal(size=(20, 8)))
    found = OnnxFile(tmp_path / "run/3DBall.onnx")({"obs_0": observations})[
        "deterministic_continuous_actions"
    ]
    np.testing.assert_allclose(
        found, Policy.from_checkpoint(tmp_path / "run").compute_actions(observations)[0], atol=1e-6
    )

    report = json.loads(sideline("eval", "run", "--episodes=3", "--json").finish())["policies"]["3DBall"]
    assert report["episodes"] == 3
    # Each step pays 0.1, but for the last, where the ball drops.
    np.testing.assert_allclose(
        report["episode_return_mean"], report["episode_length_mean"] * 0.1 - 1.1, atol=1e-4
    )


def test_an_export_that_fails_is_reported_once_and_costs_neither_a_checkpoint_nor_the_run(
    start_server, tmp_path, caplog
):
    (tmp_path / "run" / "blocked.onnx").mkdir(parents=True)
    policies = {
        "blocked": {},
        "refused": {"memory": {"kind": "lstm", "size": 4, "prev_reward": True}},
        "python": {},
    }
    server = start_server(defaults=QUICK | {"checkpoint_freq": 1, "epochs": 1}, policies=policies)
    random = np.random.default_rng(0)
    with Client(server.address) as client:
        for name in policies:
            squad = client.declare(NUMBER, Discrete(2), name, engine="" if name == "python" else "unity")
            while policy_status(server, name)["iteration"] < 3:
                play_signs(client, squad, random, episodes=128)
    for name, cause in {"blocked": "Cannot write", "refused": "Unity cannot run this policy"}.items():
        assert caplog.text.count(f"The Unity model of policy {name!r} was not written. {cause}") == 1
        assert len(list(tmp_path.glob(f"run/checkpoints/{name}/0*"))) >= 2
    assert [path.name for path in tmp_path.glob("run/*.onnx*")] == ["blocked.onnx"]
