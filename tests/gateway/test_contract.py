"""The wire, with no help from our client."""

import pickle
import queue
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from gymnasium.spaces import Box, Discrete

from sideline_client import Client
from sideline_client.protocol import sideline_pb2 as pb
from tests.processes import policy_status, read_metrics
from tests.toys import NUMBER, QUICK, play_signs
from tests.wire import PLAY, RawGame, declare, open_channel, socket_url, tick


@pytest.fixture(scope="module")
def shared_server(start_shared_server):
    return start_shared_server(http_port=0)


@pytest.fixture(params=["grpc", "websocket"])
def address(request, shared_server):
    return shared_server.address if request.param == "grpc" else socket_url(shared_server)


def play_from_the_schema_alone(address):
    """The game of `play_signs`, with the classes that reflection gives. Returns the last mean reward."""
    with open_channel(address) as channel:
        pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        method = pool.FindServiceByName("sideline.v1.Sideline").methods_by_name["Play"]
        Message, Answer = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
        outbox = queue.SimpleQueue()
        answers = channel.stream_stream(PLAY, Message.SerializeToString, Answer.FromString)(
            iter(outbox.get, None)
        )

        def exchange(**body):
            outbox.put(Message(**body))
            return next(answers)

        exchange(hello={"game_id": "from-the-schema"})
        spaces = {"observation": {"kind": "BOX", "shape": [1]}, "action": {"kind": "DISCRETE", "sizes": [2]}}
        assert exchange(declare={"behavior": "choose", "spaces": spaces}).assignment.policy == "choose"
        signs = [1, -1] * 8
        rows = {"agent": struct.pack("<16q", *range(16)), "observations": [struct.pack("<16f", *signs)]}
        for episode in range(150):
            answer = exchange(tick={"blocks": [{"sequence": 2 * episode + 1, "status": b"\1" * 16, **rows}]})
            actions = struct.unpack("<16f", answer.actions.blocks[0])
            rewards = [action == (sign > 0) for action, sign in zip(actions, signs, strict=True)]
            ending = {
                "sequence": 2 * episode + 2,
                "status": b"\2" * 16,
                "reward": struct.pack("<16f", *rewards),
            }
            assert exchange(tick={"blocks": [ending | rows]}).actions.blocks == [b""]
        outbox.put(None)
    return sum(rewards) / 16


def test_three_clients_on_one_port_train_two_policies_with_different_spaces_and_settings(start_server):
    server = start_server(defaults=QUICK, policies={"choose": {}, "steer": {"network": {"hidden": [16]}}})

    def play(mode, behavior, *spaces):
        random = np.random.default_rng(0)
        with Client(server.address, mode, seed=0) as client:
            squad = client.declare(*spaces, behavior)
            return np.mean([play_signs(client, squad, random) for _ in range(200)][-10:])

    with ThreadPoolExecutor() as pool:
        scores = [
            pool.submit(play_from_the_schema_alone, server.address),
            pool.submit(play, "remote", "choose", NUMBER, Discrete(2)),
            pool.submit(play, "local", "steer", Box(-1, 1, (3,)), Box(-1, 1, (1,))),
        ]
    assert min(score.result() for score in scores) > 0.8
    for policy, steps in (("choose", 350 * 16), ("steer", 200 * 16)):
        rows = policy_status(server, policy, lambda status, steps=steps: status["rows"]["received"] == steps)[
            "rows"
        ]
        assert rows["trained"] + rows["queued"] + rows["dropped"] == steps
    first = read_metrics(server.run_dir, "steer")[0]
    assert first["lag"] == 0
    assert first["ratio_error"] < 1e-5  # the local client's log-probabilities are the learner's


def test_the_standard_health_service_answers(shared_server):
    with open_channel(shared_server.address) as channel:
        for service in ("", "sideline.v1.Sideline"):
            answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_a_local_games_steps_from_fifty_versions_ago_are_dropped_and_counted(shared_server, address, name):
    with RawGame(address, name, local=True) as game:
        game.send(declare(name))
        version = game.read("assignment").version
        for sequence, (count, acted) in enumerate([(100, version - 50), (2048, version)], start=1):
            logged = {
                "version": np.full(2 * count, acted).tobytes(),
                "logp": np.full(2 * count, -0.7, "f4").tobytes(),
            }
            game.send(tick(sequence, [0] * 2 * count, [1, 2] * count, [0] * 2 * count, **logged))
        rows = policy_status(shared_server, name, lambda status: status["iteration"])["rows"]
    assert (rows["trained"], rows["dropped"]) == (2048, 100)


def floats(*values):
    return np.float32(values).tobytes()


@pytest.mark.parametrize(
    ("local", "message", "details"),
    [
        (False, b"\xff\xff", "not a GameMessage"),
        (False, pickle.dumps(print), "not a GameMessage"),
        (True, tick(1, [3], [1], [3e38]), r"in observation 0 .* within 1e\+12"),
        (True, tick(1, [3], [1], [0], tick=np.int64(-1).tobytes()), "-1 in tick"),
        (False, pb.GameMessage(hello={"game_id": "again"}), "second Hello"),
        (False, tick(1, [0], [1], [0], squad=5), "squad 5, which was not declared"),
        (False, tick(0, [0], [1], [0]), "count from 1"),
        (
            False,
            tick(1, [0], [1], [0, 0]),
            r"8 bytes of observation 0, but expected 4: float32 with shape \[1, 1\]",
        ),
        (False, tick(1, [3], [1], [np.nan]), "Agent 3 has nan in observation 0"),
        (False, tick(1, [3, 3], [1, 0], [0, 0]), "Agent 3 decides twice"),
        (False, tick(1, [3], [1], [0], mask=b"\0\0"), "forbids every choice"),
        (False, tick(1, [3], [1], [0], chooser=b"\2", action=floats(2)), "2.0 in action"),
        (True, tick(1, [3], [1], [np.inf]), "Agent 3 has inf in observation 0"),
        (True, tick(1, [3], [1], [0], reward=floats(np.nan)), "nan in reward"),
        (True, tick(1, [3], [1], [0], action=floats(0.5)), "0.5 in action"),
        (True, tick(1, [3], [1], [0], logp=floats(-np.inf)), "-inf in logp"),
        (True, tick(1, [3], [1], [0], has_state=b"\1", state=floats(1)), "4 bytes of state, but expected 0"),
        (False, declare("\x1b[2J", squad=1), "printable"),
        (False, declare("other", squad=0), "declared twice"),
    ],
)
def test_a_bad_message_ends_its_own_stream_with_the_cause(shared_server, address, local, message, details):
    with (
        Client(shared_server.address, "remote") as bystander,
        RawGame(address, local=local) as game,
    ):
        squad = bystander.declare(NUMBER, Discrete(2), "bad messages")
        game.send(declare("bad messages"))
        game.send(message)
        code, text = game.refusal()
        assert code == "INVALID_ARGUMENT"
        assert re.search(details, text), text
        assert 0 <= play_signs(bystander, squad, np.random.default_rng(0)) <= 1
