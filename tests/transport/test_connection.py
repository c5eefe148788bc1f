"""Networks and servers that come and go."""

import multiprocessing
import os
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sideline_client import Client, ServerUnavailable, Status, Tick
from tests.processes import eventually, free_port, policy_status
from tests.relay import Relay
from tests.toys import NUMBER, first_tick, play_signs


def running(reward=0.0, status=Status.RUNNING):
    return Tick([0], [status], [reward], [[0.0]])


@pytest.fixture(scope="module")
def server(start_shared_server):
    return start_shared_server(limits={"ping_seconds": 1, "backlog_bytes": 100_000})


@pytest.fixture
def quick_pings(monkeypatch):
    monkeypatch.setattr("sideline_client.transport.channel.PING_SECONDS", 1)


def test_games_may_start_before_the_server_and_outlive_it_and_nothing_is_counted_twice(start_server, caplog):
    port, random = free_port(), np.random.default_rng(0)
    address = f"127.0.0.1:{port}"
    with Client(address, "remote") as remote, Client(address, "local") as local, ThreadPoolExecutor() as pool:
        early = [
            pool.submit(client.declare, NUMBER, Discrete(2), name)
            for client, name in ((remote, "r"), (local, "l"))
        ]
        server = start_server(port=port, limits={"backlog_bytes": 50_000})
        far, near = (future.result() for future in early)
        play_signs(remote, far, random), play_signs(local, near, random)
        for name in "rl":
            policy_status(server, name, lambda status: status["rows"]["received"] == 16)
        server.stop()

        waiting = pool.submit(play_signs, remote, far, random)
        # The local game plays on, far past its credit, and holds only a part of what it cannot send.
        for _ in range(5):
            for _ in range(100):
                play_signs(local, near, random)
            time.sleep(0.15)
        assert not waiting.done()
        server = start_server(port=port)
        waiting.result()
        assert policy_status(server, "r", lambda status: status["episodes"] == 16)["env_steps"] == 32
        rows = policy_status(server, "l", lambda status: status["rows"]["received"] == 8000)["rows"]
        assert rows["dropped"] > 4000
        assert re.search(r"Dropped [\d,]+ steps, .* limits.backlog_bytes", caplog.text)
        for _ in range(200):  # it is paced again, and is given credit
            play_signs(local, near, random)


@pytest.mark.parametrize("mode", ["remote", "local"])
def test_both_ends_notice_a_connection_that_has_gone_silent_and_the_game_goes_on(
    server, name, mode, quick_pings
):
    with Relay(server.address) as relay, Client(relay.address, mode, name=name) as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        client.step({squad: first_tick([[0.0]])})
        policy_status(server, name, lambda status: status["rows"]["received"] == 1)
        relay.fall_silent()
        client.step({squad: running()})  # sent again once the silence is noticed
        eventually(lambda: relay.connections >= 2)
        eventually(
            lambda: [game["steps"] for game in server.status()["games"] if game["name"] == name] == [1]
        )
        client.step({squad: first_tick([[0.0]])})
        client.step({squad: running(5, Status.TERMINATED)})
        status = policy_status(server, name, lambda status: status["episodes"])
    assert (status["rows"]["received"], status["episode_return_mean"]) == (3, 5)


def play_wide(client, name):
    """Eight agents play an episode of 100 steps, in 3 MB."""
    squad, seen = client.declare(Box(0, 1, (1000,)), Discrete(2), name), np.ones((8, 1000))
    for status in [Status.FIRST, *[Status.RUNNING] * 99, Status.TERMINATED]:
        client.step({squad: Tick(range(8), [status] * 8, np.ones(8), seen)})


def test_a_paced_game_waits_for_a_slow_network_even_as_it_closes(server, name, monkeypatch, caplog):
    monkeypatch.setattr("sideline_client.transport.connection.CLOSE_SECONDS", 0)
    with Relay(server.address, bytes_per_second=2e6) as relay, Client(relay.address) as client:
        play_wide(client, name)
    status = policy_status(server, name, lambda status: status["rows"]["received"] == 800)
    assert (status["rows"]["dropped"], status["episodes_cut"]) == (0, 0)
    policy_status(server, name, lambda status: status["episodes"] == 8)
    assert "Dropped" not in caplog.text
    assert "Closed with" not in caplog.text


def test_a_realtime_game_says_what_a_stalled_network_costs_it_and_the_server_counts_it(server, name, caplog):
    with Relay(server.address) as relay, Client(relay.address, realtime=True) as client:
        client.declare(Box(0, 1, (1000,)), Discrete(2), name)
        relay.flowing.clear()
        play_wide(client, name)
        relay.flowing.set()
    told = sum(map(int, re.findall(r"Dropped (\d+) steps", caplog.text)))
    rows = policy_status(server, name, lambda status: status["rows"]["received"] == 800)["rows"]
    assert rows["dropped"] == told > 0


def test_closing_with_the_server_away_says_how_many_steps_are_lost(server, name, caplog):
    with (relay := Relay(server.address)), Client(relay.address) as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        relay.__exit__()
        eventually(lambda: "Lost the server" in caplog.text)
        play_signs(client, squad, np.random.default_rng(0))
    assert "Closed with 16 steps" in caplog.text


def test_a_stream_that_is_silent_for_six_pings_keeps_its_connection(shared_server, name, monkeypatch):
    monkeypatch.setattr("sideline_client.transport.channel.PING_SECONDS", 1.5)
    with Relay(shared_server.address) as relay, Client(relay.address, "remote") as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        client.step({squad: first_tick([[0.0]])})
        time.sleep(10)
        client.step({squad: running(3, Status.TERMINATED)})
        assert (
            policy_status(shared_server, name, lambda status: status["episodes"])["episode_return_mean"] == 3
        )
        assert relay.connections == 1


def test_a_remote_game_with_a_time_out_raises_when_its_server_goes(server, name):
    with (relay := Relay(server.address)), Client(relay.address, "remote", timeout=2) as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        relay.__exit__()
        with pytest.raises(ServerUnavailable, match="within 2 s"):
            client.step({squad: first_tick([[0.0]])})


def test_a_client_fails_over_to_an_address_that_answers(server, name):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(3)]
    with Client([*addresses, server.address], "remote") as client:
        squad = client.declare(NUMBER, Box(2, 3, (1,)), name)
        assert 2 <= client.step({squad: first_tick([[0.0]])})[squad][0, 0] <= 3


def test_a_proxy_in_the_environment_is_not_used(server, sideline):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        url = "http://{}:{}".format(*proxy.getsockname())
        names = ["http_proxy", "https_proxy", "grpc_proxy", "all_proxy"]
        env = dict.fromkeys(names + [name.upper() for name in names], url)
        env |= dict.fromkeys(["no_proxy", "NO_PROXY", "no_grpc_proxy"], "")
        assert "Run: " in sideline("status", "--server", server.address, env=env).finish()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def test_child_processes_and_a_pool_do_not_disturb_a_live_stream(server, name):
    with Client(server.address, "remote") as client:
        squad, random, done = (
            client.declare(NUMBER, Discrete(2), name),
            np.random.default_rng(0),
            threading.Event(),
        )
        played = []

        def play():
            while not done.wait(0.02):
                played.append(play_signs(client, squad, random, training=False))

        (game := threading.Thread(target=play)).start()
        for _ in range(50):
            subprocess.run([sys.executable, "-I", "-S", "-c", ""], check=True, timeout=60)
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
        done.set()
        game.join()
    policy_status(server, name, lambda status: status["episodes"] == 16 * len(played) > 0)


FORKING = """
import os, sys
from sideline_client import Client, SidelineError, Space, Tick

with Client(sys.argv[1], "remote") as client:
    squad = client.declare(Space("box", (1,)), Space("discrete", sizes=(2,)), "forking")
    tick = {squad: Tick([0], [1], [0], [[0]])}
    if not os.fork():
        try:
            client.step(tick)
        except SidelineError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    print("The parent got", len(client.step(tick)[squad]))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_client_that_is_used_after_a_fork_says_so_and_the_parent_plays_on(server, sideline):
    output = sideline(server.address, program=(sys.executable, "-c", FORKING)).finish()
    assert "cannot be used after a fork" in output
    assert "The parent got 1" in output
