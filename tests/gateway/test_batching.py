"""Many games on one gateway. The speed benchmark has the rates; these are the counts behind them."""

import contextlib
import time

from sideline_client import Status
from sideline_client.transport.channel import fetch_status
from tests.processes import child_process
from tests.wire import RawGame, declare, tick

ROUNDS = 10


def counts(server):
    (gateway,) = fetch_status(server.address)["gateways"]
    return gateway["blocks"], gateway["batches"]


def join(server, name, stack):
    game = stack.enter_context(RawGame(server.address, name))
    game.send(declare("default"))
    game.send(tick(1, [0], [Status.FIRST], [[0.0]]))
    game.read("actions")
    return game


def play_rounds(server, games):
    """Each game's tick arrives while the gateway is busy, as happens by itself under load."""
    gateway = child_process(server, "gateway")
    for sequence in range(2, 2 + ROUNDS):
        gateway.suspend()
        for game in games:
            game.send(tick(sequence, [0], [Status.RUNNING], [[0.0]]))
        time.sleep(0.05)
        gateway.resume()
        for game in games:
            assert len(game.read("actions").blocks) == 1


def test_batches_grow_with_the_games_and_a_slow_game_holds_nobody_up(start_server):
    server, blocks_per_batch = start_server(defaults={"frozen": True}), []
    for count in (1, 4, 16):
        with contextlib.ExitStack() as stack:
            games = [join(server, f"{number} of {count}", stack) for number in range(count)]
            quick, slow = games[: max(count - 1, 1)], games[-1]
            before = counts(server)
            play_rounds(server, quick)  # the slow game is in mid-episode, and says nothing
            blocks, batches = (now - then for now, then in zip(counts(server), before, strict=True))
            assert blocks == ROUNDS * len(quick)
            blocks_per_batch.append(blocks / batches)
            slow.send(tick(2 + ROUNDS, [0], [Status.RUNNING], [[0.0]]))
            assert len(slow.read("actions").blocks) == 1
    assert 1 == blocks_per_batch[0] <= blocks_per_batch[1] < blocks_per_batch[2]
