"""What games notice of a learner that is slow, or of a server with nothing to do."""

import threading
import time

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sideline_client import Client, Status, Tick
from sideline_client.acting.actor import Actor
from sideline_client.acting.checkpoints import ACTOR, checkpoint_paths, policy_folder
from tests.processes import eventually, policy_status, stalled_learner
from tests.toys import NUMBER, QUICK, first_tick, play_signs


@pytest.fixture(scope="module")
def server(start_shared_server):
    defaults = QUICK | {"checkpoint_freq": 1, "keep_checkpoints": 100}
    return start_shared_server(defaults=defaults, limits={"grace_seconds": 0.2, "queue_bytes": 100_000})


def balanced(rows):
    return rows["received"] == rows["trained"] + rows["queued"] + rows["dropped"] + rows["not_for_training"]


def test_a_server_waits_through_any_silence_says_so_and_the_episode_goes_on(server, name):
    time.sleep(1)
    assert server.status()["waiting_for"] == f"a game to connect to {server.address}"
    with Client(server.address, "remote") as client:
        squad = client.declare(NUMBER, Discrete(2), name)
        client.step({squad: first_tick([[0.0]])})
        eventually(lambda: server.status()["waiting_for"] == "steps from the connected games (paused)")
        client.step({squad: Tick([0], [Status.TERMINATED], [4], [[0.0]])})
        status = policy_status(server, name, lambda status: status["episodes"])
    assert (status["episode_return_mean"], status["episodes_cut"]) == (4, 0)


def test_actions_keep_coming_while_an_update_takes_five_seconds(server, name):
    with Client(server.address, "remote", realtime=True) as client:
        squad, waits = client.declare(NUMBER, Discrete(2), name), []
        with stalled_learner(server):
            for _ in range(150):
                asked = time.monotonic()
                client.step({squad: first_tick(np.zeros((4, 1)))})
                waits.append(time.monotonic() - asked)
                time.sleep(1 / 30)
    # Far above what a loaded machine needs, and far below the stall. The benchmark has the real bound.
    assert max(waits) < 2.5


def test_each_action_comes_from_one_whole_version_of_the_weights(server, name):
    probe, random = first_tick([[0.3]], training=False), np.random.default_rng(0)
    probe.agents = [99]
    with Client(server.address, "remote") as client:
        # With no bounds, since at a bound every version would give the same action.
        squad, seen = client.declare(NUMBER, Box(-np.inf, np.inf, (1,)), name), []
        while len(set(seen)) < 10:
            seen.append(float(client.step({squad: probe})[squad][0, 0]))
            play_signs(client, squad, random)
    status = policy_status(server, name, lambda status: not status["episodes_open"])
    folder = policy_folder(server.run_dir, name)
    eventually(lambda: len(checkpoint_paths(folder)) >= status["iteration"])
    inputs = {"obs_0": np.float32([[0.3]]), "noise": np.float32([[0]])}
    versions = [
        Actor((path / ACTOR).read_bytes()).run(inputs, ["action"])[0][0, 0]
        for path in checkpoint_paths(folder)
    ]
    assert set(seen) - {seen[0]} <= set(map(float, versions))


@pytest.mark.parametrize("mode", ["remote", "local"])
def test_a_paced_game_waits_for_a_stalled_learner_and_loses_nothing(server, name, mode):
    played = []
    with Client(server.address, mode, name=name) as client:
        squad, random = client.declare(NUMBER, Discrete(2), name), np.random.default_rng(0)
        game = threading.Thread(
            target=lambda: played.extend(play_signs(client, squad, random) for _ in range(50))
        )
        with stalled_learner(server):
            game.start()
            eventually(
                lambda: any(
                    g["throttled"] and g["steps"] for g in server.status()["games"] if g["name"] == name
                )
            )
            time.sleep(0.3)
            assert len(played) * 16 <= 2 * QUICK["batch_size"]
        game.join()
    rows = policy_status(server, name, lambda status: status["rows"]["received"] == 800)["rows"]
    assert balanced(rows)
    assert rows["dropped"] == 0


@pytest.mark.parametrize("mode", ["remote", "local"])
@pytest.mark.parametrize("options", [{"realtime": True}, {"training": False}], ids=["realtime", "evaluation"])
def test_realtime_games_and_episodes_not_for_training_never_wait(server, name, mode, options):
    with Client(server.address, mode, realtime="realtime" in options) as client:
        squad, random = client.declare(NUMBER, Discrete(2), name), np.random.default_rng(0)
        with stalled_learner(server):
            for _ in range(100):
                play_signs(client, squad, random, training=options.get("training", True))
    assert balanced(policy_status(server, name, lambda status: status["rows"]["received"] == 1600)["rows"])


@pytest.mark.parametrize("mode", ["remote", "local"])
@pytest.mark.parametrize("realtime", [False, True], ids=["paced", "realtime"])
def test_a_full_link_holds_a_paced_game_back_and_a_realtime_one_is_told_what_it_lost(
    server, name, mode, realtime, caplog
):
    rounds, is_full = [], threading.Event()

    def play():  # steps that need no credit, until there are more than the sockets hold
        while not is_full.wait(0.002) and len(rounds) < 4000:
            rounds.append(play_signs(client, squad, random, training=False))

    def own():
        return next(game for game in server.status()["games"] if game["name"] == name)

    with Client(server.address, mode, name=name, realtime=realtime) as client:
        squad, random = client.declare(Box(-1, 1, (2000,)), Discrete(2), name), np.random.default_rng(0)
        eventually(lambda: any(game["name"] == name for game in server.status()["games"]))
        with stalled_learner(server):
            (game := threading.Thread(target=play)).start()
            eventually(lambda: f"Policy {name!r} dropped" in caplog.text if realtime else own()["throttled"])
            is_full.set()
        game.join()
    rows = policy_status(server, name, lambda status: status["rows"]["received"] == 16 * len(rounds))["rows"]
    assert bool(rows["dropped"]) == realtime


def test_a_realtime_game_is_told_when_the_learner_drops_its_steps(server, name, caplog):
    with Client(server.address, realtime=True) as client:
        squad, random = client.declare(NUMBER, Discrete(2), name), np.random.default_rng(0)
        eventually(lambda: (play_signs(client, squad, random, 512), "does not wait" in caplog.text)[1])
    policy_status(server, name, lambda status: status["rows"]["dropped"])
