"""Games on a real server, in both inference modes."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from sideline_client import Client, SidelineError, Status, Tick
from tests.processes import policy_status
from tests.toys import NUMBER, first_tick

both_modes = pytest.mark.parametrize("mode", ["remote", "local"])


def test_declared_key_order_is_kept_and_both_modes_give_the_same_value_for_each_name(shared_server, name):
    observation_space = Dict([("zeta", Box(-9, 9, (2,))), ("alpha", Discrete(3))])
    action_space = Dict([("move", Discrete(6)), ("turn", Box(10, 20, (1,))), ("jump", Discrete(2))])
    observations = {"alpha": np.arange(50) % 3, "zeta": np.random.default_rng(0).normal(size=(50, 2))}
    tick = Tick(np.arange(50), [Status.FIRST] * 50, np.zeros(50), observations, training=False)
    actions = {}
    for mode in ("remote", "local"):
        with Client(shared_server.address, mode) as client:
            squad = client.declare(observation_space, action_space, name)
            actions[mode] = client.step({squad: tick})[squad]
    assert list(actions["remote"]) == ["move", "turn", "jump"]
    assert actions["remote"]["move"].max() > 1 >= actions["remote"]["jump"].max()
    assert 10 < actions["remote"]["turn"].min() < actions["remote"]["turn"].max() < 20
    np.testing.assert_equal(actions["local"], actions["remote"])


@both_modes
def test_agents_that_decide_at_their_own_rates_are_counted_as_the_game_counts_them(shared_server, name, mode):
    random, periods = np.random.default_rng(0), np.tile([1, 3, 5], 4)
    scores, returns, steps = {}, [], 0
    with Client(shared_server.address, mode) as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        for clock in range(150):
            rows = []
            for agent in np.flatnonzero(clock % periods == 0):
                reward, status = (
                    float(random.integers(10)),
                    Status.RUNNING if agent in scores else Status.FIRST,
                )
                scores[agent] = scores[agent] + reward if agent in scores else 0
                if status == Status.RUNNING and random.random() < 0.1:
                    status = Status.TERMINATED
                    returns.append(scores.pop(agent))
                rows.append((agent, status, reward, [0.0]))
            actions = client.step({squad: Tick(*zip(*rows, strict=True))})[squad]
            assert len(actions) == sum(status != Status.TERMINATED for _, status, *_ in rows)
            steps += len(actions)
    status = policy_status(shared_server, name, lambda status: status["episodes_cut"] == len(scores))
    assert (status["rows"]["received"], status["episodes"]) == (steps, len(returns))
    assert status["episode_return_mean"] == pytest.approx(np.mean(returns))


@both_modes
def test_endings_alone_restarts_and_vanishing_agents_hang_nothing_and_join_nothing(shared_server, name, mode):
    def send(*rows):
        agents, status, rewards = zip(*rows, strict=True) if rows else ([], [], [])
        return len(client.step({squad: Tick(agents, status, rewards, [[0.0]] * len(rows))})[squad])

    with Client(shared_server.address, mode) as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        assert send((0, Status.FIRST, 0), (1, Status.FIRST, 0), (2, Status.FIRST, 0)) == 3
        assert send((0, Status.TERMINATED, 1)) == send() == 0
        assert send((1, Status.TERMINATED, 2), (1, Status.FIRST, 50)) == 1
        for _ in range(1001):  # past the shared server's orphan_ticks, with no word of agent 2
            send((1, Status.RUNNING, 0))
        send((1, Status.TRUNCATED, 6))
        status = policy_status(shared_server, name, lambda status: status["episodes"] == 3)
    assert (status["episode_return_mean"], status["episodes_open"], status["episodes_cut"]) == (3, 0, 1)


@both_modes
def test_a_forbidden_action_is_never_chosen_even_if_it_is_the_favourite(shared_server, name, mode):
    observations = np.ones((5000, 1))
    with Client(shared_server.address, mode, seed=0) as client:
        squad = client.declare(NUMBER, MultiDiscrete([210, 2]), name)
        favourite = client.step({squad: first_tick(observations[:1], training=False)})[squad][0, 0]
        legal = (favourite + np.array([1, 50, 100])) % 210
        masks = np.tile(np.isin(np.arange(212), [*legal, 211]), (5000, 1))
        tick = first_tick(observations, masks=masks, training=False, explore=True)
        actions = np.concatenate([client.step({squad: tick})[squad] for _ in range(20)])
        masks[7, 211] = False
        with pytest.raises(SidelineError, match="Agent 7 has a mask that forbids every choice of branch 1"):
            client.step({squad: tick})
    chosen, counts = np.unique(actions[:, 0], return_counts=True)
    assert (set(chosen), set(actions[:, 1])) == (set(legal), {1})
    assert counts / 100_000 == pytest.approx([1 / 3] * 3, abs=0.03)


def test_ticks_and_weights_may_pass_grpcs_default_limit_and_our_own_limit_names_itself(start_server):
    # 65,536 inputs to 80 units make 21 MB of weights.
    server = start_server(
        defaults={"network": {"hidden": [80]}, "frozen": True}, limits={"message_bytes": 5_000_000}
    )
    observations = np.random.default_rng(0).normal(size=(20, 65_536))
    actions = {}
    for mode in ("remote", "local"):
        with Client(server.address, mode) as client:
            squad = client.declare(Box(-9, 9, (65_536,)), Box(-1, 1, (2,)))
            actions[mode] = client.step({squad: first_tick(observations[:16], training=False)})[squad]
            with pytest.raises(SidelineError, match=r"5,24\d,\d+ bytes .* 5,000,000.* limits.message_bytes"):
                client.step({squad: first_tick(observations)})
    np.testing.assert_allclose(actions["local"], actions["remote"], atol=1e-6)
    assert (
        policy_status(server, "default", lambda status: status["rows"]["received"] == 32)["state"] == "frozen"
    )


def test_a_game_with_other_spaces_is_refused_with_both_shown_and_the_first_plays_on(shared_server, name):
    with Client(shared_server.address, "remote") as first, Client(shared_server.address) as second:
        squad = first.declare(Box(-1, 1, (231,)), Discrete(2), name)
        with pytest.raises(
            SidelineError, match=r"observation 0 of float32 with shape \[232\], but .* \[231\]"
        ):
            second.declare(Box(-1, 1, (232,)), Discrete(2), name)
        assert len(first.step({squad: first_tick(np.zeros((3, 231)))})[squad]) == 3


@both_modes
def test_an_action_space_of_narrow_types_contains_its_actions(shared_server, name, mode):
    actions = Dict(half=Box(-0.1, 0.1, (2,), np.float16), small=Box(-3, 3, (2,), np.int8))
    with Client(shared_server.address, mode) as client:
        squad = client.declare(NUMBER, actions, name)
        chosen = client.step({squad: Tick([0], [Status.FIRST], [0], [[0.0]])})[squad]
    assert actions.contains({key: batch[0] for key, batch in chosen.items()})
