import math
import os
import signal
import time

import psutil
import pytest

from sideline_client import SidelineError
from sideline_client.games import engines, open_games, session
from sideline_client.games.options import GameOptions
from sideline_client.games.unity.bridge import Unity
from tests.games.unity.standin import build, read_log
from tests.games.unity.standin.communicator import Communicator, NoTrainer
from tests.games.unity.standin.sensors import vector
from tests.games.watching import watch
from tests.processes import eventually


def logged(folder, name, key):
    """The first line with this key in a launch's log, once it is there."""
    return eventually(lambda: next((line for line in read_log(folder / f"{name}.log") if key in line), None))


def goes_on(client):
    ticks = len(client.ticks)
    return eventually(lambda: len(client.ticks) > ticks + 5)


def client_of(games, name):
    return eventually(lambda: [client for client in games.clients if client.name == name])[-1]


def test_each_copy_has_its_own_seed_port_and_log_and_is_told_to_quit(address, tmp_path):
    folder = tmp_path / "my $game's folder"
    folder.mkdir()
    options = {"num_envs": 2, "no_graphics": True, "game_args": "--level 'The Pit'", "game_logs": str(folder)}
    with watch(address, seed=7, game=str(build(folder, "Ball").with_suffix("")), **options) as games:
        assert all(goes_on(client_of(games, f"Ball-{copy}")) for copy in range(2))
    starts, settings, ends = (
        [logged(folder, f"Ball-{copy}-launch-1", key) for copy in range(2)] for key in ("pid", "seed", "quit")
    )
    assert [line["seed"] for line in settings] == [7, 8]
    assert starts[0]["port"] != starts[1]["port"]
    assert {"-nographics", "-batchmode", "The Pit"} <= set(starts[0]["arguments"])
    assert [line["quit"] for line in ends] == ["status 400"] * 2
    assert not any(psutil.pid_exists(line["pid"]) for line in starts)


def test_a_killed_game_is_launched_again_ten_times_while_the_other_goes_on(address, tmp_path, monkeypatch):
    monkeypatch.setattr(engines, "SHORT_SESSION_SECONDS", 0)
    seeds = set()
    with watch(
        address, game=str(build(tmp_path, "Ball", "--slow")), num_envs=2, game_logs=str(tmp_path)
    ) as games:
        steady = client_of(games, "Ball-1")
        for launch in range(1, 11):
            seeds.add(logged(tmp_path, f"Ball-0-launch-{launch}", "seed")["seed"])
            assert goes_on(client_of(games, "Ball-0"))
            os.kill(logged(tmp_path, f"Ball-0-launch-{launch}", "pid")["pid"], signal.SIGKILL)
            assert goes_on(steady)
        assert client_of(games, "Ball-1") is steady
    assert len(seeds) == 10


def test_a_greeting_that_came_in_the_last_session_is_not_taken_for_the_next_build(address, tmp_path):
    # A game greets again if its code disposes of the Academy, and then uses it.
    with watch(address, game=str(build(tmp_path, "Ball", "--slow")), game_logs=str(tmp_path)) as games:
        assert goes_on(client_of(games, "Ball-0"))
        with pytest.raises(NoTrainer):
            Communicator(logged(tmp_path, "Ball-0-launch-1", "port")["port"]).shake_hands()
        eventually(lambda: games.clients[1:] and games.clients[1].ticks)


def test_a_game_that_keeps_crashing_is_given_up_with_the_end_of_its_log(address, tmp_path):
    with watch(address, game=str(build(tmp_path, "Ball", "--crash-at=3")), game_logs=str(tmp_path)) as games:
        with pytest.raises(SidelineError, match=r"(?s)Gave up on Ball-0.*code 3.*NullReferenceException"):
            games.playing.result()
        assert len(games.clients) == 3


def test_a_nan_stops_its_own_game_for_good_and_the_other_goes_on(address, tmp_path, caplog):
    game = build(tmp_path, "Ball", "--slow", "--nan-at=2", "--nan-seed=0")
    with watch(address, game=str(game), num_envs=2, game_logs=str(tmp_path)) as games:
        eventually(lambda: "Stopped Ball-0. Behavior '3DBall': sensor 0 ('VectorSensor')" in caplog.text)
        assert goes_on(client_of(games, "Ball-1"))
        assert len(games.clients) == 2


def test_a_game_that_never_connects_is_shown_as_such_and_is_ended(address, tmp_path):
    with watch(address, game=str(build(tmp_path, "Ball", "--hang")), game_logs=str(tmp_path)) as games:
        start = logged(tmp_path, "Ball-0-launch-1", "pid")
        eventually(lambda: client_of(games, "Ball-0").stage == "launched, but never connected")
    assert not psutil.pid_exists(start["pid"])
    assert "-nographics" not in start["arguments"]


def script(folder, text):
    (path := folder / "Game.x86_64").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("engine", ["unity", "godot"])
def test_a_build_that_never_connects_fails_the_job_with_its_last_words(address, tmp_path, engine):
    game = script(tmp_path, "echo No scene; exec sleep 600")
    with watch(address, engine=engine, game=game, timeout_wait=1, game_logs=str(tmp_path)) as games:
        with pytest.raises(SidelineError, match=r"(?s)for 1 s.*never connected.*--timeout-wait.*No scene"):
            games.playing.result()
        assert len(games.clients) == 1


def test_a_build_that_connects_and_never_sends_a_step_fails_the_job(address, tmp_path):
    game = script(tmp_path, 'echo "$2" > "$0.new"; mv "$0.new" "$0.port"; exec sleep 600')
    with watch(address, game=game, timeout_wait=3, game_logs=str(tmp_path)) as games:
        eventually((port := tmp_path / "Game.x86_64.port").exists)
        Communicator(int(port.read_text())).shake_hands()
        with pytest.raises(SidelineError, match=r"silent for 3 s.*no agent has asked for a decision"):
            games.playing.result()


def test_a_build_that_freezes_in_play_is_killed_and_launched_again(address, tmp_path, monkeypatch, caplog):
    # A loaded machine must not run out the wait for the start.
    monkeypatch.setattr(engines, "timeouts", lambda options: session.Timeouts(in_play=1))
    with watch(address, game=str(build(tmp_path, "Ball", "--freeze-at=3")), game_logs=str(tmp_path)) as games:
        eventually(lambda: games.clients[1:])
        assert not psutil.pid_exists(logged(tmp_path, "Ball-0-launch-1", "pid")["pid"])
    assert "Ball-0 was silent for 1 s. Its stage: playing." in caplog.text


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({}, (120, 120)),
        ({"realtime": True}, (120, math.inf)),
        ({"render": True, "timeout_wait": 5}, (5, 5)),
        ({"timeout_wait": 0}, (math.inf, math.inf)),
    ],
)
def test_a_game_that_a_person_may_pause_has_no_limit_in_play_unless_it_is_given_one(options, seconds):
    assert engines.timeouts(GameOptions(**options)) == seconds


def test_a_build_that_always_dies_before_it_plays_is_given_up_however_long_it_sessions(
    address, tmp_path, monkeypatch
):
    monkeypatch.setattr(engines, "SHORT_SESSION_SECONDS", 0)
    with watch(address, game=script(tmp_path, "exit 7"), game_logs=str(tmp_path)) as games:
        with pytest.raises(SidelineError, match=r"Gave up on Game-0.*code 7"):
            games.playing.result()
        assert len(games.clients) == 3


def test_a_log_file_among_the_games_arguments_is_the_only_one(tmp_path):
    for given, ours in [("-LogFile mine.log", 0), ("--level 2", 1)]:
        assert Unity(GameOptions(game_args=given)).arguments(5005, 0, tmp_path).count("-logFile") == ours


def test_copies_that_would_pass_the_last_port_are_refused(tmp_path):
    with pytest.raises(SidelineError, match="pass the last port"):
        open_games(GameOptions(game=script(tmp_path, ""), game_port=65535, num_envs=2), 0)


def test_the_editor_is_waited_for_whatever_the_timeout(address, caplog):
    with watch(address, engine="unity", game_port=0, timeout_wait=1e-9) as editor:
        game, client = editor.press_play()
        game.subscribe("Mover", continuous=1)
        time.sleep(3 * session.POLL_SECONDS)
        game.put("Mover", 0, [vector([0])])
        game.exchange()
        assert client.ticks
    assert "--timeout-wait has no effect on the editor" in caplog.text


@pytest.mark.parametrize(("scene", "warnings"), [("Quiz", 1), ("GridFoodCollector", 0)])
def test_a_headless_game_is_warned_of_its_cameras_but_not_its_grids(
    address, tmp_path, caplog, scene, warnings
):
    with watch(address, game=str(build(tmp_path, scene)), no_graphics=True, game_logs=str(tmp_path)) as games:
        eventually(lambda: client_of(games, f"{scene}-0").ticks)
    assert caplog.text.count("('CameraSensor') is an image, and cameras see nothing") == warnings
    assert caplog.text.count("cameras see nothing") == warnings
