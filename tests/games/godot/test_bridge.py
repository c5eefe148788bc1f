"""The bridge, with a scripted game in the editor's place, which can send what Godot never would."""

import json
import socket

import numpy as np
import pytest

from sideline_client import SidelineError, Status
from sideline_client.games import open_games
from sideline_client.games.godot import port
from sideline_client.games.options import GameOptions
from tests.games.watching import watch
from tests.processes import PATIENCE, eventually, policy_status

SEES = {"obs": {"space": "box", "size": [1]}}
DOES = {"jump": {"action_type": "discrete", "size": 2}}


def frame(message):
    data = message if isinstance(message, bytes) else json.dumps(message).encode()
    return len(data).to_bytes(4, "little") + data


def step(seen, reward=(0, 0), done=(False, False), kind="step"):
    return {"type": kind, "obs": [{"obs": [value]} for value in seen], "reward": reward, "done": done}


class Game:
    def __init__(self, editor, name=None, **info):
        self.socket = socket.create_connection(("127.0.0.1", editor.port), PATIENCE)
        self._file = self.socket.makefile("rb")
        assert self.read() == {"type": "handshake", "major_version": "0", "minor_version": "7"}
        assert self.read() == {"type": "env_info"}
        self.client = editor.clients[-1]
        if name:
            info = {"agent_policy_names": [name] * 2, "action_space": [DOES] * 2} | info
        old = {"type": "env_info", "n_agents": 2, "observation_space": SEES, "action_space": DOES}
        self.socket.sendall(frame(old | info))

    def read(self):
        return json.loads(self._file.read(int.from_bytes(self._file.read(4), "little")))

    def say(self, message):
        self.socket.sendall(frame(message))
        return self.read()

    def reset(self):
        assert self.read() == {"type": "reset"}
        return self.say(step([0, 0], kind="reset"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._file.close()
        self.socket.close()


@pytest.fixture
def editor(shared_server):
    with watch(shared_server.address, engine="godot", game_port=0) as editor:
        yield editor


def next_stage(editor):
    return eventually(lambda: editor.clients[1:] and editor.clients[1].stage)


def test_an_ending_is_terminal_and_pays_the_episode_that_it_ends(editor, shared_server, name):
    with Game(editor, name) as game:
        game.reset()
        game.say(step([1, 1], reward=[1, 2]))
        game.say(step([0, 2], reward=[10, 20], done=[True, False]))
        game.say(step([1, 3], reward=[100, 200]))
    tick = game.client.ticks[2][name, 0]
    assert tick.agents.tolist() == [0, 0, 1]
    assert tick.status.tolist() == [Status.TERMINATED, Status.FIRST, Status.RUNNING]
    assert "waiting for Play" in next_stage(editor)
    status = policy_status(shared_server, name, lambda status: status["episodes_cut"] == 2)
    assert (status["episodes"], status["episode_return_mean"]) == (1, 11)


def test_an_older_plugin_has_one_space_for_all_and_no_policy_names_and_play_can_be_pressed_again(editor):
    for session in range(2):
        eventually(lambda session=session: len(editor.clients) > session)
        with Game(editor) as game:
            actions = game.reset()["action"]
        assert [(list(action), type(action["jump"])) for action in actions] == [(["jump"], int)] * 2
        assert [squad.behavior for squad in game.client.squads] == ["shared_policy"]


def test_a_number_may_be_a_float_a_boolean_or_a_list_of_one(editor, name):
    sees = {"obs": {"space": "box", "size": 1.0}}
    does = {"jump": {"action_type": "discrete", "size": [2]}}
    with Game(editor, name, n_agents=2.0, observation_space=sees, action_space=does) as game:
        game.reset()
        game.say(step([[3], True], reward=[[0.5], True], done=[0.0, [2]]))
    tick = game.client.ticks[1][name, 0]
    assert tick.agents.tolist() == [1, 0, 1]
    assert tick.status.tolist() == [Status.TERMINATED, Status.RUNNING, Status.FIRST]
    assert tick.rewards[:2].tolist() == [1, 0.5]
    assert tick.observations["obs"].tolist() == [[1], [3], [1]]


@pytest.mark.parametrize(
    "info", [rb"[nan,-nan,inf,-inf,1e99999]", b'{"\\v\a\xe9":"\\\\v\\"nan"}', b"null", b"[[{}],7,8]"]
)
def test_an_info_may_hold_whatever_godot_writes(editor, info):
    sees = {"infantry": SEES["obs"]}  # a key that is no number, though it starts as one
    with Game(editor, "Chatty", observation_space=sees) as game:
        assert game.read() == {"type": "reset"}
        said = game.say(b'{"type":"reset","info":%s,"obs":[{"infantry":[1]},{"infantry":[2]}]}' % info)
    assert said["type"] == "action"
    assert game.client.ticks[0]["Chatty", 0].observations["infantry"].tolist() == [[1], [2]]


def test_a_frame_may_come_a_byte_at_a_time(editor, name):
    with Game(editor, name) as game:
        game.reset()
        game.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in frame(step([4, 5])):
            game.socket.sendall(bytes([byte]))
        assert game.read()["type"] == "action"
    np.testing.assert_array_equal(game.client.ticks[1][name, 0].observations["obs"], [[4], [5]])


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (frame(b"x" * 100)[:54], "cut off after 50 of its 100 bytes"),
        (b"\x10\x00", "cut off inside its count of bytes"),
        (b"GET / HTTP/1.1\r\n"[:4], "a frame of 542,393,671 bytes, but the most is 268,435,456"),
        (frame(b"\xff\x1b[2Jhello"), r"not JSON, near '�\x1b[2Jhello'"),
        (frame(b""), "not JSON"),
        (frame(step([0, 7777])).replace(b"7777", b"-nan"), "Agent 1 has nan in observation 0 ('obs')"),
        (frame(step([0, 0], [0, 777])).replace(b"777", b"inf"), "Agent 1 has Infinity as its 'reward'"),
        (frame(b"[" * 100_000), "JSON"),
        (frame([1]), "expected a JSON object"),
        (frame(step([0, 0], kind="call")), "type 'call', but expected 'step'"),
        (frame(step([0])), "1 entries as 'obs', but expected one for each of its 2 agents"),
        (frame(step([0, 0], reward=[0, None])), "Agent 1 has null as its 'reward', but expected a finite"),
        (frame(step([0, 0], reward=[0, 10**400])), "as its 'reward', but expected a finite number"),
        (frame(step([0, 0], reward=[[1, 2], 0])), "Agent 0 has [1, 2] as its 'reward'"),
        (frame(step([0, 0], done=[None, False])), "Agent 0 has null as its 'done'"),
        (frame(step([0, "far"])), "Observation 'obs' of agent 1 is not the declared"),
        (frame(step([0, None])), "Agent 1 has nan in observation 0 ('obs')"),
        (frame(step([0, 0]) | {"obs": [{"obs": [0]}, {}]}), "Agent 1 has no observation 'obs'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_stops_that_game_with_its_cause(editor, monkeypatch, data, reason):
    monkeypatch.setattr(port, "STALL_SECONDS", 0.5 if "cut off" in reason else PATIENCE)
    with Game(editor, "Garbler") as game:
        game.reset()
        game.socket.sendall(data)
        assert game.read() == {"type": "close"}
    assert reason in next_stage(editor)


def test_a_game_that_leaves_in_mid_frame_has_cut_it_off(editor, name):
    with Game(editor, name) as game:
        game.reset()
        game.socket.sendall(frame(b"x" * 100)[:14])
    assert "cut off after 10 of its 100 bytes" in next_stage(editor)


@pytest.mark.parametrize(
    ("info", "reason"),
    [
        ({"n_agents": 0}, "has 0 agents for training"),
        ({"agent_policy_names": ["a"]}, "1 entries as 'agent_policy_names'"),
        ({"action_space": [DOES, {"duck": DOES["jump"]}]}, "Agents 0 and 1 share the policy name 'Odd'"),
        ({"action_space": {}}, "Behavior 'Odd': The action space is {}"),
        ({"action_space": {"jump": {"action_type": "binary", "size": 1}}}, "The action 'jump' is"),
        ({"observation_space": {"obs": {"space": "box", "size": [0]}}}, "The size of 'obs' is 0"),
        ({"n_agents": 2.5}, "n_agents is 2.5, but expected a whole number"),
        ({"observation_space": {"obs": {"space": "box"}}}, "but expected a size, and a space"),
        ({"observation_space": {"obs": {"space": "box", "size": [9000, 9000]}}}, "see 162,000,000 numbers"),
    ],
)
def test_a_bad_description_stops_that_game_with_its_cause(editor, info, reason):
    with Game(editor, "Odd", **info) as game:
        assert game.read() == {"type": "close"}
    assert reason in next_stage(editor)


def test_a_port_that_is_taken_is_named(editor):
    with pytest.raises(SidelineError, match=f"Cannot listen for Godot on port {editor.port}"):
        open_games(GameOptions(engine="godot", game_port=editor.port), seed=0)
