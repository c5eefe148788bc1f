"""The package against the real server."""

import pytest

from sideline_client import Client
from tests.processes import eventually, free_port, policy_status
from tests.unity import zoo

SMALL = {"batch_size": 64, "minibatch_size": 64, "epochs": 1, "network": {"hidden": [16]}}
MEMORY = {"memory": {"kind": "lstm", "size": 8, "sequence_length": 2}}
SELF_PLAY = {"self_play": {"team_change": 128, "save_steps": 64, "swap_steps": 64}}


@pytest.fixture(scope="module")
def server(compiled, start_shared_server):
    policies = {f"Zoo-{runtime}": MEMORY for runtime in ("mono", "dotnet")} | {"Rival": SELF_PLAY}
    policies |= {"Page": {}, "Changed": {}}
    return start_shared_server(http_port=0, defaults=SMALL, policies=policies, parameters={"mass": 3})


def play_until(game, server, policy, holds, count=16):
    def status():
        game.do("step", count=count)
        return next((entry for entry in server.status()["policies"] if entry["policy"] == policy), None)

    return eventually(lambda: (entry := status()) and holds(entry) and entry, lambda: game.log)


@pytest.mark.parametrize("runtime", ["mono", "dotnet"])
def test_a_policy_that_the_bridge_began_trains_on_in_both_modes(start_game, server, runtime):
    game, behavior = start_game(runtime), f"Zoo-{runtime}"
    with Client(server.address, "remote") as bridge:
        bridge.declare(zoo.SPACES.observation, zoo.SPACES.action, behavior)
    trained = 0
    for inference in ("local", "remote"):
        game.do("play", address=server.http_address, behavior=behavior, inference=inference)
        trained += 256
        status = play_until(game, server, behavior, lambda entry, at=trained: entry["rows"]["trained"] >= at)
        game.do("close")
        trained = status["rows"]["received"]
    # Each agent's episodes pay 0.75 for each of their 3 or 4 steps.
    assert 2.25 <= status["episode_return_mean"] <= 3
    assert status["rows"]["dropped"] <= 4  # each agent's last step, whenever the game left
    assert not [line for line in game.log if not line.startswith("Info")]


def test_self_play_rates_a_local_games_snapshots(start_game, server):
    game = start_game("mono")
    # No last reward is negative, so a snapshot never loses, and the policy's rating can only fall.
    game.do("open", address=server.http_address, behavior="Rival", teams=2, length=2, agents=2)
    status = play_until(game, server, "Rival", lambda entry: entry["snapshots"] > 2 and entry["elo"] < 1200)
    assert status["rows"]["not_for_training"] > 0
    assert not [line for line in game.log if not line.startswith("Info")]


def test_a_web_build_trains_through_the_jslib(start_game, server):
    game = start_game("web")
    game.do("open", address=server.http_address, behavior="Page", agents=4)
    (first,) = game.do("until", weights=True)["versions"]
    play_until(game, server, "Page", lambda entry: entry["iteration"] >= 1)
    eventually(lambda: game.do("step") and game.do("until")["versions"] > [first])
    assert [entry["realtime"] for entry in server.status()["games"] if "Page" in entry["policies"]] == [True]


def test_a_web_build_with_no_server_plays_on(start_game):
    game = start_game("web")
    game.do("open", address=f"127.0.0.1:{free_port()}")
    eventually(lambda: game.do("step") and game.log)
    assert game.log[0].startswith("Warning: No server answers")


def test_other_sensors_than_the_policys_get_the_servers_own_words(game, server):
    game.do("open", address=server.http_address, behavior="Changed")
    game.do("step")
    game.do("close")
    game.do("open", address=server.http_address, behavior="Changed", size=3)
    assert game.do("step", count=2)["actions"] == [[None]] * 2
    game.assert_one_error(r"refused this game. Behavior 'Changed'.*\[3].*\[2]")


def test_games_play_on_through_a_restart_and_learning_goes_on(start_game, start_server, tmp_path):
    (token := tmp_path / "token").write_text("open-sesame", encoding="utf-8")
    config = {"http_port": free_port(), "defaults": SMALL, "security": {"token_file": token}}
    first, games = start_server(**config), [start_game("mono"), start_game("dotnet")]
    games[0].do("open", address=first.http_address, token="barley")
    games[0].do("until", state="Failed")
    games[0].assert_one_error("The token is wrong")
    for game in games:
        game.do("open", address=first.http_address, token="open-sesame", agents=4, realtime=True)
        game.do("until", weights=True)
    before = play_until(games[0], first, "Counter", lambda entry: entry["iteration"] >= 1)
    first.stop()
    for game in games:
        game.do("until", state="Connecting")
        assert None not in game.do("step", count=50)["actions"][-1]
    second = start_server(**config)
    for game in games:
        game.do("until", state="Connected")
        goal = policy_status(second, "Counter")["iteration"] + 2
        play_until(game, second, "Counter", lambda entry, goal=goal: entry["iteration"] >= goal)
        eventually(lambda game=game: game.do("step") and game.do("until")["versions"] > [before["version"]])
        game.do("close")
    assert goal > before["iteration"] + 2
