"""No game can make the server grow without bound, or harm another."""

import contextlib
import itertools
import random
import re
import threading
import time
import urllib.request

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary
from prometheus_client.parser import text_string_to_metric_families

from scripts.benchmarks.garbage import damaged_stream, send_garbage
from sideline_client import Client, SidelineError, Status
from sideline_client.protocol import sideline_pb2 as pb
from tests.processes import child_process, eventually, policy_status, stalled_learner
from tests.toys import NUMBER, QUICK, first_tick, play_signs
from tests.wire import PLAY, RawGame, declare, open_channel, socket_url, tick

LIMITS = {"message_bytes": 100_000, "observation_size": 100, "action_size": 50, "space_parts": 8}
LIMITS |= {"agents": 100, "squads": 2, "connections": 3, "policies": 2}


@pytest.fixture(scope="module")
def strict(start_shared_server):
    return start_shared_server(limits=LIMITS, http_port=0)


@pytest.fixture(scope="module")
def server(start_shared_server):
    return start_shared_server(defaults=QUICK, http_port=0)


def crowd(sequence, first, count):
    return tick(sequence, np.arange(first, first + count), [1] * count, [0] * count)


@pytest.mark.parametrize(
    ("setting", "messages"),
    [
        ("message_bytes", [declare("a"), bytes(100_001)]),
        ("observation_size", [declare("a", Box(0, 1, (101,)))]),
        ("observation_size", [declare("a", Discrete(10**6))]),
        ("action_size", [declare("a", action_space=Discrete(51))]),
        ("space_parts", [declare("a", action_space=MultiBinary(9))]),
        ("agents", [declare("a"), crowd(1, 0, 300)]),
        ("squads", [declare("a", squad=squad) for squad in range(3)]),
        ("policies", [declare("a"), declare("b", squad=1), "again", declare("c")]),
    ],
)
@pytest.mark.parametrize("transport", ["grpc", "websocket"])
def test_passing_a_limit_is_refused_with_the_settings_name(strict, transport, setting, messages):
    address = strict.address if transport == "grpc" else socket_url(strict)
    eventually(lambda: not strict.status()["games"])
    with contextlib.ExitStack() as stack:
        game = stack.enter_context(RawGame(address))
        for message in messages:
            if isinstance(message, str):
                game.read("assignment"), game.read("assignment")
                game = stack.enter_context(RawGame(address, "second"))
            else:
                game.send(message)
        code, details = game.refusal()
    assert code == "RESOURCE_EXHAUSTED"
    assert f"over limits.{setting}, which is {LIMITS[setting]:,}" in details


def test_one_connection_too_many_is_refused_and_one_that_leaves_makes_room(strict):
    eventually(lambda: not strict.status()["games"])
    with contextlib.ExitStack() as stack:
        addresses = enumerate([strict.address, strict.address, socket_url(strict)])
        for game in [stack.enter_context(RawGame(address, str(number))) for number, address in addresses]:
            game.read("welcome")
        with Client(strict.address) as extra, pytest.raises(SidelineError, match=r"limits\.connections"):
            extra.declare(NUMBER, Discrete(2), "a")
    eventually(lambda: not strict.status()["games"])
    with Client(strict.address) as client:
        client.declare(NUMBER, Discrete(2), "a")


@pytest.mark.parametrize("mode", ["remote", "local"])
def test_a_game_that_never_ends_its_episodes_is_stopped_and_its_agents_are_freed(strict, mode):
    with Client(strict.address, mode, realtime=True) as client:
        squad, rows = client.declare(NUMBER, Discrete(2), "a"), first_tick(np.zeros((10, 1)))
        with pytest.raises(SidelineError, match=r"open episodes are over limits\.agents"):
            for number in itertools.count():
                rows.agents = np.arange(10) + 10 * number
                client.step({squad: rows})
                time.sleep(0.01)
    policy_status(strict, "a", lambda status: status["episodes_cut"] > 100 and not status["episodes_open"])


def memory(server):
    return sum(child_process(server, role).memory_info().rss for role in ("gateway", "learner"))


def test_a_game_that_never_reads_is_held_back_and_others_play_on(server, name):
    sent = itertools.count(1)

    def requests():
        yield pb.GameMessage(hello={"game_id": "deaf", "name": name, "realtime": True})
        yield declare(name, action_space=Box(-1, 1, (1000,)))
        while True:  # each answer has 400 KB
            yield tick(next(sent), range(100), [1] * 100, [0] * 100, purpose=b"\1" * 100)

    def steps():
        time.sleep(1)
        return sum(game["steps"] for game in server.status()["games"] if game["name"] == name)

    with open_channel(server.address) as channel, Client(server.address, "remote") as client:
        call = channel.stream_stream(PLAY, pb.GameMessage.SerializeToString)(requests())
        eventually(lambda: steps() == steps() > 0)
        assert steps() < 100 * 200
        play_signs(client, client.declare(NUMBER, Discrete(2), f"{name} too"), np.random.default_rng(0))
        call.cancel()


def test_thousands_of_cancelled_streams_leave_nothing_behind(server):
    gateway, hello = (
        child_process(server, "gateway"),
        pb.GameMessage(hello={"game_id": "brief", "inference_mode": 1}),
    )

    def open_and_cancel(count):
        with open_channel(server.address) as channel:
            play = channel.stream_stream(PLAY, pb.GameMessage.SerializeToString)
            for _ in range(count // 50):
                done = threading.Event()
                calls = [play(itertools.chain([hello], iter(done.wait, True))) for _ in range(50)]
                for call in calls:
                    next(call)
                    call.cancel()
                done.set()
        eventually(lambda: not server.status()["games"])

    open_and_cancel(500)
    before, sockets = gateway.memory_info().rss, len(gateway.net_connections())
    open_and_cancel(4500)
    eventually(lambda: len(gateway.net_connections()) <= sockets)
    assert gateway.memory_info().rss < before + 15e6


def test_eight_games_and_a_crawling_learner_level_off_and_the_counts_balance(server, name):
    done, rounds = threading.Event(), [0] * 8

    def play(number):
        mode, realtime = ("remote", "local")[number % 2], number >= 6
        with Client(server.address, mode, name=name, realtime=realtime) as client:
            squad, random = client.declare(NUMBER, Discrete(2), name), np.random.default_rng(number)
            while not done.wait(0.002):
                play_signs(client, squad, random)
                rounds[number] += 1

    games = [threading.Thread(target=play, args=(number,)) for number in range(8)]
    for game in games:
        game.start()
    eventually(lambda: min(rounds))
    before = memory(server)
    for _ in range(3):
        with stalled_learner(server):
            eventually(
                lambda: sum(g["throttled"] for g in server.status()["games"] if g["name"] == name) == 6
            )
            target = rounds[7] + 150
            eventually(lambda target=target: rounds[7] > target)
    done.set()
    for game in games:
        game.join()
    rows = policy_status(server, name, lambda status: status["rows"]["received"] == 16 * sum(rounds))["rows"]
    assert rows["received"] == rows["trained"] + rows["queued"] + rows["dropped"]
    assert memory(server) < before + 50e6


def test_rows_with_a_nan_never_reach_the_normaliser(server, name):
    with RawGame(server.address, local=True) as game:
        game.send(declare(name))
        version = np.full(400, game.read("assignment").version).tobytes()
        game.send(tick(1, [0] * 400, [1, 2] * 200, [7] * 399 + [np.nan], version=version))
        assert re.search(rf"Behavior '{name}': Agent 0 has nan in observation 0", game.refusal()[1])
    with Client(server.address) as client:
        rows = first_tick([[0.0]], training=False)
        client.step({(squad := client.declare(NUMBER, Discrete(2), name)): rows})
        rows.status = [Status.TERMINATED]
        client.step({squad: rows})
    status = policy_status(server, name, lambda status: status["episodes"])
    assert (status["rows"]["received"], status["iteration"]) == (1, 0)


def test_mutated_messages_crash_nothing(server):
    outcomes = send_garbage(server.address, messages=600, seed=0)
    assert set(outcomes) <= {"OK", "INVALID_ARGUMENT", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"}
    assert min(outcomes["OK"], outcomes["INVALID_ARGUMENT"]) > 30
    assert server.status()["restarts"] == 0


def test_a_mutated_message_has_the_same_outcome_over_both_transports(server):
    def outcome(address, number):
        with RawGame(address, hello=False) as game:
            for data in damaged_stream(random.Random(number), number):
                game.send(data)
            return game.outcome()[0]

    outcomes = [(outcome(server.address, n), outcome(socket_url(server), n)) for n in range(50)]
    assert all(over_grpc == over_websocket for over_grpc, over_websocket in outcomes)
    assert {"OK", "INVALID_ARGUMENT"} <= {code for code, _ in outcomes}


def test_prometheus_gets_the_counters_and_a_name_stays_text_everywhere(server, sideline):
    name = '../[red]"x"\\{y}'
    with Client(server.address, name="a\x1b[2Jb") as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        play_signs(client, squad, np.random.default_rng(0))
        policy_status(server, name, lambda status: status["episodes"] == 16)
        shown = sideline("status", "--server", server.address).finish()
    assert name in shown
    assert "a [2Jb" in shown
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{server.http_address}/metrics") as answer:
        families = list(text_string_to_metric_families(answer.read().decode()))
    own = {s.name: s.value for family in families for s in family.samples if s.labels == {"policy": name}}
    assert (
        own["sideline_rows_received_total"]
        == own["sideline_rows_queued"]
        == own["sideline_episodes_total"]
        == 16
    )
