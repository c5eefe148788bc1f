import socket

import pytest

from sideline_client import SidelineError, Status
from sideline_client.games import open_games, session
from sideline_client.games.options import GameOptions
from sideline_client.transport.channel import fetch_status
from tests.games.unity.standin.communicator import Communicator, NoTrainer, Quit
from tests.games.unity.standin.sensors import vector
from tests.processes import eventually

MOVER = "Mover?team=0"


def decide(game):
    game.subscribe(MOVER, continuous=2)
    game.put(MOVER, 0, [vector([0])])
    return game.exchange()


def last_status(client):
    return client.ticks[-1]["Mover", 0].status


def test_status_tells_the_stages_of_a_game_apart(editor, address):
    def shows(stage):
        return eventually(lambda: any(stage in game["stage"] for game in fetch_status(address)["games"]))

    port = editor.port
    assert shows(f"waiting for Play in the editor, on port {port}")
    with pytest.raises(NoTrainer):
        Communicator(port, version="2.0.0").shake_hands()
    assert shows("Version mismatch")
    game = Communicator(port).shake_hands()
    assert shows("finished the handshake, but no agent has asked for a decision")
    decide(game)
    assert shows("playing")


def test_play_may_be_stopped_and_pressed_again_and_cut_episodes_are_not_finished(editor, address):
    def counts():
        policies = [policy for policy in fetch_status(address)["policies"] if policy["policy"] == "Stopper"]
        return [policies[0][name] for name in ("episodes", "episodes_open", "episodes_cut")]

    port, seeds = editor.port, set()
    for _ in range(5):
        game = Communicator(port).shake_hands()
        game.subscribe("Stopper", continuous=1)
        for _ in range(3):
            game.put("Stopper", 0, [vector([0])], reward=-1)
            game.exchange()
        game.quit()
        seeds.add(game.trainer.seed)
    assert len(seeds) == 5
    eventually(lambda: counts() == [0, 0, 5])


def test_a_new_game_displaces_one_that_left_without_a_word(editor):
    port = editor.port
    old, new = Communicator(port).shake_hands(), Communicator(port)
    decide(old)
    decide(new.shake_hands())
    assert last_status(editor.clients[-1]) == [Status.FIRST]
    with pytest.raises(Quit):
        decide(old)
    decide(new)
    assert last_status(editor.clients[-1]) == [Status.RUNNING]


def test_a_game_that_never_shook_hands_is_told_to_quit(editor):
    with pytest.raises(Quit, match="status 400"):
        Communicator(editor.port).exchange()


def test_a_pause_is_reported_once_and_the_episode_goes_on_even_over_a_new_connection(
    editor, monkeypatch, caplog
):
    game, client = editor.press_play()
    decide(game)
    monkeypatch.setattr(session, "SILENCE_SECONDS", 0)
    eventually(lambda: client.stage.startswith("playing; silent for") and "for 0 s" not in client.stage)
    monkeypatch.undo()
    assert caplog.text.count("Unity editor is silent. Its stage: playing.") == 1
    game.reconnect()
    decide(game)
    assert (client.stage, last_status(client)) == ("playing", [Status.RUNNING])


def test_play_mode_ends_when_the_run_does(editor):
    game, _ = editor.press_play()
    editor.finished.set()
    with pytest.raises(Quit, match="status 400"):
        decide(game)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(SidelineError, match=f"port {port}"):
            open_games(GameOptions(engine="unity", game_port=port), None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "unity", "num_envs": 2}, "needs a build"),
        ({"engine": "unity", "env": "CartPole-v1"}, "Name one game"),
        ({"env": "CartPole-v1", "time_scale": 5, "no_graphics": True}, "--no-graphics, --time-scale"),
    ],
)
def test_options_that_do_not_go_together_are_refused(options, message):
    with pytest.raises(SidelineError, match=message):
        open_games(GameOptions(**options), None)
