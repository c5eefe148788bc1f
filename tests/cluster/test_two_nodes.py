"""The same gateways and learners, as Ray actors. The tests share one cluster, and the last kills a node."""

import contextlib
import json
import re
import shutil
import sys

import gymnasium
import psutil
import pytest

from sideline_client import Policy
from tests.processes import ROOT, eventually, read_metrics

CARTPOLE = ["--env=CartPole-v1", "--seed=1"]
ASK = """
import sys, gymnasium, sideline_client
game = gymnasium.make("CartPole-v1")
spaces = {"observation_space": game.observation_space, "action_space": game.action_space}
with sideline_client.PolicyClient(sys.argv[1], "remote", **spaces) as client:
    for spin in (-2, 2):
        print(client.get_action(client.start_episode(training_enabled=False), [0, 0, 0, spin]))
"""


def learner_process(cluster):
    """The only one in the cluster that has loaded torch."""
    for process in cluster.head.process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):  # Ray's workers come and go
            if process.name().startswith("ray::") and any(
                "libtorch" in part.path for part in process.memory_maps()
            ):
                return process
    raise AssertionError("The learner is not on the supervisor's node.")


@pytest.fixture(scope="module")
def trained(cluster):
    """The output of a run whose learner was killed on the way."""
    flags = ["--stop-reward=150", "--stop-iters=100", "--checkpoint-freq=1", "--as-test"]
    train = cluster.run("train", f"--ray={cluster.address}", "--run-dir=trained", *CARTPOLE, *flags)
    train.expect("Listening on")
    learner = learner_process(cluster)  # first, since the run could finish during a slow search
    eventually(lambda: len(read_metrics(cluster.folder / "trained")) > 2, lambda: train.output)
    learner.kill()
    return train.finish()


def test_cartpole_is_learned_and_a_learner_that_ray_restarts_resumes_the_run(trained):
    assert "Restarting the learner" in trained and "met stop_reward" in trained
    assert int(re.search(r"resumes at step [\d,]+, iteration (\d+)", trained)[1]) >= 2


def test_a_frozen_run_is_served_from_the_cluster(cluster, trained):
    server = cluster.run("serve", f"--ray={cluster.address}", "--run-dir=trained", "--frozen")
    asked = cluster.run("-c", ASK, server.address, program=[sys.executable]).finish()
    policy = Policy.from_checkpoint(cluster.folder / "trained")
    assert asked.split() == [str(policy.compute_single_action([0, 0, 0, spin])[0]) for spin in (-2, 2)]
    server.process.terminate()
    assert "Stopped." in server.finish()


def test_the_ray_serve_example_plays_as_the_policy_itself_does(cluster, trained):
    run = shutil.copytree(cluster.folder / "trained", cluster.folder.parent / "seen-by-all")
    policy, game = Policy.from_checkpoint(run), gymnasium.make("CartPole-v1")
    (observation, _), steps, over = game.reset(seed=0), 0, False
    while not over:
        observation, _, fell, timed_out, _ = game.step(policy.compute_single_action(observation)[0])
        steps, over = steps + 1, fell or timed_out
    example = cluster.run(ROOT / "examples" / "ray_serve.py", run, program=[sys.executable])
    assert f"Return {steps}\n" in example.finish()


def test_a_sweeps_trial_runs_on_the_cluster_and_its_result_comes_back(cluster):
    (folder := cluster.folder / "tuned" / "sweep").mkdir(parents=True)
    game = {"env": "CartPole-v1"}
    (folder / "given.json").write_text(json.dumps({"defaults": {"stop_timesteps": 2048}, "game": game}))
    for name in ("check-given-1", "check-given-2"):  # as if they had run, since each costs seconds
        (folder / f"{name}.result").write_text(json.dumps({"name": name, "values": {}}))
    flags = ["--env=CartPole-v1", "--stop-timesteps=2048", "--trials=1", "--set=sweep.seeds=2"]
    cluster.run("sweep", f"--ray={cluster.address}", "--run-dir=tuned", *flags).finish()
    result = json.loads((folder / "trial-01.result").read_text())
    assert result["state"] == "finished" and (folder / "best.yaml").exists()


def test_cartpole_is_still_learned_when_the_node_with_its_gateway_is_killed(cluster):
    (cluster.folder / "token").write_text("secret")  # which the worker cannot read
    shared = [f"--ray={cluster.address}", "--token-file=token", "--num-workers=2"]
    # Not a number of steps: the games play on through the outage, as fast as the machine lets them.
    stops = ["--stop-reward=450", "--stop-iters=200", "--as-test"]
    server = cluster.run("serve", *shared, *stops, "--run-dir=survivor", "--seed=1")
    ports = dict(address.split(":") for address in server.address.split(","))
    assert set(ports) == {cluster.head_host, cluster.worker_host}
    doomed, successor = (
        f"{host}:{ports[cluster.worker_host]}" for host in (cluster.worker_host, cluster.head_host)
    )
    assert "token is missing" in cluster.run("status", "--server", doomed).finish(1)

    # The games know only the gateway that will die, and the place to which Ray must move it.
    games = cluster.run("play", *shared, *CARTPOLE, f"--server={doomed},{successor}")
    eventually(
        lambda: len(read_metrics(cluster.folder / "survivor")) > 2, lambda: server.output + games.output
    )
    cluster.worker.kill()
    assert read_metrics(cluster.folder / "survivor")[-1]["episode_return_mean"] < 200

    assert f"has moved from {doomed} to {successor}" in server.finish()
    assert "met stop_reward" in games.finish()
