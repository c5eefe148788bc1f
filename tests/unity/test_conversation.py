"""The core, against servers that say just what the test tells them to."""

import itertools
import sys

import grpc
import numpy as np
import pytest

from sideline_client import Policy
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import SNAPSHOT
from tests.crafted import craft
from tests.processes import Command, free_port
from tests.unity.building import VARIABLES, command
from tests.unity.mock import COUNTER, counter_policy, plain_file, split

PLENTY = {"until": 1 << 63}


def column(blocks, name, dtype):
    """One that was left out is zeros."""
    parts = [getattr(block, name) or bytes(len(block.agent) // 8 * dtype().nbytes) for block in blocks]
    return np.frombuffer(b"".join(parts), dtype).tolist()


@pytest.fixture
def join(game, mock):
    """Brings a local game as far as its first weights, which always choose 1."""

    def joined(welcome=(), **options):
        game.do("open", address=mock.address, **options)
        mock.accept(**dict(welcome))
        mock.assign(counter_policy(1), version=5)
        game.do("until", version=5)

    return joined


def come_back(game, mock, **welcome):
    game.begin("until", state="Connected")
    hello = mock.accept(**welcome)
    game.finish()
    return hello


def leave(game, mock):
    """The blocks that are still to come."""
    game.begin("close")
    messages = itertools.takewhile(lambda message: not message.HasField("goodbye"), mock.messages())
    blocks = [block for message in messages for block in message.tick.blocks]
    mock.stream.end()
    game.finish()
    return blocks


def lose(game, mock):
    mock.stream.end(grpc.StatusCode.CANCELLED)
    game.do("until", state="Connecting")


@pytest.mark.parametrize("runtime", ["mono", "dotnet"])
def test_it_passes_the_conformance_check(compiled, runtime):
    check = [sys.executable, "-m", "sideline_client.conformance", "--websocket"]
    with Command(*command(runtime), cwd=compiled, program=check, env=VARIABLES) as run:
        assert "keeps all" in run.finish()


def test_new_weights_come_as_a_block_alone_and_are_played_at_once(game, mock, join):
    join(realtime=True)
    assert game.do("step")["actions"] == [[1]]
    mock.send(assignment={"version": 6, "plain_block": split(counter_policy(2))[1]})
    game.do("until", version=6)
    assert game.do("step")["actions"] == [[2]]
    blocks = leave(game, mock)
    assert column(blocks, "version", np.int64) == [5, 6]
    assert column(blocks, "action", np.float32) == [1, 2]


def test_the_log_has_each_steps_probability_and_the_memory_at_its_intervals(game, mock):
    memory = {"kind": "lstm", "size": 4, "sequence_length": 2, "prev_action": True}
    rehearsal = craft(COUNTER.observation, COUNTER.action, memory=memory)
    game.do("open", address=mock.address, realtime=True, length=3)
    mock.accept()
    mock.assign(plain_file(rehearsal), version=5)
    game.do("until", version=5)
    played = game.do("step", count=6)["actions"]
    blocks = leave(game, mock)
    policy, state, states, logps = Policy(rehearsal.actor), [], [], []
    for step, (action,) in enumerate(played):
        state = state if step % 3 else policy.get_initial_state()
        states += list(state[0]) if step % 3 != 1 else []
        _, (remembered, _), info = policy.compute_single_action([step % 3, 0], state)
        state, logits = [remembered, [action]], info["action_dist_inputs"]
        logps.append(logits[int(action)] - np.log(np.exp(logits).sum()))
    assert column(blocks, "has_state", np.uint8) == [1, 0, 1, 0, 1, 0, 1]
    logged = np.frombuffer(b"".join(block.state for block in blocks), np.float32)
    np.testing.assert_allclose(logged, states, atol=1e-4)
    np.testing.assert_allclose(np.delete(column(blocks, "logp", np.float32), 3), logps, atol=1e-4)


def test_a_paced_game_plays_only_as_far_as_its_credit(game, mock, join):
    join(agents=2)
    game.begin("step", count=6)
    # A stream starts with credit for one tick, and a tick may overshoot. New weights show where it waited.
    for choice, credit in [(0, 7), (2, 100)]:
        while not mock.read("tick").HasField("waiting_squad"):
            pass
        mock.assign(counter_policy(choice), version=credit)
        mock.send(credit={"until": credit})
    assert game.finish()["actions"] == [[1, 1], [0, 0], [0, 0], [0, 0], [2, 2], [2, 2]]


def test_a_realtime_game_waits_for_neither_weights_nor_credit(game, mock):
    game.do("open", address=mock.address, realtime=True)
    assert game.do("step", count=3)["actions"] == [[None]] * 3
    assert mock.accept().realtime
    mock.assign(counter_policy(1), version=5)
    game.do("until", version=5)
    assert game.do("step", count=50)["actions"] == [[1]] * 50


def test_a_game_plays_on_without_its_server_and_sends_again_what_had_no_receipt(game, mock, join):
    join()
    game.begin("step", count=2)
    mock.blocks(1)
    mock.send(credit=PLENTY, receipt=mock.taken)
    game.finish()
    lose(game, mock)
    assert game.do("step", count=20)["actions"] == [[1]] * 20
    come_back(game, mock)
    blocks = leave(game, mock)
    assert column(blocks, "tick", np.int64) == list(range(2, 23))
    assert [block.sequence for block in blocks] == list(range(2, 2 + len(blocks)))
    assert [line.split(" the server")[0] for line in game.log] == [
        "Info: Connected to",
        "Warning: Lost",
        "Info: Connected to",
    ]


def test_a_full_backlog_drops_steps_and_says_how_many(game, mock, join):
    join({"backlog_bytes": 1, "max_message_bytes": 1000}, realtime=True)
    game.do("step", count=100)
    kept = mock.read("tick").blocks[0]
    mock.send(receipt=mock.taken, settings={"parameters": {"heard": 1}})
    game.do("until", parameter="heard")
    (after,) = leave(game, mock)
    assert after.sequence == kept.sequence + 2
    assert len(kept.agent + after.agent) // 8 + after.steps_dropped == after.steps_played == 100
    assert sum("Dropping steps" in line for line in game.log) == 1


def test_the_backlog_keeps_its_ticks_whole_as_its_ring_turns_and_grows(start_game):
    notes = start_game("dotnet").do("ring")
    assert notes["spoilt"] == [0]
    assert 1 < notes["rings"][0] < 10


def test_a_snapshot_plays_only_the_episodes_that_start_after_it(game, mock, join):
    join(realtime=True, length=3)
    actions = game.do("step")["actions"]
    mock.assign(counter_policy(2), version=3, snapshot=True)
    game.do("until", version=3)
    actions += game.do("step", count=3)["actions"]
    mock.assign(counter_policy(0), version=9)
    game.do("until", version=9)
    actions += game.do("step", count=3)["actions"]
    blocks = leave(game, mock)
    assert actions == [[1], [1], [1], [2], [2], [2], [0]]
    assert column(blocks, "chooser", np.uint8) == [0] * 4 + [SNAPSHOT] * 4 + [0]
    assert blocks[-1].steps_played == 4


def test_a_file_plays_until_the_server_comes_and_its_steps_are_not_sent(game, mock, tmp_path):
    (file := tmp_path / "file").write_bytes(counter_policy(0))
    game.do("open", address=mock.address, file=file, patience=0)
    assert game.do("step", count=3)["actions"] == [[0]] * 3
    mock.accept()
    mock.assign(counter_policy(1), version=5)
    game.do("until", version=5)
    game.begin("step", count=2)
    (block,) = mock.blocks(1)
    mock.send(credit=PLENTY)
    assert game.finish()["actions"] == [[1]] * 2
    assert (block.sequence, block.steps_played, column([block], "tick", np.int64)) == (1, 1, [4])


def test_a_realtime_remote_game_plays_late_answers_but_none_from_an_earlier_episode(game, mock):
    game.do("open", address=mock.address, inference="remote", realtime=True, length=2)
    come_back(game, mock)
    assert game.do("step", count=3)["actions"] == [[None]] * 3
    mock.answer(2)
    mock.answer(2)
    mock.send(settings={"parameters": {"heard": 1}})
    assert game.do("until", parameter="heard")["actions"] == [[None]]
    mock.answer(1)
    assert game.do("until", action=True)["actions"] == [[1]]


def test_a_remote_game_that_has_lost_its_patience_plays_its_file_and_leaves_a_gap(game, mock, tmp_path):
    (file := tmp_path / "file").write_bytes(counter_policy(0))
    game.do("open", address=mock.address, inference="remote", file=file, patience=0)
    come_back(game, mock)
    game.begin("step", count=3)
    mock.read("tick")
    mock.answer(2)
    mock.read("tick")
    mock.stream.end()
    assert game.finish()["actions"] == [[2], [2], [0]]
    come_back(game, mock)
    game.begin("step")
    assert mock.read("tick").blocks[0].sequence == 4
    mock.answer(1)
    assert game.finish()["actions"] == [[1]]


def test_a_server_that_falls_silent_is_given_up_for_a_new_stream(game, mock):
    game.do("open", address=mock.address)
    first = mock.accept()
    game.do("until", state="Connected")
    mock.send(heartbeat_seconds=0.01)
    game.do("until", state="Connecting")
    assert come_back(game, mock) == first
    assert "It was silent for 0.03 s." in game.log[1]


def test_an_absent_server_gets_one_line_and_a_bounded_wait(game):
    game.do("open", address=f"127.0.0.1:{free_port()}", patience=0.3)
    while not game.log:
        assert game.do("step", count=10)["actions"] == [[None]] * 10
    assert len(game.log) == 1 and game.log[0].startswith("Warning: No server answers at 127.0.0.1:")
    assert "--http-port" in game.log[0] and "refused" in game.log[0]


@pytest.mark.parametrize("address", ["http://127.0.0.1:1", "127.0.0.1:port"])
def test_an_address_that_is_none_gets_one_line(game, address):
    game.do("open", address=address)
    game.do("step", count=3)
    game.assert_one_error("is not a server's address")


def test_parameters_are_drawn_as_their_samplers_say(game, mock):
    samplers = {"split": {"ranges": [0, 1, 10, 13]}, "normal": {"mean": 5, "deviation": 2}}
    game.do("open", address=mock.address)
    come_back(game, mock, settings={"parameters": {"wind": 0, "split": 1, "normal": 1}, "samplers": samplers})
    wind, missing, split_, normal = (
        np.array(game.do("draw", name=name)["draws"][0]) for name in ("wind", "missing", "split", "normal")
    )
    assert set(wind) == {0} and set(missing) == {-1}
    assert ((split_ <= 1) | ((split_ >= 10) & (split_ <= 13))).all()
    assert (split_ <= 1).mean() == pytest.approx(0.25, abs=0.05)
    assert (normal.mean(), normal.std()) == pytest.approx((5, 2), abs=0.2)


def _message(**body):
    return pb.ServerMessage(**body).SerializeToString()


def test_bad_bytes_give_one_line_and_the_last_weights_play_on(game, mock, join):
    graph, block = split(counter_policy(2))
    faults = {
        b"\x12\x05\x08": "it is cut off",
        b"\x00\x00": "a field has no number",
        b"\x08\x01": "field 1 has the wrong type",
        b"\x40" + b"\xff" * 11: "more than 64 bits",
        b"\x12" + b"\xff" * 9 + b"\x01": "it is cut off",
        _message(assignment={"plain_block": block[4:]}): r"has \d+ bytes of weights, but needs",
        _message(assignment={"plain_graph": graph[:90], "plain_block": block}): "plain actor is cut off",
        _message(credit={"squad": 7}): "squad 7, which was never declared",
        _message(settings={"samplers": {"wind": {"ranges": [1]}}}): "only one end",
        _message(ending={"code": "NEW", "text": "Two\nlines."}): "refused this game. Two lines.",
    }
    for data, line in faults.items():
        game.log.clear()
        join()
        mock.stream.outgoing.put(data)
        game.do("until", state="Failed")
        assert game.do("step", count=3)["actions"] == [[1]] * 3
        game.assert_one_error(line)


def test_a_bad_answer_gives_one_line_and_is_never_played(game, mock):
    one = np.float32([1]).tobytes()
    faults = [
        ([], "lacks the actions"),
        ([one + b"\0"], "5 bytes of actions, but expected 4"),
        *(([np.float32([bad]).tobytes()], "not one of the choices") for bad in (np.nan, 3, -1, 0.5)),
        ([one, one], "not asked for"),
    ]
    for blocks, line in faults:
        game.log.clear()
        game.do("open", address=mock.address, inference="remote")
        game.begin("step", count=2)
        mock.accept()
        mock.read("tick")
        mock.send(actions={"blocks": blocks})
        assert set(itertools.chain(*game.finish()["actions"])) <= {None, 1}
        game.assert_one_error(line)


def test_no_damage_to_a_message_makes_the_decoder_throw(game, tmp_path):
    graph, block = split(counter_policy(1))
    settings = {"parameters": {"a": 1}, "engine": {"b": 2}, "samplers": {"a": {"ranges": [1, 2]}}}
    for data in (
        _message(welcome={"settings": settings, "orphan_ticks": 5}, receipt=3),
        _message(assignment={"plain_graph": graph, "plain_block": block}),
    ):
        (file := tmp_path / "message").write_bytes(data)
        (refused,) = game.do("damage", file=file, actor=False, count=500)["refused"]
        assert 0 < refused < 500


def test_a_policy_that_does_not_fit_gives_one_line(game, mock):
    game.do("open", address=mock.address, size=3)
    mock.accept()
    mock.assign(counter_policy(1), version=5)
    assert game.do("step", count=2)["actions"] == [[None]] * 2
    game.assert_one_error(r"the server's policy takes floats of shape \[2] as observation 0, but .* \[3]")


def test_a_tick_over_the_servers_limit_names_the_setting(game, mock):
    game.do("open", address=mock.address, inference="remote", agents=50)
    mock.accept(max_message_bytes=500)
    game.do("step", count=2)
    game.assert_one_error("over the server's limit of 500. Raise its limits.message_bytes")
