"""Who is said to wait for whom. Each real case makes one part slower than the rest by orders of magnitude."""

import contextlib
import shlex
import threading
import time

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sideline.config.loading import load_config
from sideline.config.resolving import policy_settings
from sideline.supervisor.bottlenecks import SLOW_REPORTS, SlowGames, name_bottlenecks
from sideline_client import Client
from sideline_client.protocol import sideline_pb2 as pb
from tests.processes import policy_status, stalled_learner
from tests.relay import Relay
from tests.toys import NUMBER, first_tick


def verdict(config=None, policies=("P",), policy=None, games=({},), **shares):
    game = {"policies": policies, "steps_per_second": 1, "inference_mode": "local", "shares": shares}
    status = pb.Status(
        policies=[{"policy": name, "state": "training"} | (policy or {}) for name in policies],
        games=[game | own for own in games],
    )
    name_bottlenecks(load_config(config), status)
    return status.policies[0].bottleneck


@pytest.mark.parametrize(
    ("shares", "game", "part", "advice"),
    [
        ({"game": 0.9, "network": 0.05, "learner": 0.05}, {}, "game", "--num-processes"),
        ({"game": 1, "network": 0}, {"engine": "unity"}, "game", "--num-envs"),
        ({"game": 1}, {"inference_mode": "remote"}, "game", "round trips count as its own"),
        ({"game": 0.3, "network": 0.7}, {"inference_mode": "remote"}, "network", "--inference-mode local"),
        ({"game": 0.3, "network": 0.7}, {}, "network", "--num-workers"),
        ({"game": 0.6, "network": 0.1, "learner": 0.3}, {}, "learner", "--set defaults.epochs=5"),
    ],
)
def test_the_part_that_sets_the_pace_is_named_with_its_flag(shares, game, part, advice):
    found = verdict(games=[game], **shares)
    assert found.part == part and advice in found.advice


def test_a_realtime_game_that_loses_its_steps_is_too_fast_for_the_learner():
    for dropped, part in ((0, "game"), (50, "learner")):
        rows = {"received": 100, "dropped": dropped}
        assert verdict(policy={"rows": rows}, games=[{"realtime": True}], game=1).part == part


def test_a_paused_game_and_a_frozen_policy_are_not_judged():
    assert not verdict(games=[{"steps_per_second": 0}], game=1).part
    assert not verdict(policy={"state": "frozen"}, game=1).part


def test_an_advised_setting_can_be_pasted_into_the_command():
    def advised(config, policies):
        words = shlex.split(verdict(config, policies, learner=1).advice.partition(" would ")[0])
        assert words[0] == "--set"
        return load_config(config, assignments=words[1:])

    config = advised({"policies": {"Red Team": {"algo": "sac", "replay_ratio": 9}}}, ["Red Team"])
    assert policy_settings(config, "Red Team").replay_ratio == 4
    assert advised({"ray": "auto", "own_learners": ["C"]}, ["A: 1", "B"]).own_learners == ("C", "A: 1")


@contextlib.contextmanager
def playing(client, squad, pause=0.0):
    done = threading.Event()

    def play():
        while not done.is_set():
            client.step({squad: first_tick(np.zeros((64, 1)))})
            time.sleep(pause)

    (thread := threading.Thread(target=play)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def await_verdict(server, name, part):
    def is_mostly(status):
        found = status["bottleneck"]
        return found and found["part"] == part and found["shares"][part] > 0.5

    policy_status(server, name, is_mostly)


def test_a_slow_game_is_named_also_by_the_command(shared_server, name, sideline):
    with Client(shared_server.address, "remote") as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        with playing(client, squad, pause=0.5):
            await_verdict(shared_server, name, "game")
            output = sideline("status", "--server", shared_server.address).finish()
    assert f"{name} waits for the game" in output and "--num-processes" in output


def test_a_slow_network_is_named(shared_server, name):
    with (
        Relay(shared_server.address, bytes_per_second=5000) as relay,
        Client(relay.address, "remote") as client,
    ):
        squad = client.declare(NUMBER, Discrete(2), name)
        with playing(client, squad):
            await_verdict(shared_server, name, "network")


@pytest.mark.parametrize("mode", ["local", "remote"])
def test_a_slow_learner_is_named(shared_server, name, mode):
    with Client(shared_server.address, mode) as client, contextlib.ExitStack() as games:
        squad = client.declare(NUMBER, Discrete(2), name)
        client.step({squad: first_tick(np.zeros((64, 1)))})
        policy_status(shared_server, name)
        with stalled_learner(shared_server):
            games.enter_context(playing(client, squad))
            await_verdict(shared_server, name, "learner")


@pytest.mark.parametrize(
    ("defaults", "rate", "part", "times"),
    [({}, 90, "game", 1), ({"algo": "ppo"}, 90, "game", 0), ({}, 9000, "game", 0), ({}, 90, "learner", 0)],
)
def test_frugal_is_suggested_once_for_a_slow_game_with_no_chosen_algorithm(
    caplog, defaults, rate, part, times
):
    status = pb.Status(
        policies=[{"policy": "P", "bottleneck": {"part": part}}],
        games=[{"policies": ["P"], "steps_per_second": rate}],
    )
    slow_games = SlowGames(load_config({"defaults": defaults}))
    with caplog.at_level("INFO"):
        for _ in range(100):
            slow_games.look(status, lambda: status)
    assert caplog.text.count("--algo frugal") == times


@pytest.mark.parametrize(
    ("defaults", "times"), [({}, SLOW_REPORTS), ({"algo": "ppo"}, 0), ({"frozen": True}, 0)]
)
def test_the_whole_status_is_built_only_while_a_hint_may_come(defaults, times):
    status = pb.Status(
        policies=[{"policy": "P", "bottleneck": {"part": "game"}}],
        games=[{"policies": ["P"], "steps_per_second": 90}],
    )
    slow_games, copies = SlowGames(load_config({"defaults": defaults})), [status] * 100
    for _ in range(100):
        slow_games.look(status, copies.pop)
    assert 100 - len(copies) == times
