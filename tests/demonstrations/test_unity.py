import numpy as np
import pytest

from sideline.demonstrations.reading import read_demonstrations
from sideline_client import SidelineError, Status
from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from tests.games.unity.outside import UNITY_FILES, needs_unity_files
from tests.games.unity.standin.sensors import float_image
from tests.games.unity.test_demos import RECORDINGS


def write_demo(path, pairs, header=None, branches=(4,)):
    """Each pair is an observation, the choice that is stored with it, and any other fields of its record."""

    def framed(message):
        return bytes([message.ByteSize()]) + message.SerializeToString()

    data = framed(unity.DemoHeader(**header or {"records": len(pairs)})).ljust(33, b"\0")
    data += framed(
        unity.Behavior(name="Cube?team=1", actions={"branch_count": len(branches), "branches": branches})
    )
    for seen, choice, fields in pairs:
        observation = unity.Observation(shape=[1], floats={"data": np.float32(seen).tobytes()})
        action = {} if choice is None else {"discrete": [choice]}
        data += framed(unity.DemoPair(record={"observations": [observation], **fields}, action=action))
    path.write_bytes(data + b"stray")
    return path


def steps_of(path):
    segments = read_demonstrations(path).shown.segments()
    rows, at = segments.rows, np.flatnonzero(segments.learn)
    return list(zip(rows.observations[0][at, 0], rows.action[at, 0], rows.status[at + 1], strict=True))


def test_an_action_belongs_to_the_record_before_the_one_that_holds_it(tmp_path):
    cut = {"done": True, "interrupted": True}
    pairs = [(10, 0, {}), (11, 1, {}), (12, 2, cut), (20, 0, {}), (21, 3, {"done": True}), (30, 0, {})]
    assert steps_of(write_demo(tmp_path / "a.demo", pairs)) == [
        (10, 1, Status.RUNNING),
        (11, 2, Status.TRUNCATED),
        (20, 3, Status.TERMINATED),
    ]


def test_in_a_converted_file_an_action_belongs_to_its_own_record(tmp_path):
    pairs = [(10, 1, {}), (20, 2, {"done": True}), (21, None, {})]
    assert steps_of(write_demo(tmp_path / "a.demo", pairs)) == [
        (10, 1, Status.TERMINATED),
        (20, 2, Status.RUNNING),
    ]


def test_a_file_that_is_cut_anywhere_is_refused_by_name(tmp_path):
    path = write_demo(tmp_path / "a.demo", [(1, 0, {}), (2, 1, {}), (3, 1, {})])
    whole = path.read_bytes().removesuffix(b"stray")
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(SidelineError, match=r"a\.demo\. It is cut off") as refusal:
            read_demonstrations(path)
    assert "after 2 of its 3 records" in str(refusal.value)


def test_a_file_that_unity_never_closed_is_read_up_to_its_last_whole_record(tmp_path):
    path = write_demo(tmp_path / "a.demo", [(1, 0, {}), (2, 1, {}), (3, 2, {}), (4, 3, {})], {"version": 1})
    path.write_bytes(path.read_bytes()[:-10])
    assert steps_of(path) == [(1, 1, Status.RUNNING), (2, 2, Status.RUNNING)]


def test_a_branch_that_is_wholly_forbidden_is_open(tmp_path):
    pairs = [(1, 0, {"forbidden": bytes([1, 1, 1, 1])}), (2, 1, {"forbidden": bytes([1, 0, 0, 0])})]
    rows = read_demonstrations(write_demo(tmp_path / "a.demo", pairs)).shown.rows
    assert rows.mask.tolist() == [[1, 1, 1, 1], [0, 1, 1, 1]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"header": {"version": 2, "records": 2}}, "version 2"), ({"branches": []}, "actuator components")],
)
def test_a_later_format_and_an_actuators_actions_are_refused_with_the_cause(tmp_path, options, cause):
    with pytest.raises(SidelineError, match=cause):
        read_demonstrations(write_demo(tmp_path / "a.demo", [(1, 0, {}), (2, 1, {})], **options))


@pytest.mark.parametrize(
    ("package", "order", "warned"),
    [("2.0.1", "auto", False), ("3.0.0", "auto", True), ("3.0.0", "hwc", False), ("4.0.1", "chw", False)],
)
def test_uncompressed_images_follow_image_order_and_a_guess_is_told(tmp_path, caplog, package, order, warned):
    picture = np.arange(12, dtype=np.float32).reshape(2, 3, 2)
    pairs = [(0, 1, {"observations": [float_image(picture, package)]})] * 2
    shown = read_demonstrations(write_demo(tmp_path / "a.demo", pairs), None, ImageOrder(order)).shown
    np.testing.assert_array_equal(shown.rows.observations[0][0], picture)
    assert ("does not say which ML-Agents wrote them" in caplog.text) == warned


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([], "has no records"),
        ([(1, 0, {})], "no step whose outcome is known"),
        ([(1, 0, {}), (2, 4, {})], "4.0 in action"),
        ([(np.nan, 0, {}), (2, 1, {})], "nan in observation 0"),
        ([(1, 0, {}), (2, None, {}), (3, 1, {})], "Record 1 has an action of 0 numbers"),
        ([(1, 0, {}), ([2, 2], 1, {})], "sent 2 numbers"),
    ],
)
def test_a_file_with_bad_contents_is_refused_with_the_cause(tmp_path, pairs, cause):
    with pytest.raises(SidelineError, match=rf"a\.demo.*{cause}"):
        read_demonstrations(write_demo(tmp_path / "a.demo", pairs))


@needs_unity_files
@pytest.mark.parametrize("name", RECORDINGS)
def test_each_of_unitys_recordings_is_read_whole(name):
    (records, endings, truncations), actions = RECORDINGS[name]
    _, spaces, shown = read_demonstrations(UNITY_FILES / "demos" / f"{name}.demo")
    status = shown.rows.status
    assert (spaces.continuous, list(spaces.branches)) == actions
    assert (sum(status > Status.FIRST), sum(status == Status.TRUNCATED)) == (endings, truncations)
    assert shown.rows.size == records + endings * (name == "ExpertBasic")


@needs_unity_files
def test_the_expert_in_gridworld_never_plays_what_its_mask_forbids():
    segments = read_demonstrations(UNITY_FILES / "demos/ExpertGridWorld.demo").shown.segments()
    rows = segments.rows.take(segments.learn)
    assert not rows.mask.all() and rows.mask[np.arange(rows.size), rows.action[:, 0].astype(int)].all()
