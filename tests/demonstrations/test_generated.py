"""Any .demo file gives the steps that a plain model says. A damaged one is read, or refused by name."""

import itertools
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sideline.demonstrations.reading import read_demonstrations
from sideline_client import SidelineError, Status
from sideline_client.games.unity import communicator_pb2 as unity
from tests.games.unity.generated import REALS, SIZES, THEIRS, exactly, garbled, seeded


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("generated") / "a.demo"


def framed(message):
    data = message.SerializeToString()
    # Protobuf writes the length of a field as the file does that of a message.
    return unity.Action(old_values=data).SerializeToString()[1:] or b"\0"


def demo(pairs, continuous, branches):
    spec = {"continuous": continuous, "branch_count": len(branches), "branches": branches}
    messages = [unity.Behavior(name="Cube?team=1", actions=spec), *(THEIRS["Pair"](**pair) for pair in pairs)]
    return framed(unity.DemoHeader(records=len(pairs))).ljust(33, b"\0") + b"".join(map(framed, messages))


def pair(seen, continuous, discrete, is_old=False, shape=(40,), **fields):
    """Its 40 numbers make its length take two bytes."""
    action = (
        {"old_values": continuous + discrete} if is_old else {"continuous": continuous, "discrete": discrete}
    )
    observation = {"shape": shape, "floats": {"data": [seen] * 40}}
    return {"record": {"observations": [observation], **fields}, "action": action}


@seeded
@given(st.sampled_from([(2, []), (0, [3]), (1, [3, 3])]), st.booleans(), st.data())
def test_each_step_has_its_own_observation_and_the_next_records_action_and_outcome(path, spec, is_old, data):
    record = st.tuples(
        REALS,
        exactly(spec[0], st.floats(-1, 1, width=32)),
        exactly(len(spec[1]), st.integers(0, 2)),
        REALS,
        st.sampled_from([Status.RUNNING, Status.RUNNING, Status.TERMINATED, Status.TRUNCATED]),
    )
    records = data.draw(st.lists(record, min_size=2, max_size=8))
    pairs = [
        pair(*given, is_old, reward=reward, done=bool(status), interrupted=status == Status.TRUNCATED)
        for *given, reward, status in records
    ]
    path.write_bytes(demo(pairs, *spec))
    expected = [
        (seen, continuous + discrete, reward, status)
        for (seen, *_, before), (_, continuous, discrete, reward, status) in itertools.pairwise(records)
        if before == Status.RUNNING
    ]
    if not expected:
        with pytest.raises(SidelineError, match="no step whose outcome is known"):
            read_demonstrations(path)
        return
    segments = read_demonstrations(path).shown.segments()
    rows, (at,) = segments.rows, segments.learn.nonzero()
    columns = rows.observations[0][at, 0], rows.action[at], rows.reward[at + 1], rows.status[at + 1]
    assert list(zip(*(column.tolist() for column in columns), strict=True)) == expected


def three_records(continuous=1, branches=(3,), **changes):
    pairs = [pair(seen, [0.5], [1], forbidden=[True, False, False], **changes) for seen in range(3)]
    return demo(pairs, continuous, branches)


DAMAGED = st.one_of(
    garbled(three_records()),
    garbled(three_records()[:80]).map(lambda start: start + three_records()[80:]),  # where the structure is
    st.builds(three_records, SIZES, st.lists(SIZES, max_size=2)),
    st.builds(three_records, shape=st.lists(SIZES, max_size=4)),
)
CAUSES = (
    "It is (cut off|damaged)|no (records|step|actions|sensors)|missing|mask|describes no"
    "|but (expected|declares|every dimension|a shape)"
)


@settings(seeded, max_examples=200)
@given(DAMAGED)
@example(three_records(continuous=2**31 - 1))
@example(three_records(continuous=-3))
@example(three_records(shape=[-1, -40]))
def test_a_damaged_file_is_read_with_its_own_spaces_or_refused_with_the_cause(path, data):
    path.write_bytes(data)
    try:
        _, spaces, (rows, _, _) = read_demonstrations(path)
    except SidelineError as error:
        assert re.search(rf"(?s)a\.demo.*({CAUSES})", str(error))
    else:
        assert rows.action.shape == (rows.size, spaces.action.width)
        assert [each.shape[1:] for each in rows.observations] == [
            leaf.shape for leaf in spaces.observation.leaves
        ]
