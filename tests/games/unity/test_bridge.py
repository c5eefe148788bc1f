"""The rules of Unity's protocol. The stand-in's communicator fails on any reply that Unity would fail on."""

import uuid

import numpy as np
import pytest
from gymnasium.spaces import Box, MultiDiscrete

from sideline_client import Client, Status
from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import ActionSpec, Behavior
from sideline_client.games.unity.sensors import find_sensors
from sideline_client.games.unity.wire import read_records
from sideline_client.transport.channel import fetch_status
from tests.games.unity.standin.communicator import Communicator, NoTrainer, Quit
from tests.games.unity.standin.sensors import float_image, png_image, vector
from tests.games.watching import watch
from tests.processes import eventually

FIRST, RUNNING, TERMINATED, TRUNCATED = Status.FIRST, Status.RUNNING, Status.TERMINATED, Status.TRUNCATED
MOVER, CHOOSER, HYBRID = "Mover?team=0", "Chooser?team=0", "Hybrid?team=0"


def subscribed(game):
    game.subscribe(MOVER, continuous=2)
    game.subscribe(CHOOSER, branches=[3, 2])
    return game


@pytest.fixture(params=["remote", "local"])
def playing(request, address):
    with watch(address, request.param, engine="unity", game_port=0) as editor:
        game, client = editor.press_play()
        yield subscribed(game), client


def see(*values):
    return [vector(values or [0.0], "Eyes")]


def rows(client, behavior="Mover", team=0):
    """The last tick, as (agent, status, reward, observation)."""
    tick = client.ticks[-1][behavior, team]
    columns = (tick.agents, tick.status, tick.rewards, tick.observations[:, 0])
    return list(zip(*(np.asarray(column).tolist() for column in columns), strict=True))


def test_an_id_ends_and_starts_again_in_one_message_whatever_the_order(playing):
    game, client = playing
    for agent in (4, 7):
        game.put(MOVER, agent, see(1))
    game.exchange()
    game.put(MOVER, 4, see(9), reward=-1, done=True)
    game.put(MOVER, 4, see(0))
    game.put(MOVER, 7, see(0))
    game.put(MOVER, 7, see(8), reward=2, done=True, interrupted=True)
    assert set(game.exchange()) == {4, 7}
    assert rows(client) == [(4, TERMINATED, -1, 9), (7, TRUNCATED, 2, 8), (4, FIRST, 0, 0), (7, FIRST, 0, 0)]


def test_agents_decide_at_their_own_times_and_endings_come_alone(playing):
    game, client = playing
    for agent, expected in [(1, FIRST), (2, FIRST), (1, RUNNING)]:
        game.put(MOVER, agent, see(3), reward=0.5)
        assert set(game.exchange()) == {agent}
        assert rows(client) == [(agent, expected, 0.5, 3)]
    game.put(MOVER, 2, see(5), done=True)
    assert game.exchange() == {}
    assert rows(client) == [(2, TERMINATED, 0, 5)]


def test_an_ending_of_an_agent_that_never_decided_is_ignored(playing):
    game, client = playing
    game.put(MOVER, 1, see(), done=True)
    assert game.exchange() == {}
    assert client.ticks == []
    game.put(MOVER, 2, see(), done=True)
    game.put(MOVER, 3, see(6))
    game.exchange()
    assert rows(client) == [(3, FIRST, 0, 6)]


def test_after_a_reset_each_agent_starts_a_new_episode(address):
    sent = [unity.Record(agent=3, observations=see())]
    with Client(address, "remote") as client:
        mover = Behavior(client, MOVER, find_sensors(sent[0], 3), ActionSpec(2, ()))
    records = read_records(mover, sent, ImageOrder.HWC)
    assert [mover.tick(records).status for _ in range(2)] == [[FIRST], [RUNNING]]
    mover.forget_episodes()
    assert mover.tick(records).status == [FIRST]


def test_actions_follow_the_order_of_the_decisions(playing):
    game, client = playing
    game.put(MOVER, 5, see())
    game.exchange()
    for agent in (9, 5, 2, 6):
        game.put(MOVER, agent, see(agent), done=agent == 5)
    actions = game.exchange()
    assert [agent for agent, status, *_ in rows(client) if status == FIRST] == [9, 2, 6]
    assert [actions[agent].continuous for agent in (9, 2, 6)] == client.actions[-1]["Mover", 0].tolist()
    assert len(game.last_answer.behaviors[MOVER].actions) == 3


def test_a_behavior_appears_late_and_an_agent_changes_to_it(playing):
    game, client = playing
    game.put(MOVER, 1, see())
    game.exchange()
    assert list(game.last_answer.behaviors) == [MOVER]
    game.put(MOVER, 1, see(2), done=True)
    game.put(CHOOSER, 1, see(3))
    assert len(game.exchange()[1].discrete) == 2
    assert (rows(client), rows(client, "Chooser")) == ([(1, TERMINATED, 0, 2)], [(1, FIRST, 0, 3)])


def test_teams_share_a_behavior_though_their_sensors_are_named_apart(playing):
    game, client = playing
    for agent, name in enumerate(["Mover", "Mover?team=1", "Mover?team=-2"]):
        game.subscribe(name, continuous=2)
        game.put(name, agent, [vector([0], f"Rays{agent}")], group=agent, group_reward=agent / 2)
    assert len(game.exchange()) == 3
    ticks = client.ticks[-1]
    assert set(ticks) == {("Mover", 0), ("Mover", 1), ("Mover", -2)}
    assert (ticks["Mover", 1].groups.tolist(), ticks["Mover", 1].group_rewards.tolist()) == ([1], [0.5])


def test_a_group_reward_is_in_each_members_return_once(editor, address):
    game, _ = editor.press_play()
    game.subscribe("Pair", branches=[2])
    for ending in ({}, {"done": True, "group_reward": 1}):
        for agent in range(2):
            game.put("Pair", agent, see(), group=1, **ending)
        game.exchange()
    (pair,) = eventually(
        lambda: [
            policy
            for policy in fetch_status(address)["policies"]
            if (policy["policy"], policy["episodes"]) == ("Pair", 2)
        ]
    )
    assert pair["episode_return_mean"] == 1


def test_a_png_reaches_the_policy_as_the_same_bytes_that_any_client_would_send(editor, address):
    image = np.arange(20 * 28 * 3).reshape(20, 28, 3).astype(np.uint8)
    with Client(address, "remote") as other:
        other.declare(Box(0, 255, image.shape, np.uint8), MultiDiscrete([3]), "Watcher")
    game, client = editor.press_play()
    game.subscribe("Watcher", branches=[3])
    game.put("Watcher", 0, [png_image(image)])
    game.exchange()
    np.testing.assert_array_equal(client.ticks[-1]["Watcher", 0].observations, image[None], strict=True)


def test_a_forbidden_choice_is_never_played_and_masks_of_mixed_lengths_are_read(playing):
    game, client = playing
    game.put(CHOOSER, 200, see())
    game.exchange()
    game.put(CHOOSER, 200, see(), done=True, forbidden=bytes([1] * 5))
    for agent in range(100):
        game.put(CHOOSER, agent, see(), forbidden=bytes([1, 0, 1, 0, 1]))
        game.put(CHOOSER, 100 + agent, see(), forbidden=b"" if agent else b"\1")
    actions = game.exchange()
    assert {tuple(actions[agent].discrete) for agent in range(100)} == {(1, 0)}
    assert len({tuple(actions[100 + agent].discrete) for agent in range(100)}) == 6
    assert client.ticks[-1]["Chooser", 0].masks[0].all(), "an ending's mask is stale"


def test_hybrid_actions_have_the_bounds_and_the_noise_of_unitys_trainer(playing):
    game, _ = playing
    game.subscribe(HYBRID, continuous=3, branches=[2])
    for agent in range(800):
        game.put(HYBRID, agent, see())
    continuous, discrete = map(np.array, zip(*game.exchange().values(), strict=True))
    assert np.abs(continuous).max() <= 1
    assert continuous.std() == pytest.approx(1 / 3, abs=0.04)
    assert set(discrete.flat) == {0, 1}


@pytest.mark.parametrize(
    ("package", "version"),
    [
        ("1.0.8", "1.0.0"),
        ("1.4.0-preview", "1.1.0"),
        ("1.6.0-preview", "1.2.0"),
        ("1.7.2-preview", "1.3.0"),
        ("1.8.1-preview", "1.4.0"),
        ("2.0.1", "1.5.0"),
    ],
)
def test_every_communicator_finds_its_actions_where_it_reads_them(editor, package, version):
    game, client = editor.press_play(package=package, version=version)
    subscribed(game).put(MOVER, 1, see())
    game.put(CHOOSER, 2, see(), forbidden=bytes([1, 1, 0, 1, 0]))
    actions = game.exchange()
    assert [actions[1].continuous] == client.actions[-1]["Mover", 0].tolist()
    assert actions[2].discrete == [2, 1]


def test_a_step_may_be_larger_than_grpcs_default_limit(editor):
    game, _ = editor.press_play()
    game.subscribe("Wide", continuous=1)
    for agent in range(140):
        game.put("Wide", agent, [vector(np.zeros(8192))])
    assert len(game.exchange()) == 140


def test_the_settings_arrive_in_the_handshake_and_only_once(address):
    with watch(address, seed=41, engine="unity", game_port=0, num_areas=3) as editor:
        game, _ = editor.press_play()
        assert (game.trainer.seed, game.trainer.num_areas) == (41, 3)
        assert game.parameters == {"mass": 2.5}
        assert game.engine == {
            "size": [320, 84],
            "quality_level": 5,
            "time_scale": 20,
            "target_frame_rate": -1,
            "capture_frame_rate": 60,
        }
        subscribed(game).exchange()
        assert game.last_answer.side_channels == b""


@pytest.mark.parametrize(("time_scale", "expected"), [(None, {}), (2, {"time_scale": 2})])
def test_a_realtime_game_keeps_its_own_speed_unless_given_one(address, time_scale, expected):
    with watch(address, engine="unity", game_port=0, realtime=True, time_scale=time_scale) as editor:
        assert editor.press_play()[0].engine == expected


def test_an_engine_setting_that_unity_cannot_hold_is_named(address, caplog):
    with watch(address, engine="unity", game_port=0, time_scale=1e40) as editor:
        with pytest.raises(NoTrainer):
            editor.press_play()
        eventually(lambda: "'time_scale': 1e+40" in caplog.text)


def test_stats_are_reported_and_an_unknown_channel_is_named_once(editor, caplog):
    game, client = editor.press_play()
    for method, name in enumerate(["mean", "latest", "sum", "histogram"]):
        game.put_stat(name, 1.5, method)
        game.put_frame(uuid.UUID(int=5), b"mine")
    game.put_stat("ratio", float("nan"))
    game.exchange()
    assert client.stats == [(name, 1.5, name) for name in ("mean", "latest", "sum")] + [
        ("histogram", 1.5, "mean")
    ]
    assert caplog.text.count(str(uuid.UUID(int=5))) == 1


BROKEN_PNG = png_image(np.zeros((8, 10, 3)), name="Eyes")
BROKEN_PNG.pngs = BROKEN_PNG.pngs[:-9]
NAN_IMAGE = float_image(np.full((8, 10, 3), np.nan), name="Eyes")


@pytest.mark.parametrize(
    ("behavior", "records", "message"),
    [
        ("Mover", [{"observations": see(np.nan)}], "'Mover': sensor 0 ('Eyes') of agent 0 has nan at [0]"),
        ("Floats", [{"observations": [NAN_IMAGE]}], "'Floats': sensor 0 ('Eyes') of agent 0 has nan"),
        ("Pngs", [{"observations": [BROKEN_PNG]}], "'Pngs': sensor 0 ('Eyes') sent a malformed PNG"),
        ("Mover", [{"observations": see(), "reward": np.inf}], "'Mover': Agent 0 has inf in reward"),
        (
            "Mover",
            [{"observations": see()}, {"observations": see(1, 2)}],
            "('Eyes') sent floats with shape [2]",
        ),
        ("Mover", [{"observations": see()}, {}], "'Mover': sensor 0 ('Eyes') is missing"),
        ("Blind", [{}], "'Blind' has no sensors"),
    ],
)
def test_a_fault_stops_the_game_with_its_cause_and_the_editor_may_play_again(
    editor, caplog, behavior, records, message
):
    game, client = editor.press_play()
    game.subscribe(behavior, continuous=2)
    for agent, fields in enumerate(records):
        game.put_record(behavior, unity.Record(agent=agent, **fields))
    with pytest.raises(Quit, match="status 400"):
        game.exchange()
    eventually(lambda: editor.clients[-1] is not client)
    assert message in caplog.text
    game, _ = editor.press_play()
    subscribed(game).put(MOVER, 1, see())
    assert set(game.exchange()) == {1}


@pytest.mark.parametrize("version", ["2.0.0", "0.15.0", "API-14", ""])
def test_another_major_version_is_refused(editor, caplog, version):
    with pytest.raises(NoTrainer):
        Communicator(editor.port, version=version).shake_hands()
    eventually(lambda: f"communicator {version!r}, but expected 1.x" in caplog.text)
