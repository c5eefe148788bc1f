"""Pausing a run, and changing it while it trains."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sideline.cli import steering
from sideline.config.loading import load_config
from sideline.config.recorded import recorded
from sideline.runs.steering_file import FILE, read_changes
from sideline.supervisor.steering import Steering
from sideline_client import Client, SidelineError
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import send_command
from tests.processes import child_process, eventually, policy_status, read_metrics
from tests.toys import NUMBER, QUICK, play_signs

PARAMETERS = {"wind": {"uniform": [0, 1]}, "gap": {"lessons": [{"value": 1, "until": {"reward": 9}}, 2]}}
STATUS = pb.Status(policies=[{"policy": "P", "state": "training", "env_steps": 70}, {"policy": "Old"}])


def command(server, **body):
    return send_command(server.address, None, pb.CommandRequest(**body))


@contextmanager
def playing(server, behavior, mode="remote", **options):
    """A game on a thread of its own. The list that it gives counts the steps."""
    done, steps, random = threading.Event(), [0], np.random.default_rng(0)

    def play():
        with Client(server.address, mode, name=behavior, seed=0, **options) as client:
            squad = client.declare(NUMBER, Discrete(2), behavior)
            while not done.wait(0.002):
                play_signs(client, squad, random)
                steps[0] += 16

    with ThreadPoolExecutor(1) as pool:
        game = pool.submit(play)
        try:
            yield steps
        finally:
            done.set()
            command(server, go_on={})
            game.result()


def is_held(server, name):
    return any(game["name"] == name and game["throttled"] for game in server.status()["games"])


@pytest.fixture(scope="module")
def server(start_shared_server):
    return start_shared_server(defaults=QUICK, parameters=PARAMETERS)


@pytest.mark.parametrize("mode", ["local", "remote"])
def test_a_pause_holds_a_game_and_loses_no_row(server, mode):
    with Client(server.address, "remote") as first:
        first.declare(NUMBER, Discrete(2), mode)
    command(server, pause={})
    assert "paused" in server.status()["waiting_for"]
    with playing(server, mode, mode) as steps:
        status = policy_status(server, mode, lambda status: status["rows"]["queued"] >= QUICK["batch_size"])
        eventually(lambda: is_held(server, mode))
        assert "is saved" in command(server, save={})  # a round of the learner's loop, with a batch waiting
        assert (policy_status(server, mode)["iteration"], status["bottleneck"]) == (0, None)
        assert steps[0] < 2 * QUICK["batch_size"]
        command(server, go_on={})
        policy_status(server, mode, lambda status: status["iteration"] > 1)
    rows = policy_status(server, mode, lambda status: status["rows"]["received"] == steps[0])["rows"]
    assert rows["trained"] + rows["queued"] == steps[0]


def test_a_realtime_game_plays_on_in_a_pause(server, name):
    command(server, pause={})
    with playing(server, name, realtime=True) as steps:
        eventually(lambda: steps[0] > 4 * QUICK["batch_size"])
        assert policy_status(server, name)["iteration"] == 0


def test_the_commands_reach_a_game_that_is_playing(server, capsys):
    def run(assignment):
        steering.set_value.__wrapped__(assignment, {}, server=server.address)
        return capsys.readouterr().out

    with Client(server.address, "remote") as client:
        assert 0 <= client.parameters["wind"] <= 1
        assert run("parameters.wind=7") == "Parameter 'wind' is 7.\n"
        eventually(lambda: client.parameters["wind"] == 7)
        assert recorded(server.run_dir).parameters["wind"].value == 7  # so `eval` plays the same game
        run("parameters.wind=config")
        eventually(lambda: client.parameters["wind"] <= 1)
    for assignment, cause in [("gamma=0.5", "Only learning_rate"), ("learning_rate=fast", "KEY=NUMBER")]:
        with pytest.raises(SidelineError, match=cause):
            run(assignment)


def test_changes_outlast_a_learner_and_a_server(start_server):
    config = {"defaults": QUICK, "parameters": {"wind": 1}}
    server = start_server(**config)
    with playing(server, "P"):
        policy_status(server, "P")
        command(server, set_parameter={"name": "wind", "value": 5})
        command(server, set_learning_rate={"value": 0.0005})
    child_process(server, "learner").kill()
    eventually(lambda: server.status()["restarts"])
    for is_new in (False, True):
        if is_new:
            server.stop()
            server = start_server(**config)
        with Client(server.address, "remote") as client:
            assert client.parameters["wind"] == 5
            squad, before = client.declare(NUMBER, Discrete(2), "P"), len(read_metrics(server.run_dir))
            while len(read_metrics(server.run_dir)) <= before:
                play_signs(client, squad, np.random.default_rng(0))
        assert read_metrics(server.run_dir)[-1]["learning_rate"] == 0.0005


def steer(run, *commands, **config):
    """As a server that starts on this folder would."""
    config = load_config({"run_dir": run, "parameters": PARAMETERS} | config)
    each = Steering(config)
    each.resume(STATUS, (run / FILE).write_bytes)
    for body in commands:
        each.obey(pb.CommandRequest(**body), STATUS, (run / FILE).write_bytes)
    return each.course


def test_the_later_decision_counts_be_it_a_command_or_an_edit_of_the_config(tmp_path):
    steer(tmp_path, {"set_learning_rate": {"value": 0.1}}, {"set_parameter": {"name": "wind", "value": 0}})
    assert [change.env_steps["P"] for change in read_changes(tmp_path)] == [70, 70]
    assert steer(tmp_path, restore=False).learning_rates == {}
    assert steer(tmp_path).learning_rates == {"P": 0.1}
    edited = steer(tmp_path, defaults={"learning_rate": 0.2})
    assert (edited.learning_rates, edited.parameters) == ({}, {"wind": 0})
    assert steer(tmp_path).learning_rates == {}  # to undo the edit does not bring the command back


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"set_parameter": {"name": "wnd", "value": 1}}, "no parameter 'wnd'. The run has 'wind', 'gap'"),
        ({"set_parameter": {"name": "gap", "value": 1}}, "follows its lessons"),
        ({"set_parameter": {"name": "wind", "value": math.nan}}, "Got nan"),
        ({"set_learning_rate": {"value": 0}}, "above 0"),
        ({"set_learning_rate": {"value": math.inf}}, "at most 1"),
        ({"set_learning_rate": {"policy": "Old", "value": 0.1}}, "The run trains 'P'"),
    ],
)
def test_a_bad_change_is_refused_and_leaves_no_trace(tmp_path, body, cause):
    with pytest.raises(SidelineError, match=cause):
        steer(tmp_path, body)
    assert read_changes(tmp_path) is None


def test_a_change_that_cannot_be_written_down_is_not_made(tmp_path):
    each = Steering(load_config({"run_dir": tmp_path}))
    with pytest.raises(SidelineError, match="not made"):
        each.obey(pb.CommandRequest(set_learning_rate={"value": 0.1}), STATUS, tmp_path.write_bytes)
    assert each.course.learning_rates == {}
