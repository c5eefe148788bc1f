"""Any valid input decodes as a plain model says. Damaged input decodes to the declared shape, or is named."""

import re
import struct
import uuid

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sideline_client import Client, SidelineError, Status
from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import Actions, ActionSpec, Behavior, spaces_of, split_name
from sideline_client.games.unity.sensors import find_sensors
from sideline_client.games.unity.side_channels import STATS, SideChannels, pack, unpack
from sideline_client.games.unity.wire import read_action_spec, read_records, read_sensor, write_actions
from sideline_client.protocol.spaces import Spaces
from tests.games.unity.generated import (
    INT32,
    RANDOMS,
    REALS,
    SIZES,
    THEIRS,
    as_ours,
    chunk,
    exactly,
    garbled,
    png,
    png_header,
    seeded,
)
from tests.games.unity.standin.sensors import vector
from tests.games.watching import WatchedGames

SIDE = st.integers(1, 6)


def decode(observations, order=ImageOrder.HWC):
    """The space of the agents' one sensor, and its column."""
    records = [as_ours(unity.Record, "Record", {"observations": [each]}) for each in observations]
    (sensor,) = find_sensors(records[0], package_major=3)
    return sensor.space, read_sensor("Mover", sensor, records, order)


def declared(height, width, channels, channels_first):
    if channels_first:
        return {"shape": [channels, height, width], "sides": [1, 2, 2]}
    return {"shape": [height, width, channels], "sides": [2, 2, 1]}


@seeded
@given(SIDE, SIDE, SIDE, st.booleans(), st.sampled_from(ImageOrder), RANDOMS)
def test_each_float_of_an_image_lands_on_its_own_pixel(height, width, channels, first, order, random):
    images = random.normal(size=(2, height, width, channels)).astype(np.float32)
    places = list(np.ndindex(height, width, channels))
    if first and order is ImageOrder.CHW:
        places.sort(key=lambda place: place[2])
    layout = declared(height, width, channels, first)
    sent = [layout | {"floats": {"data": [image[place] for place in places]}} for image in images]
    np.testing.assert_array_equal(decode(sent, order)[1], images, strict=True)


@seeded
@given(SIDE, SIDE, st.integers(1, 3), st.booleans(), RANDOMS, st.data())
def test_each_channel_is_the_mean_of_those_that_are_mapped_to_it(height, width, count, first, random, data):
    pictures = random.integers(256, size=(count, height, width, 3), dtype=np.uint8)
    planes = [picture[..., colour] for picture in pictures for colour in range(3)]
    channels, has_map = data.draw(st.integers(1, len(planes))), data.draw(st.booleans())
    if has_map:
        others = data.draw(exactly(len(planes) - channels, st.integers(-1, channels - 1)))
        targets = data.draw(st.permutations([*range(channels), *others]))
    else:
        targets = [0] * len(planes) if channels == 1 else range(len(planes))
    sent = declared(height, width, channels, first) | {"pngs": b"".join(map(png, pictures))}
    (image,) = decode([sent | {"channel_map": targets if has_map else []}])[1]
    assert (image.dtype, image.shape) == (np.uint8, (height, width, channels))
    for channel in range(channels):
        sources = [plane for plane, target in zip(planes, targets, strict=True) if target == channel]
        np.testing.assert_allclose(image[..., channel], np.mean(sources, axis=0), atol=0.5)


PNG = png(np.arange(18, dtype=np.uint8).reshape(2, 3, 3))
CAMERA = declared(2, 3, 3, channels_first=True) | {"pngs": PNG}
HEADER_END, TRAILER = 33, -12
KINDS = st.sampled_from(b"IHDR PLTE IDAT IEND tRNS gAMA cHRM sRGB iCCP pHYs zTXt iTXt acTL fcTL fdAT".split())


def with_chunk(at, extra):
    return CAMERA | {"pngs": PNG[:at] + extra + PNG[at:]}


DAMAGED = st.one_of(
    garbled(PNG * 2).map(lambda data: CAMERA | {"pngs": data}),
    st.builds(with_chunk, st.sampled_from([HEADER_END, TRAILER]), st.builds(chunk, KINDS, st.binary())),
    st.builds(
        lambda channels, targets: CAMERA | {"shape": [channels, 2, 3], "channel_map": targets},
        SIZES.filter(bool),
        st.lists(SIZES, max_size=6),
    ),
    st.fixed_dictionaries(
        {
            "shape": st.lists(SIZES.filter(bool), max_size=4),
            "sides": st.lists(st.integers(0, 4), max_size=3),
            "floats": st.fixed_dictionaries({"data": st.lists(st.just(1.0), max_size=9)}),
        }
    ),
)
CAUSES = "malformed PNG|height and width|channels in all|channel map|numbers, but declares|every dimension"


@pytest.mark.filterwarnings("ignore:Invalid APNG")
@settings(seeded, max_examples=300)
@given(DAMAGED)
@example(with_chunk(HEADER_END, png_header(1, 3)))  # Pillow goes by the last header
@example(with_chunk(TRAILER, chunk(b"iCCP", b"")))  # which Pillow reads with an IndexError
@example(with_chunk(TRAILER, chunk(b"gAMA", b"")))  # and this with a struct.error
@example(declared(2**15, 2**15, 3, True) | {"pngs": PNG[:8] + png_header(2**15, 2**15) + PNG[HEADER_END:]})
@example(CAMERA | {"shape": [2**31 - 1, 2, 3], "channel_map": [0, 1, 2]})
@example({"shape": [-1, -3], "floats": {"data": [1, 2, 3]}})
def test_a_damaged_observation_has_its_declared_shape_or_is_refused_with_the_cause(observation):
    try:
        space, column = decode([observation])
    except SidelineError as error:
        assert re.search(f"(?i)sensor 0 .*({CAUSES})", str(error))
    else:
        assert (column.shape, column.dtype) == ((1, *space.shape), space.dtype)


@seeded
@given(SIZES, st.lists(SIZES, max_size=3), st.booleans())
def test_any_action_spec_is_refused_or_is_one_that_the_contract_can_carry(continuous, branches, is_old):
    if is_old:
        message = unity.Behavior(old_is_continuous=not branches, old_sizes=branches or [continuous])
        continuous *= not branches
    else:
        spec = {"continuous": continuous, "branch_count": len(branches), "branches": branches}
        message = unity.Behavior(actions=spec)
    sensors = find_sensors(unity.Record(observations=[vector([0])]), 3)
    try:
        spaces = spaces_of("Mover", sensors, read_action_spec(message))
    except SidelineError as error:
        assert re.match("Behavior 'Mover' has .*actions", str(error))
        assert not (continuous or branches) or not all(
            0 < size <= 2**16 for size in [continuous or 1, *branches]
        )
    else:
        spaces = Spaces.from_proto(spaces.to_proto())
        assert (spaces.continuous, list(spaces.branches)) == (continuous, branches)


@seeded
@given(st.text(), INT32)
def test_any_name_comes_apart_from_its_team(name, team):
    assert split_name(f"{name}?team={team}") == (name, team)


@pytest.fixture(scope="module")
def behavior(shared_server):
    with Client(shared_server.address, "remote") as client:
        sensors = find_sensors(unity.Record(observations=[vector([0])]), 3)
        return Behavior(client, "Generated", sensors, ActionSpec(0, (2, 3)))


RECORDS = st.fixed_dictionaries(
    {
        "agent": st.sampled_from([0, 1, -1, 2**31 - 1]),
        "done": st.booleans(),
        "interrupted": st.booleans(),
        "reward": REALS,
        "group": st.integers(0, 1),
        "group_reward": st.sampled_from([0, -1.5]),
        "forbidden": st.sampled_from([0, 2, 5, 5]).flatmap(lambda count: exactly(count, st.booleans())),
        "observations": REALS.map(lambda seen: [{"shape": [1], "floats": {"data": [seen]}}]),
    }
)
STEPS = st.lists(RECORDS, min_size=1, max_size=5, unique_by=lambda record: (record["agent"], record["done"]))


def ledger(steps):
    """The rows of each step, worked out a record at a time."""
    playing = set()
    for step in steps:
        rows = []
        for record in sorted(step, key=lambda record: not record["done"]):
            agent, allowed = record["agent"], [True] * 5
            if record["done"] and agent not in playing:
                continue
            if record["done"]:
                status = Status.TRUNCATED if record["interrupted"] else Status.TERMINATED
                playing.remove(agent)
            else:
                status = Status.RUNNING if agent in playing else Status.FIRST
                playing.add(agent)
                if len(record["forbidden"]) == 5:
                    allowed = [not flag for flag in record["forbidden"]]
                    allowed = [flag or not any(part) for part in (allowed[:2], allowed[2:]) for flag in part]
            seen = record["observations"][0]["floats"]["data"]
            rows.append(
                (agent, status, record["reward"], seen, allowed, record["group"], record["group_reward"])
            )
        yield rows


@seeded
@given(st.lists(STEPS, min_size=2, max_size=4))
def test_any_records_become_the_rows_of_a_plain_ledger(behavior, steps):
    behavior.forget_episodes()
    for step, expected in zip(steps, ledger(steps), strict=True):
        sent = [as_ours(unity.Record, "Record", record) for record in step]
        tick = behavior.tick(read_records(behavior, sent, ImageOrder.HWC))
        size = len(tick.agents)
        masks = np.ones((size, 5), bool) if tick.masks is None else tick.masks
        groups = np.zeros((2, size)) if tick.groups is None else (tick.groups, tick.group_rewards)
        columns = (tick.agents, tick.status, tick.rewards, tick.observations, masks, *groups)
        assert list(zip(*(np.asarray(column).tolist() for column in columns), strict=True)) == expected


@seeded
@given(SIDE, st.integers(0, 3), st.integers(0, 3), RANDOMS)
def test_unitys_own_declaration_reads_the_actions_that_are_written(agents, continuous, branches, random):
    actions = Actions(
        random.normal(size=(agents, continuous)).astype(np.float32),
        random.integers(300, size=(agents, branches), dtype=np.int32),
    )
    write_actions(actions, message := unity.TrainerStep.Actions())
    read = [THEIRS["Action"].FromString(each.SerializeToString()) for each in message.actions]
    assert [list(each.continuous) for each in read] == actions.continuous.tolist()
    assert [list(each.discrete) for each in read] == actions.discrete.tolist()
    assert [list(each.old_values) for each in read] == actions[not continuous].tolist()


@seeded
@given(st.lists(st.tuples(st.binary(min_size=16, max_size=16), st.binary()), min_size=1), st.data())
def test_any_frames_come_back_and_a_cut_inside_one_is_refused(frames, data):
    parts = [id_ + struct.pack("<i", len(payload)) + payload for id_, payload in frames]
    whole, expected = b"".join(parts), [(uuid.UUID(bytes_le=id_), payload) for id_, payload in frames]
    assert (list(unpack(whole)), pack(expected)) == (expected, whole)
    with pytest.raises(SidelineError, match="cut off"):
        list(unpack(whole[: -data.draw(st.integers(1, len(parts[-1]) - 1))]))


@pytest.fixture(scope="module")
def client(shared_server):
    with WatchedGames(shared_server.address, "remote").connect("stats") as client:
        yield client


@seeded
@given(st.text("abc/ ", max_size=4), st.floats(width=32), st.integers(0, 4), st.data())
def test_a_stat_is_reported_if_finite_and_a_damaged_one_is_at_worst_cut_off(client, name, value, how, data):
    payload = struct.pack("<i", len(name)) + name.encode() + struct.pack("<fi", value, how)
    client.stats.clear()
    SideChannels(client).receive([(STATS, payload)])
    summary = ["mean", "latest", "sum", "mean", "mean"][how]
    assert client.stats == [(name, value, summary)] * bool(np.isfinite(value))

    damaged = data.draw(garbled(payload))
    if len(damaged) >= 12 + int.from_bytes(damaged[:4], "little"):
        SideChannels(client).receive([(STATS, damaged)])
    else:
        with pytest.raises(SidelineError, match="stat that is cut off"):
            SideChannels(client).receive([(STATS, damaged)])
