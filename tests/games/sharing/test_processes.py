import contextlib
import signal
import sys

import psutil
import pytest

from sideline.config.loading import load_config
from sideline_client import SidelineError
from sideline_client.games import open_games
from sideline_client.games.options import GameOptions
from sideline_client.games.sharing import runner, timing
from sideline_client.games.sharing.runner import GameRunner
from sideline_client.games.sharing.timing import Pace, processes_for
from sideline_client.transport.credentials import Credentials
from tests.games.sharing import games
from tests.games.sharing.games import notes
from tests.processes import eventually

GAMES = games.__name__
LIGHT_CLIENT = (sys.executable, "-c", "from sideline_client.cli import main; main()")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def at_least(count, folder, kind):
    return eventually(lambda: len(found := notes(folder, kind)) >= count and found, f"{count} of {kind}")


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def play(server, seed=None, **options):
    with contextlib.closing(GameRunner(GameOptions(**options), seed)) as own:
        own.play(server.address, Credentials())


def test_processes_share_the_copies_survive_a_death_and_end_at_ctrl_c(sideline, tmp_path):
    flags = ["--env-fn", f"{GAMES}:Teller", "--num-envs=3", "--num-processes=2", "--seed=10", "--run-dir=run"]
    train = sideline("train", *flags, "--port=0")
    players = {seed: pid for pid, seed in at_least(3, tmp_path, "seed")}
    assert sorted(players) == [10, 11, 12] and players[10] == players[11] != players[12]

    psutil.Process(players[10]).kill()
    train.expect(r"Starting \S+Teller-0 again. It was killed by signal 9")
    players = {seed: pid for pid, seed in at_least(5, tmp_path, "seed")}
    assert sorted(players) == [10, 11, 12, 13, 14]

    train.process.send_signal(signal.SIGINT)
    assert "The same command resumes" in train.finish()
    assert not any(map(is_alive, players.values()))
    assert {pid for (pid,) in notes(tmp_path, "closed")} == {players[12], players[13]}
    assert '"episode_return_mean": 1.0' in sideline("eval", "run", "--json").finish()


def test_a_killed_parent_leaves_nothing_behind_even_of_a_game_that_is_stuck(
    shared_server, sideline, tmp_path
):
    flags = ["--env-fn", f"{GAMES}:Stuck", "--num-processes=2", "--server", shared_server.address]
    command = sideline(*flags, program=LIGHT_CLIENT)
    pids = [pid for pair in at_least(2, tmp_path, "helper") for pid in pair]
    assert all(map(is_alive, pids))
    command.process.kill()
    eventually(lambda: not any(map(is_alive, pids)))


def test_a_game_that_keeps_dying_fails_the_job_with_its_own_error(shared_server, caplog):
    words = r'(?s)Gave up on \S+Faulty-\d.* raised ValueError: the dragon is missing\n.*games.py", line \d+'
    with pytest.raises(SidelineError, match=words):
        play(shared_server, env_fn=f"{GAMES}:Faulty", num_processes=2)
    assert caplog.text.count("again. It raised ValueError") >= 2


def test_a_mistake_that_every_process_would_make_is_not_tried_again(shared_server, caplog):
    with pytest.raises(SidelineError, match=r"^The game's step\(\) returned"):
        play(shared_server, env_fn=f"{GAMES}:Malformed", num_processes=2)
    assert "again" not in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"env_fn": f"{GAMES}:unborn"}, "could not start. It exited with code 7"),
        ({}, "Name one game"),
        ({"engine": "unity"}, "Use --num-envs"),
        ({"env": "CartPole-v1", "render": True}, "--render"),
        ({"env": "CartPole-v1", "num_envs": 1}, "needs a copy for each"),
    ],
)
def test_what_cannot_be_shared_is_refused_before_any_server_is_involved(options, words):
    with pytest.raises(SidelineError, match=words):
        GameRunner(GameOptions(num_processes=2, **options), None)


def test_a_repeatable_run_refuses_a_second_process():
    load_config({"repeatable": True, "seed": 0, "game": {"num_processes": 1}})
    with pytest.raises(SidelineError, match="cannot go with --num-processes"):
        load_config({"repeatable": True, "seed": 0, "game": {"num_processes": 2}})


@pytest.mark.parametrize(
    ("step_ms", "share", "copies", "cores", "processes"),
    [
        (5, 0.99, 8, 16, 8),
        (5, 0.99, 64, 16, 15),
        (5, 0.99, 8, 2, 2),
        (5, 0.99, 8, 1, 1),
        (5, 0.3, 8, 16, 1),  # it waits for the learner as it is
        (0.5, 0.9, 8, 2, 1),  # the learner needs the other core
        (0.2, 0.9, 64, 16, 4),  # more would only wait for the learner
        (0.02, 0.9, 1024, 16, 1),
        (0.2, 0.6, 2, 16, 1),  # the clients would cost as much as the game
    ],
)
def test_processes_are_chosen_only_where_they_would_pay(step_ms, share, copies, cores, processes):
    assert processes_for(Pace(copies * step_ms / 1000, share), copies, cores) == processes


@pytest.mark.parametrize(
    ("function", "is_divisible"),
    [
        (f"{GAMES}:Teller", True),
        ("sideline_client.games.cartpole:without_velocities", True),
        (f"{GAMES}:Numbered", False),
        (f"{GAMES}:Dealt", False),
    ],
)
def test_copies_that_are_tied_by_a_variable_are_not_divisible(function, is_divisible):
    with contextlib.closing(open_games(GameOptions(env_fn=function), 0)) as copies:
        assert copies.is_divisible() == is_divisible


@pytest.mark.parametrize(
    ("options", "may_choose", "is_shared"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"render": True}, True, False),
        ({"realtime": True}, True, False),
        ({"num_processes": 1}, True, False),
        ({"env_fn": f"{GAMES}:only_here"}, True, False),
    ],
)
def test_a_slow_game_is_shared_unasked_if_it_can_be(
    options, may_choose, is_shared, shared_server, monkeypatch
):
    monkeypatch.setattr(timing, "TIMED_SECONDS", 0)
    monkeypatch.setattr(runner, "processes_for", lambda *_: 2)
    monkeypatch.setattr(games, "only_here", games.Ending, raising=False)
    own = GameRunner(GameOptions(**{"env_fn": f"{GAMES}:Ending", "num_envs": 2} | options), 0, may_choose)
    with contextlib.closing(own), pytest.raises(SidelineError, match="played by") as ending:
        own.play(shared_server.address, Credentials())
    assert (str(ending.value) != f"played by {psutil.Process().pid}") == is_shared
