"""The ML-Agents layer, in the stand-in Academy: what a server hears of a scene, and the scene of it."""

import numpy as np
import pytest

from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import FIRST, RUNNING, TERMINATED, TRUNCATED, Codec
from sideline_client.protocol.spaces import Spaces
from tests.unity import zoo
from tests.unity.puppet import Puppet

ACTION = [0.5, -0.5, 2, 1]
DEFAULT_ENGINE = [
    ["size", 84, 84],
    ["quality_level", 5],
    ["time_scale", 20],
    ["target_frame_rate", -1],
    ["capture_frame_rate", 60],
]


@pytest.fixture
def game(start_game):
    return start_game("mono")


def play(game, mock, settings=None, **options):
    """Remotely, so that each step's rows come at once."""
    game.begin("play", address=mock.address, inference="remote", **options)
    mock.accept(settings=settings or {})
    return game.finish()


def step(game, mock, news=None):
    """The rows of one step, and the game's notes. The game hears `news` with its actions."""
    game.begin("step")
    (block,) = mock.read("tick").blocks
    rows = Codec(zoo.SPACES).decode(block)
    if news:
        mock.send(**news)
    mock.answer(*[ACTION] * int(rows.is_step.sum()))
    return rows, game.finish()


@pytest.mark.parametrize(("version", "engine"), [("2.0.1", "unity-barracuda"), ("4.1.0", "unity")])
def test_a_behavior_is_declared_as_the_bridge_would(start_game, mock, version, engine):
    game = start_game("mono", ML_AGENTS=version)
    play(game, mock, behavior="What?team=up", team=-3)
    game.begin("step")
    declare = mock.read("declare")
    mock.read("tick")
    mock.answer(ACTION, ACTION)
    game.finish()
    assert (declare.behavior, declare.team, declare.engine) == ("What?team=up", -3, engine)
    assert Spaces.from_proto(declare.spaces) == zoo.SPACES
    assert declare.sensor_names == [sensor.lasting_name for sensor in zoo.SENSORS]


def test_rows_carry_statuses_rewards_groups_masks_and_observations(game, mock):
    play(game, mock)
    ticks, notes = zip(*(step(game, mock) for _ in range(5)), strict=True)
    assert [list(zip(rows.agent, rows.status, strict=True)) for rows in ticks] == [
        [(0, FIRST), (1, FIRST)],
        [(0, RUNNING), (1, RUNNING)],
        [(0, RUNNING), (1, RUNNING)],
        [(0, TERMINATED), (0, FIRST), (1, RUNNING)],
        [(1, TRUNCATED), (0, RUNNING), (1, FIRST)],
    ]
    rows = ticks[3]
    assert (rows.reward.tolist(), rows.group_reward.tolist()) == ([0.25, 0, 0.25], [0.5, 0, 0.5])
    assert (rows.group.tolist(), rows.tick.tolist()) == ([9] * 3, [4] * 3)
    assert rows.mask.tolist() == [[1] * 5, zoo.mask(0, 5), zoo.mask(1, 4)]
    assert ticks[1].mask.tolist() == [zoo.mask(0, 2), zoo.mask(1, 2)]
    for index, (seat, row) in enumerate([(0, 4), (0, 5), (1, 4)]):
        for column, expected in zip(rows.observations, zoo.observation(seat, row), strict=True):
            np.testing.assert_allclose(column[index], expected, rtol=1e-6)
    assert all(note["actions0"] == note["actions1"] == [ACTION] for note in notes)


def test_the_last_agents_endings_are_sent_and_one_that_never_decided_has_none(game, mock):
    play(game, mock)
    game.do("disable")
    game.do("enable")
    rows, _ = step(game, mock)
    assert (rows.agent.tolist(), rows.status.tolist()) == ([2, 3], [FIRST, FIRST])
    game.do("disable")
    game.do("step")
    assert step(game, mock)[0].status.tolist() == [TERMINATED, TERMINATED]


def test_settings_reach_the_scene_before_it_starts_and_then_only_as_they_change(game, mock):
    samplers = {
        "a": {"ranges": [1, 2]},
        "b": {"mean": 3, "deviation": 4},
        "c": {"ranges": [1, 2, 5, 6]},
    }
    settings = {"parameters": {"mass": 7, "a": 0, "b": 0, "c": 0}, "samplers": samplers}
    notes = play(game, mock, settings)
    assert notes["engine"] == DEFAULT_ENGINE
    assert notes["parameters"] == [
        ["a", "uniform", [1, 2]],
        ["b", "gaussian", [3, 4]],
        ["c", "ranges", [1, 2, 5, 6]],
        ["mass", 7],
    ]
    settings["parameters"]["mass"], settings["engine"] = 8, {"time_scale": 2}
    assert step(game, mock, {"settings": settings})[1]["masses"] == [7, 7]
    rows, notes = step(game, mock)
    assert (notes["parameters"], notes["engine"]) == ([["mass", 8]], [["time_scale", 2]])
    assert rows.status.tolist() == [RUNNING, RUNNING]


def test_a_lesson_that_asks_for_it_resets_the_scene(game, mock):
    play(game, mock)
    step(game, mock, {"settings": {"parameters": {"mass": 2}, "resets": 1}})
    rows, notes = step(game, mock)
    assert (rows.status.tolist(), notes["masses"]) == ([FIRST, FIRST], [2, 2])


def test_stats_are_reported_and_a_channel_of_the_games_own_is_named_once(game, mock):
    play(game, mock)
    for method, value in enumerate([1, 2, 3, 4, "NaN"]):
        game.do("stat", name="Zoo/Fed", value=value, method=method)
        game.do("message", channel="00000000-0000-0000-0000-000000000007")
    game.do("disable")
    game.do("step")
    game.begin("close")
    stats = [(stat.name, stat.value, stat.summary) for stat in mock.read("report").stats]
    mock.stream.end()
    game.finish()
    summaries = [pb.Stat.MEAN, pb.Stat.LATEST, pb.Stat.SUM, pb.Stat.MEAN]
    assert stats == [("Zoo/Fed", value, summary) for value, summary in enumerate(summaries, 1)]
    assert sum("side channel 00000000-0000-0000-0000-000000000007" in line for line in game.log) == 1


@pytest.mark.parametrize("realtime", [False, True])
def test_a_game_that_people_play_keeps_its_speed_and_outlives_the_run(game, mock, realtime):
    notes = play(game, mock, {"parameters": {"mass": 1}}, realtime=realtime)
    mock.send(finished={"reason": "Enough."})
    steps = [notes]
    while not any("Sideline: Enough." in line for line in game.log):
        steps.append(game.do("step"))
    steps.append(game.do("step", count=3))
    assert sum(len(notes["parameters"]) for notes in steps) == 1
    assert sum(len(notes["quit"]) for notes in steps) == (0 if realtime else 1)
    assert any(notes["engine"] for notes in steps) != realtime
    assert any(notes["background"] == [True] for notes in steps) != realtime


def test_a_number_that_is_not_finite_names_its_sensor_once_and_counts_as_zero(game, mock):
    play(game, mock, fault="nan")
    step(game, mock)
    rows, _ = step(game, mock)
    assert rows.observations[3][:, 2].tolist() == [zoo.observation(0, 2)[3][2], 0]
    assert [line.split(" in ")[1].split(" at 2")[0] for line in game.log if "agent 1 has NaN" in line] == [
        "observation 0 ('Buffer')",
        "observation 2 ('Grid')",
        "observation 3 ('VectorSensor')",
    ]


@pytest.mark.parametrize(
    ("fault", "line"),
    [
        ("sensors", r"'VectorSensor' \[4], but another had .*'VectorSensor' \[3]"),
        ("actions", "differ in their actions"),
    ],
)
def test_unlike_agents_in_one_behavior_give_one_line(game, mock, fault, line):
    game.do("play", address=mock.address, realtime=True, fault=fault)
    assert game.do("step", count=3)["actions1"] == [[0] * 4] * 3
    game.assert_one_error(f"Behavior 'Zoo' gets no actions: .*{line}")


@pytest.mark.parametrize("options", [{"settings": False}, {"active": False}])
def test_without_active_settings_ml_agents_is_left_as_it_is(game, options):
    notes = game.do("play", **options)
    assert (notes["attached"], notes["dialled"]) == ([False], [True])


def test_a_build_that_a_trainer_has_launched_is_left_to_it(compiled):
    with Puppet("dotnet", "--mlagents-port") as game:
        assert game.do("play")["attached"] == [False]


def test_variables_take_the_place_of_the_address_and_the_token(compiled, mock):
    with Puppet("dotnet", SIDELINE_ADDRESS=mock.address, SIDELINE_TOKEN="sesame\n") as game:
        game.do("play", token="barley", realtime=True)
        mock.accept()
    assert mock.stream.metadata["authorization"] == "Bearer sesame"


def test_with_settings_no_trainer_is_dialled_areas_are_made_and_nothing_outlives_play(game):
    notes = game.do("play", areas=4)
    assert (notes["attached"], notes["dialled"], notes["areas"]) == ([True], [], [4])
    assert game.do("close")["listeners"] == [False]
