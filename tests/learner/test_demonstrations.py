"""Recording, imitating and inheriting, behind real servers."""

import numpy as np
import pytest
import safetensors.numpy
from gymnasium.spaces import Box, Discrete

from sideline.algorithms.loading import load_algorithm
from sideline.demonstrations.reading import read_demonstrations
from sideline_client import Client, Policy, PolicyClient, SidelineError
from sideline_client.acting.checkpoints import STATE, find_checkpoint
from tests.processes import eventually, policy_status, read_metrics
from tests.toys import NUMBER, QUICK, play_signs

MODES = ["local", "remote"]
SMALL = {"network": {"hidden": [8]}, "learning_rate": 0.03}
LIVE = SMALL | {"batch_size": 16, "cloning": {"epochs": 5}}


def connect(server, behavior, mode="local", observation_space=NUMBER):
    spaces = {"observation_space": observation_space, "action_space": Discrete(2)}
    return PolicyClient(server.address, mode, behavior=behavior, **spaces)


def show_signs(client, episodes):
    """The policy takes the first step, and a person the second."""
    for number in range(episodes):
        episode, sign = client.start_episode(), [1.0 if number % 2 else -1.0]
        client.get_action(episode, [0.0])
        client.log_action(episode, sign, number % 2)
        client.end_episode(episode, sign)


def answers(client):
    episode = client.start_episode(training_enabled=False)
    chosen = [client.get_action(episode, [sign]) for sign in (-1.0, 1.0)]
    client.end_episode(episode)
    return chosen


@pytest.fixture(scope="module")
def recorded(start_shared_server, tmp_path_factory):
    """A folder for each mode, from a server whose policies were taught live meanwhile."""
    folder = tmp_path_factory.mktemp("recorded")
    policies = {mode: LIVE | {"record": folder / mode} for mode in MODES}
    policies["remote"]["cloning"] = {"epochs": 5, "demonstrations": folder / "remote"}
    policies["still"] = {"frozen": True, "record": folder / "still"}
    server = start_shared_server(policies=policies)
    with connect(server, "still", "remote") as client:
        show_signs(client, 4)
    for mode in MODES:
        with connect(server, mode, mode) as client:
            for done in range(1, 4):
                show_signs(client, 17)
                policy_status(server, mode, lambda status, done=done: status["iteration"] >= done)
    server.stop()
    return folder, server.run_dir


@pytest.mark.parametrize("mode", MODES)
def test_a_person_who_takes_over_teaches_the_policy_and_is_recorded(recorded, mode):
    folder, run = recorded
    policy = Policy.from_checkpoint(run, mode)
    assert [policy.compute_single_action([sign])[0] for sign in (-1.0, 1.0)] == [0, 1]
    segments = read_demonstrations(folder / mode).shown.segments()
    shown = segments.rows.take(segments.learn)
    assert (segments.rows.size, shown.size) == (3 * 51, 51)
    np.testing.assert_array_equal(shown.action > 0, shown.observations[0] > 0)


def test_a_frozen_policy_records_what_it_is_shown(recorded):
    shown = read_demonstrations(recorded[0] / "still").shown
    assert shown.steps == 4
    assert set(shown.rows.observations[0].flat) == {-1, 0, 1}


@pytest.fixture(scope="module")
def cloned(recorded, start_shared_server):
    cloning = {"demonstrations": recorded[0] / "local"}
    server = start_shared_server(defaults=SMALL | {"algo": "bc", "cloning": cloning, "stop_iters": 20})
    assert server.wait(120)
    return server.run_dir


def test_cloning_alone_needs_no_game(cloned):
    lines = read_metrics(cloned, "local")
    assert (len(lines), lines[-1]["env_steps"], lines[-1]["cloning_agreement"]) == (20, 0, 1)


def test_a_run_starts_from_a_clone_refuses_misfits_and_resumes_with_its_signals(
    recorded, cloned, start_server
):
    demonstrations = {"demonstrations": recorded[0] / "remote"}
    rewards = {"rnd": {}, "curiosity": {}, "gail": demonstrations | {"use_vail": True}}
    heir = QUICK | {"algo": "poca", "network": SMALL["network"], "init_path": cloned}
    policies = {
        "heir": heir | {"rewards": rewards, "cloning": demonstrations},
        "blind": heir | {"init_match": {"observations": {0: "new"}}},
        "other": {"cloning": demonstrations},
    }
    server = start_server(policies=policies)
    with connect(server, "heir") as client:
        assert answers(client) == [0, 1]
    with (
        connect(server, "blind") as client,
        pytest.raises(SidelineError, match="no observation is left"),
    ):
        answers(client)
    with (
        Client(server.address) as client,
        pytest.raises(SidelineError, match=r"(?s)remote-.*sldemo.*\[1\].*\[2\]"),
    ):
        client.declare(Box(-1, 1, (2,)), Discrete(2), "other")

    def train(server, iterations):
        with Client(server.address) as client:
            squad, random = client.declare(NUMBER, Discrete(2), "heir"), np.random.default_rng(0)
            eventually(
                lambda: play_signs(client, squad, random) and len(read_metrics(server.run_dir)) >= iterations
            )
        server.stop()
        checkpoint = find_checkpoint(server.run_dir)
        return checkpoint, safetensors.numpy.load(checkpoint.read(STATE))

    first, before = train(server, 2)
    assert read_metrics(server.run_dir)[0]["episode_return_mean"] > 0.9
    assert (
        load_algorithm(first).network.state_size == 0
    )  # it exports, though its checkpoint holds more than an algorithm

    del rewards["curiosity"]
    _, after = train(
        start_server(policies={"heir": policies["heir"] | {"init_path": "gone"}}), first.iteration + 1
    )
    np.testing.assert_array_equal(*(state["rewards.rnd.target.1.weight"] for state in (before, after)))
    for counter in ("cloning.optimizer.steps", "rewards.gail.optimizer.steps", "rewards.rnd.steps_observed"):
        assert after[counter] > before[counter] > 0
    assert not any("curiosity" in key for key in after)


def test_a_cut_off_demonstration_stops_the_server_before_any_game_comes(recorded, start_server, tmp_path):
    (tmp_path / "cut.sldemo").write_bytes(next((recorded[0] / "local").iterdir()).read_bytes()[:-9])
    with pytest.raises(SidelineError, match=r"cut\.sldemo\. It is cut off"):
        start_server(defaults={"rewards": {"gail": {"demonstrations": tmp_path / "cut.sldemo"}}})
    assert not (tmp_path / "run").exists()
