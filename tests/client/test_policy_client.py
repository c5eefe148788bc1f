import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple

from sideline.demonstrations.format import SUFFIX, read_own
from sideline_client import PolicyClient, ServerUnavailable, SidelineError, Space
from tests.processes import eventually, free_port, policy_status
from tests.toys import NUMBER

pytestmark = pytest.mark.parametrize("mode", ["remote", "local"])


def connect(server, mode, behavior, **options):
    options = {"observation_space": NUMBER, "action_space": Discrete(2)} | options
    return PolicyClient(server.address, mode, behavior=behavior, **options)


def test_interleaved_episodes_of_two_clients_with_the_same_ids_never_cross(shared_server, mode, name):
    # Client 0 earns 1 a step and client 1 earns 100, so a step in the wrong episode would change the mean.
    chance, lengths = random.Random(0), {}
    with connect(shared_server, mode, name) as one, connect(shared_server, mode, name) as other:
        clients = [one, other]
        remaining = {
            (c, clients[c].start_episode(f"id{i}")): chance.randint(1, 5) for c in (0, 1) for i in range(100)
        }
        lengths = dict(remaining)
        while remaining:
            which, episode = key = chance.choice(list(remaining))
            if remaining[key]:
                clients[which].get_action(episode, [0.0])
                clients[which].log_returns(episode, 100**which)
                remaining[key] -= 1
            else:
                clients[which].end_episode(episode, [0.0])
                del remaining[key]
        status = policy_status(shared_server, name, lambda status: status["episodes"] == 200)
    assert (status["episodes_open"], status["episodes_cut"]) == (0, 0)
    assert status["rows"]["received"] == sum(lengths.values())
    assert status["episode_return_mean"] == pytest.approx(
        sum(n * 100**c for (c, _), n in lengths.items()) / 200
    )


def test_threads_can_share_a_client(shared_server, mode, name):
    def play(_):
        episode = client.start_episode()
        for _ in range(5):
            client.get_action(episode, [0.0])
            client.log_returns(episode, 2)
        client.end_episode(episode, truncated=True)

    with connect(shared_server, mode, name) as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(play, range(20)))
    assert (
        policy_status(shared_server, name, lambda status: status["episodes"] == 20)["episode_return_mean"]
        == 10
    )


def test_dicts_keyed_by_agent_play_several_behaviors_and_agents_may_leave_early(shared_server, mode, name):
    cat, mice = f"{name}-cat", f"{name}-mouse"
    spaces = {
        "observation_space": {cat: NUMBER, mice: Dict(smell=NUMBER)},
        "action_space": {cat: Box(2, 3, (2,)), mice: Tuple((Discrete(2), Discrete(3)))},
    }
    with connect(shared_server, mode, lambda agent: cat if agent == "tom" else mice, **spaces) as client:
        episode, smell = client.start_episode(), {"smell": [0.0]}
        actions = client.get_action(
            episode, {"tom": [0.0], "a": smell, "b": smell}, mask={"a": [0, 1, 0, 0, 1]}
        )
        assert spaces["action_space"][cat].contains(actions["tom"])
        assert actions["a"] == (1, 2)
        client.log_returns(episode, {"tom": 5, "a": -1}, multiagent_done_dict={"a": True})
        assert list(client.get_action(episode, {"b": smell})) == ["b"]
        client.log_returns(episode, 2)
        client.end_episode(episode, {"tom": [0.0]})
    assert policy_status(shared_server, cat, lambda status: status["episodes"])["episode_return_mean"] == 7
    assert (
        policy_status(shared_server, mice, lambda status: status["episodes"] == 2)["episode_return_mean"]
        == 0.5
    )


def test_ppo_does_not_train_on_an_action_that_someone_else_chose(shared_server, mode, name):
    with connect(shared_server, mode, name) as client:
        episode = client.start_episode()
        client.get_action(episode, [0.0])
        client.log_action(episode, [1.0], 1)
        client.end_episode(episode)
    rows = policy_status(shared_server, name, lambda status: status["episodes"])["rows"]
    assert (rows["queued"], rows["not_for_training"]) == (1, 1)


def test_a_call_that_is_refused_loses_nothing(shared_server, mode, name):
    with connect(shared_server, mode, name) as client:
        episode = client.start_episode()
        assert np.ndim(client.get_action(episode, [0.0])) == 0
        client.log_returns(episode, 3)
        for call, message in [
            (lambda: client.get_action(episode, [np.nan]), "nan in observation 0"),
            (lambda: client.end_episode(episode, [0.0, 1.0]), r"shape \[2\], but expected \[1\]"),
            (lambda: client.log_returns(episode, np.inf), "not a finite number"),
            (lambda: client.log_returns(episode, None), "not a finite number"),
            (lambda: client._client.report([("Score", 1, "average")]), "mean, latest or sum"),
            (lambda: Space("box", (2, 2), layout="entity"), "layout is one of .*'entities'"),
            (lambda: client.get_action("other", [0.0]), "'other' has not started"),
            (lambda: client.start_episode(episode), "already started"),
        ]:
            with pytest.raises(SidelineError, match=message):
                call()
        client.end_episode(episode, [0.0])
    assert policy_status(shared_server, name, lambda status: status["episodes"])["episode_return_mean"] == 3


def test_a_number_may_have_any_type_or_one_element_and_an_action_has_its_spaces_type(
    shared_server, mode, name
):
    actions = Box(-0.1, 0.1, (2,), np.float16)
    with connect(shared_server, mode, name, observation_space=Discrete(3), action_space=actions) as client:
        episode = client.start_episode(training_enabled=np.array([1]))
        for seen, reward in [(np.array([2]), np.array([[1.0]])), (1.0, [2]), ([[0]], Decimal(4))]:
            assert actions.contains(client.get_action(episode, seen))
            client.log_returns(episode, reward)
        client.end_episode(episode, np.uint8([1]), truncated=[False])
    assert policy_status(shared_server, name, lambda status: status["episodes"])["episode_return_mean"] == 7


def test_a_server_that_never_comes_is_an_error_after_the_time_out(mode):
    address = f"127.0.0.1:{free_port()}"
    client = PolicyClient(address, mode, observation_space=NUMBER, action_space=Discrete(2), timeout=0.2)
    with client, pytest.raises(ServerUnavailable, match=address):
        client.get_action(client.start_episode(), [0.0])


def test_a_time_limit_reaches_the_learner_with_its_final_mask(start_server, tmp_path, mode):
    server = start_server(defaults={"record": tmp_path / "shown"})
    with connect(server, mode, "default") as client:
        client.log_action(episode := client.start_episode(), [0.0], 1)
        client.end_episode(episode, [0.0], truncated=True, mask=[False, True])
    (recording,) = eventually(lambda: list((tmp_path / "shown").glob(f"[!.]*{SUFFIX}")))
    assert read_own(recording).shown.rows.mask.tolist() == [[1, 1], [0, 1]]
