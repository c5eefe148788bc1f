import pytest

from sideline.cli.flags import build_config
from sideline.config.loading import load_config
from sideline.config.mapping import map_to_policy
from sideline.config.resolving import policy_document
from sideline.presets import PRESETS
from sideline_client import SidelineError
from sideline_client.games.unity.behaviors import split_name
from tests.games.unity.standin import build
from tests.games.unity.standin.scenes import EXAMPLES
from tests.games.watching import watch
from tests.processes import policy_status, read_metrics

SMALL = {"batch_size": 64, "minibatch_size": 32, "epochs": 1}


def policies_of(preset):
    config = load_config(PRESETS[preset])
    squads = [split_name(cast.name) for cast in EXAMPLES[preset]]
    return config, {squad: map_to_policy(config, *squad) for squad in squads}


def test_each_preset_trains_its_game_in_both_modes(start_server, tmp_path):
    # One server stands for all ten, with each preset's own mapping and settings but smaller batches.
    assert set(PRESETS) == {*EXAMPLES, "atari"}
    mapping, policies = {}, {}
    for preset in EXAMPLES:
        config, mapped = policies_of(preset)
        mapping |= mapped
        policies |= {policy: policy_document(config, policy) | SMALL for policy in mapped.values()}
    for document in policies.values():
        if "self_play" in document:
            document["self_play"] = document["self_play"] | {"team_change": SMALL["batch_size"]}
    server = start_server(lambda *squad: mapping[squad], policies=policies)
    for preset in EXAMPLES:
        names = set(policies_of(preset)[1].values())
        for mode in ("remote", "local"):
            with watch(server.address, mode, game=str(build(tmp_path, preset)), game_logs=str(tmp_path)):
                for name in names:
                    rows = policy_status(server, name)["rows"]
                    goal = rows["received"] - rows["not_for_training"] + 2 * SMALL["batch_size"]
                    policy_status(server, name, lambda status, goal=goal: status["rows"]["trained"] >= goal)


def test_tennis_teams_share_a_policy_and_soccer_sides_do_not():
    assert policies_of("Tennis")[1] == {("Tennis", 0): "Tennis", ("Tennis", 1): "Tennis"}
    assert policies_of("SoccerStrikersVsGoalie")[1] == {("Striker", 0): "Striker", ("Goalie", 1): "Goalie"}


def test_serve_and_play_train_a_preset_in_a_folder_of_its_name(sideline, tmp_path):
    server = sideline("serve", "--preset", "3dball", "--port=0", "--stop-iters=2")
    game = ["--game", build(tmp_path, "Ball"), "--num-envs=2", "--game-logs=."]
    sideline("play", *game, "--server", server.address).finish()
    server.finish()
    assert len(read_metrics(tmp_path / "runs/3DBall-ppo", "3DBall")) == 2


@pytest.mark.parametrize("command", ["serve", "train"])
def test_rllibs_spelling_points_to_the_preset(sideline, command):
    assert "Write --preset 3DBall" in sideline(command, "--env", "3DBall").finish(code=1)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(SidelineError, match=r"no preset 'Ball'.*3DBallHard, FoodCollector"):
        build_config(None, {"preset": "Ball"}, {}, {}, None)
