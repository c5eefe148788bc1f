"""What is particular to the WebSocket, and to games that take plain actors. Other files run over it too."""

import contextlib
import itertools
import socket
import threading

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from sideline.config.loading import load_config
from sideline.config.schema import Limits
from sideline.export.plain.running import PlainActor
from sideline.export.plain.translating import translate
from sideline.gateway.limits import largest_read
from sideline.processes.link import UNLIMITED
from sideline_client import SidelineError
from sideline_client.acting.checkpoints import ACTOR, find_checkpoint
from sideline_client.protocol import sideline_pb2 as pb
from tests.crafted import Http, craft, save
from tests.processes import eventually, read_metrics, stalled_learner
from tests.toys import NUMBER, QUICK
from tests.wire import RawGame, declare, socket_url, tick

SELF_PLAY = {"save_steps": 50, "swap_steps": 20, "team_change": 100_000, "latest_ratio": 0}
HELLO = pb.GameMessage(hello={"game_id": "bare"}).SerializeToString()


@pytest.fixture(scope="module")
def server(start_shared_server):
    return start_shared_server(
        http_port=0,
        defaults=QUICK,
        policies={"duel": {"self_play": SELF_PLAY}},
        mapping=[{"behavior": "*"}],
        limits={"message_bytes": 1_000_000},
        security={"origins": ["https://Games.example/", "https://*.itch.example"]},
    )


@pytest.fixture(scope="module")
def impatient(start_shared_server):
    return start_shared_server(http_port=0, defaults=QUICK, limits={"ping_seconds": 1})


def open_socket(url, **options):
    return connect(url, proxy=None, open_timeout=120, ping_interval=None, **options)


def receive(connection):
    return pb.ServerMessage.FromString(connection.recv(120))


def games(server, name):
    return [game for game in server.status()["games"] if game["game_id"] == name]


@pytest.mark.parametrize(
    ("origin", "is_allowed"),
    [
        ("http://localhost:8060", True),
        ("http://127.0.0.1", True),
        ("https://games.example", True),
        ("https://html.itch.example", True),
        ("http://games.example", False),
        ("https://games.example.test", False),
        ("http://localhost.example", False),
        ("null", False),
    ],
)
def test_a_page_plays_only_from_this_machine_or_an_allowed_origin(server, origin, is_allowed):
    with RawGame(socket_url(server), socket={"origin": origin}) as game:
        game.send(pb.GameMessage(goodbye={}))
        code, text = game.outcome()
    assert (code, "--allow-origin" in text) == (("OK", False) if is_allowed else ("PERMISSION_DENIED", True))


def test_an_origin_with_a_path_is_refused_since_it_could_never_match():
    with pytest.raises(SidelineError, match="with no path"):
        load_config({"security": {"origins": ["https://games.example/hero"]}})


def test_another_path_is_not_found(server):
    with pytest.raises(InvalidStatus, match="404"):
        open_socket(f"ws://{server.http_address}/play")


def test_a_message_may_come_in_fragments_and_text_is_refused_and_then_the_socket_closes(server):
    with open_socket(socket_url(server)) as connection:
        connection.send([HELLO[:3], HELLO[3:]])
        connection.send("{}")
        messages = list(itertools.islice(iter(lambda: receive(connection), None), 2))
        assert [message.WhichOneof("body") for message in messages] == ["heartbeat_seconds", "welcome"]
        while not (ending := receive(connection).ending).code:
            pass
        assert (ending.code, "text message" in ending.text) == ("INVALID_ARGUMENT", True)
        with pytest.raises(ConnectionClosed):
            receive(connection)
        assert connection.close_code == 4003


def test_a_message_that_is_too_large_even_to_read_is_refused_for_good(server):
    with RawGame(socket_url(server), socket={"close_timeout": 0}) as game:
        game.send(bytes(largest_read(Limits(message_bytes=1_000_000)) + 1))
        code, text = game.refusal()
    assert (code, "limits.message_bytes, which is 1,000,000" in text) == ("RESOURCE_EXHAUSTED", True)


def test_a_silent_game_is_dropped(impatient):
    host, port = impatient.http_address.split(":")
    with socket.create_connection((host, port), timeout=120) as mute:
        mute.sendall(
            b"GET /v1/play HTTP/1.1\r\nHost: here\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"
        )
        heard = b"".join(iter(lambda: mute.recv(4096), b""))
    assert heard.count(pb.ServerMessage(heartbeat_seconds=1).SerializeToString()) == 4
    assert b"No Hello" not in heard


def test_a_game_that_waits_for_the_learner_hears_heartbeats_and_is_forgotten_if_it_leaves(impatient, name):
    with open_socket(socket_url(impatient)) as connection:

        def send(message):
            connection.send(message.SerializeToString())

        send(pb.GameMessage(hello={"game_id": name}))
        send(declare(name))
        while not receive(connection).HasField("assignment"):
            pass
        with stalled_learner(impatient):
            for sequence in range(1, 9):  # so many wait unread that its pongs are not read either
                send(tick(sequence, range(200), [1] * 200, [0] * 200))
            beats = (
                message for message in iter(lambda: receive(connection), None) if message.heartbeat_seconds
            )
            assert len(list(itertools.islice(beats, 5))) == 5
            eventually(lambda: any(game["throttled"] for game in games(impatient, name)))
            connection.socket.shutdown(socket.SHUT_RDWR)
            eventually(lambda: not games(impatient, name))


def test_a_game_that_never_reads_is_not_read_either(server, name):
    def flood():
        with contextlib.suppress(ConnectionClosed, OSError):
            for sequence in itertools.count(1):  # each answer has 400 KB
                connection.send(
                    tick(sequence, range(100), [1] * 100, [0] * 100, purpose=b"\1" * 100).SerializeToString()
                )

    with open_socket(socket_url(server), max_queue=1, close_timeout=0) as connection:
        connection.send(pb.GameMessage(hello={"game_id": name}).SerializeToString())
        connection.send(declare(name, action_space=Box(-1, 1, (1000,))).SerializeToString())
        threading.Thread(target=flood, daemon=True).start()
        held = eventually(
            lambda: [g for g in games(server, name) if g["steps"] and not g["steps_per_second"]]
        )
        assert held[0]["steps"] < 100 * 200
        connection.socket.shutdown(socket.SHUT_RDWR)


class PlainGame(RawGame):
    """A local game of one-step episodes, as in `play_signs`, that has only the plain actor."""

    def __init__(self, address, behavior, teams=(0,), **hello):
        super().__init__(address, behavior, local=True, plain_actors=True, **hello)
        self.assignments, self._credit, self._actors, self._graphs = [], dict.fromkeys(teams, 1), {}, {}
        self._random, self._sequence, self._steps = np.random.default_rng(0), 0, dict.fromkeys(teams, 0)
        for team in teams:
            message = declare(behavior, squad=team)
            message.declare.team = team
            self.send(message)

    @property
    def is_paced(self):
        return UNLIMITED not in self._credit.values()

    def listen(self, until):
        while not until():
            message = next(self.call)
            if message.HasField("finished"):
                raise EOFError(message.finished.reason)
            if message.HasField("credit"):
                self._credit[message.credit.squad] = message.credit.until
            if message.HasField("assignment"):
                self.assignments.append(given := message.assignment)
                graph = self._graphs[given.squad] = given.plain_graph or self._graphs[given.squad]
                self._actors[given.squad] = given, PlainActor(graph + given.plain_block)

    def play(self, squad=0):
        """Gives the mean reward."""
        if self._steps[squad] >= self._credit[squad]:
            self.send(pb.GameMessage(tick={"waiting_squad": squad}))
        self.listen(lambda: squad in self._actors and self._steps[squad] < self._credit[squad])
        (given, actor), signs = self._actors[squad], np.tile([[1], [-1]], (16, 1))
        inputs = {"obs_0": signs, "mask": np.ones((32, 2)), "noise": self._random.gumbel(size=(32, 2))}
        outputs = actor.run(inputs | {"state": signs[:, :0], "prev_action": signs, "prev_reward": signs})
        rewards = outputs["action"] == (signs > 0)
        self._sequence, self._steps[squad] = self._sequence + 1, self._steps[squad] + 32
        logged = {"action": outputs["sample"], "logp": outputs["logp"], "reward": np.float32(rewards)}
        columns = {key: 2 * column.tobytes() for key, column in logged.items()}
        columns["version"] = np.full(64, given.version, np.int64).tobytes()
        rows = [*range(32)] * 2, [1] * 32 + [2] * 32, [signs, signs]
        self.send(tick(self._sequence, *rows, squad=squad, steps_played=self._steps[squad], **columns))
        return rewards.mean()


def test_a_game_with_only_the_plain_actor_learns_repeatably_until_the_run_ends(start_server, tmp_path):
    def train(transport):
        settings = QUICK | {"stop_iters": 15}
        server = start_server(http_port=0, repeatable=True, defaults=settings, run_dir=tmp_path / transport)
        address = socket_url(server) if transport == "websocket" else server.address
        with contextlib.closing(Http(server.http_address)) as http:
            assert http.post("signs", observation=[0])[0] == 409
        rewards = []
        with (
            PlainGame(address, "signs", repeatable=True) as game,
            pytest.raises(EOFError, match="stop_iters"),
        ):
            while game.is_paced:  # a finished policy holds no game back
                rewards.append(game.play())
            game.listen(until=lambda: False)
        server.stop()
        assert np.mean(rewards[50:55]) > 0.8
        assert [bool(each.plain_graph) for each in game.assignments[:3]] == [True, False, False]
        assert read_metrics(server.run_dir, "signs")[0]["ratio_error"] < 1e-5
        return [each.plain_block for each in game.assignments[:14]]

    assert train("websocket") == train("grpc")


def test_an_opponent_gets_its_snapshot_as_a_plain_actor(server):
    with PlainGame(socket_url(server), "duel", teams=(0, 1)) as game:
        game.listen(lambda: any(each.snapshot for each in game.assignments))
        learner = 1 - game.assignments[-1].squad
        while len({each.version for each in game.assignments}) < 4:
            game.play(learner)
    blocks = {each.version: each.plain_block for each in game.assignments if not each.snapshot}
    pairs = [
        (e.plain_block, blocks[e.version]) for e in game.assignments if e.snapshot and e.version in blocks
    ]
    assert pairs and all(given == newest_then for given, newest_then in pairs)
    assert len(set(blocks.values())) == len(blocks) > 1


def test_a_frozen_server_gives_a_game_of_either_mode_its_checkpoint_or_says_why_not(start_server, tmp_path):
    save(rehearsal := craft(NUMBER, Discrete(2)), tmp_path / "run")
    rehearsal.graph = rehearsal.graph.replace(b"Tanh", b"Atan")
    save(rehearsal, tmp_path / "run", "odd")
    server = start_server(frozen=True, http_port=0)
    for local in (False, True):
        with RawGame(socket_url(server), local=local, plain_actors=True) as game:
            game.send(declare("default"))
            given = game.read("assignment")
            game.send(declare("odd", squad=1))
            code, text = game.refusal()
        assert (code, "'odd'" in text, "'Atan'" in text) == ("FAILED_PRECONDITION", True, True)
        expected = translate(find_checkpoint(tmp_path / "run", "default").read(ACTOR))
        assert (given.plain_graph, given.plain_block) == expected
