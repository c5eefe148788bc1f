"""Unity's sensors have names beside their spaces, which tell one from another of its shape."""

import logging

import pytest
from gymnasium.spaces import Box, Discrete, Tuple

from sideline_client.acting.checkpoints import find_checkpoint
from tests.adapt.heirs import start
from tests.games.unity.standin.sensors import vector
from tests.games.watching import watch


def sensors(count):
    return Tuple([Box(-1, 1, (3,))] * count)


@pytest.mark.parametrize(
    ("before", "after", "expected", "is_in_doubt"),
    [
        (["Feet", "Rays"], ["Ears", "Feet", "Rays"], "new      observation 'Ears' [3]\n", False),
        (["Ears", "Feet", "Rays"], ["Feet", "Rays"], "dropped  old observation 'Ears' [3]\n", False),
        (["Blue", "Feet"], ["Feet", "Purple"], "'Purple' [3], which was observation 'Blue'\n", True),
        ([], ["Feet", "Rays"], "'Rays' [3], which was observation 1\n", False),
    ],
)
def test_sensors_match_by_name_and_then_by_order(tmp_path, caplog, before, after, expected, is_in_doubt):
    caplog.set_level(logging.INFO, "sideline")
    old = tmp_path / "old"
    start(old, sensors(len(before) or 2), Discrete(2), before).save(old)
    start(tmp_path / "new", sensors(len(after)), Discrete(2), after, init_path=old)
    assert expected in caplog.text
    assert ("ambiguous" in caplog.text) == is_in_doubt


@pytest.mark.parametrize(("before", "after"), [([], ["A", "B"]), (["A", "B"], []), (["A", "B"], ["C", "D"])])
def test_names_never_keep_a_run_from_resuming(tmp_path, before, after):
    (first := start(tmp_path, sensors(2), Discrete(2), before)).save(tmp_path)
    assert start(tmp_path, sensors(2), Discrete(2), after).codec.spaces == first.codec.spaces


def test_a_unity_games_names_reach_the_checkpoint_without_their_sizes(start_server):
    server = start_server()
    with watch(server.address, engine="unity", game_port=0) as editor:
        game, _ = editor.press_play()
        game.subscribe("Mover", continuous=1)
        game.put("Mover", 1, [vector([0], "Rays"), vector([0, 0], "StackingSensor_size2_VectorSensor_size1")])
        game.exchange()
    server.stop()
    leaves = find_checkpoint(server.run_dir).spaces.observation.leaves
    assert [leaf.name for leaf in leaves] == ["Rays", "VectorSensor"]
