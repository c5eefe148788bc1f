"""The codec, and the checks on what a game hands over."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text
from hypothesis import given, settings
from hypothesis import strategies as st

from sideline_client import SidelineError, Space, Status, Tick
from sideline_client.acting.memories import Memories
from sideline_client.acting.squad import to_rows
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.checks import check_packed, check_rows, check_spaces
from sideline_client.protocol.columns import as_bytes, as_column
from sideline_client.protocol.gymnasium_spaces import as_space
from sideline_client.protocol.rows import Codec, PackedRows, Rows
from sideline_client.protocol.spaces import Spaces

SPACES = Spaces(
    as_space(
        Dict([("speed", Box(-1, 1, (2,))), ("item", Discrete(3)), ("view", Box(0, 255, (2, 2), np.uint8))])
    ),
    as_space(MultiDiscrete([2, 3])),
)
CODEC = Codec(SPACES, state_size=2)


def tick(**changes):
    observations = {"speed": np.zeros((2, 2)), "item": [0, 2], "view": np.zeros((2, 2, 2), np.uint8)}
    observations |= {name: changes.pop(name) for name in observations if name in changes}
    return Tick(
        **{"agents": [4, 5], "status": [1, 1], "rewards": [0, 0], "observations": observations} | changes
    )


def random_rows(size, random):
    """Some of their columns are left out."""
    blank = CODEC.blank(size)

    def column(shape, dtype):
        return random.integers(0, 256, shape).astype(dtype)

    chosen = [name for name in blank._fields[:-2] if name in ("agent", "tick") or random.random() < 0.7]
    rows = blank._replace(
        **{name: column(getattr(blank, name).shape, getattr(blank, name).dtype) for name in chosen},
        observations=tuple(
            column((size, *leaf.shape), leaf.column_dtype) for leaf in SPACES.observation.leaves
        ),
    )
    return rows._replace(state=column((size, 2), np.float32) * (rows.has_state != 0)[:, None])


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(0, 20), st.integers(0, 2**32))
def test_any_rows_come_back_from_a_block_unchanged(size, seed):
    CODEC.pack(rows := random_rows(size, np.random.default_rng(seed))).fill(block := pb.Block())
    np.testing.assert_equal(CODEC.decode(pb.Block.FromString(block.SerializeToString())), rows)


@pytest.mark.parametrize("seed", range(20))
def test_packed_rows_join_as_unpacked_ones_do_whichever_columns_each_leaves_out(seed):
    random = np.random.default_rng(seed)
    parts = [random_rows(size, random) for size in random.integers(0, 4, 3)]
    np.testing.assert_equal(PackedRows.concat(list(map(CODEC.pack, parts))).unpack(), Rows.concat(parts))


def refusal(check, *arguments):
    try:
        check(*arguments)
    except SidelineError as error:
        return str(error)
    return None


@pytest.mark.parametrize("width", [2, 2000])
@pytest.mark.parametrize("name", [*Rows._fields[1:-2], "observations"])
def test_the_look_at_a_ticks_bytes_lets_nothing_pass_that_the_checks_refuse(name, width):
    codec = Codec(Spaces(Space("box", (width,)), as_space(Discrete(2))))
    rows = codec.blank(2)._replace(agent=np.arange(2), observations=(np.zeros((2, width), np.float32),))
    column = (rows.observations[0] if name == "observations" else getattr(rows, name)).copy()
    reals = [np.nan, np.inf, *(2.0**power for power in range(36, 128)), 1.001e12, 0.999e12]
    for value in {"f": reals + [-real for real in reals], "u": range(256), "i": [-1, 1, -256]}[
        column.dtype.kind
    ]:
        column.flat[-1] = value
        given = rows._replace(**{name: (column,) if name == "observations" else column})
        assert refusal(check_packed, codec.pack(given)) == refusal(check_rows, given, codec.spaces)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float32"])
@pytest.mark.parametrize(
    "value",
    [
        [1, 2],
        (1.0, 255),
        [0.1, -1],
        [2**40, 2**70],
        [True, "1"],
        [1, 2, 3],
        [np.ones(2, np.float32)] * 2,
        (np.arange(4, dtype=np.float32)[::2], np.full(2, 0.1)),
        np.arange(4, dtype=np.float32).reshape(2, 2).T,
    ],
)
def test_a_value_becomes_the_same_bytes_or_the_same_refusal_by_the_quick_way(value, dtype):
    for shape in (2,), (2, 2):
        arguments = value, np.dtype(dtype), shape, "it"
        assert (refused := refusal(as_bytes, *arguments)) == refusal(as_column, *arguments)
        assert refused or as_bytes(*arguments) == as_column(*arguments).tobytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"speed": [[0, 0], [0, np.nan]]}, r"Agent 5 has nan in observation 0 \('speed'\) at \[1\]"),
        ({"speed": np.zeros((2, 3))}, r"observation 0 \('speed'\) with shape \[3\], but expected \[2\]"),
        ({"speed": [[0, 0], [0]]}, r"Cannot read observation 0"),
        ({"item": [0, 3]}, r"Agent 5 has 3 in observation 1 \('item'\).* from 0 to 2"),
        (
            {"view": np.full((2, 2, 2), 0.5)},
            r"observation 2 \('view'\) with the value 0.5, but expected uint8",
        ),
        ({"observations": {"speed": 0}}, r"keys \['speed', 'item', 'view'\], but got the keys \['speed'\]"),
        ({"rewards": [np.inf, 0]}, "Agent 4 has inf in reward"),
        ({"status": [1, 9]}, "Agent 5 has 9 in status"),
        ({"agents": [4, 4]}, "Agent 4 decides twice"),
        ({"agents": ["a", "b"]}, "Cannot read agents"),
        (
            {"masks": [[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]]},
            "Agent 5 has a mask that forbids every choice of branch 1",
        ),
        ({"actions": [[0, 0], [0, 3]]}, "Agent 5 has 3.0 in action.* from 0 to 2"),
    ],
)
def test_a_bad_value_is_refused_with_its_agent_and_field(changes, message):
    with pytest.raises(SidelineError, match=message):
        to_rows(tick(**changes), CODEC, 1)


def test_rows_do_not_change_when_the_game_reuses_its_arrays():
    speed = np.zeros((2, 2), np.float32)
    rows = to_rows(tick(speed=speed), CODEC, 1)
    speed += 1
    assert not rows.observation(0).any()


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Text(5), "not supported"),
        (Box(0, 256, (2,), np.int64), "more than 256 values"),
        (Box(-np.inf, np.inf, (2,), np.int64), "more than 256 values"),
        (Space("box", (-2,)), r"shape \[-2\]"),
        (Dict(), "an empty dict"),
        (Space("box", (0,)), r"shape \[0\]"),
        (Space("box", (2,), low=(1,), high=(0,)), "low must not pass high"),
        (Space("discrete", sizes=(0,)), "at least 1"),
    ],
)
def test_an_action_space_that_cannot_work_is_refused(space, message):
    with pytest.raises(SidelineError, match=message):
        check_spaces(Spaces(SPACES.observation, as_space(space, for_actions=True)))


def test_a_memory_is_kept_between_steps_cleared_at_a_start_and_freed_when_its_agent_goes():
    memories, codec = Memories(orphan_ticks=2), Codec(Spaces(as_space(Discrete(1)), as_space(Discrete(2))))
    clock = iter(range(100))

    def recall(*pairs):
        agents, status = zip(*pairs, strict=True)
        rows = to_rows(Tick(agents, status, [0] * len(pairs), [0] * len(pairs)), codec, next(clock))
        state, _ = memories.recall(rows, 1)
        memories.store(rows, state + rows.column("agent")[:, None], np.zeros((len(pairs), 1)))
        return state[:, 0].tolist()

    assert recall((10, Status.FIRST), (3, Status.FIRST), (7, Status.FIRST)) == [0, 0, 0]
    assert recall((3, Status.RUNNING), (10, Status.RUNNING)) == [3, 10]
    assert recall((10, Status.TERMINATED), (10, Status.FIRST), (3, Status.TRUNCATED))[1] == 0
    assert len(memories) == 2
    assert recall((10, Status.RUNNING), (3, Status.RUNNING)) == [10, 0]
    assert recall((7, Status.RUNNING)) == [0]  # silent for too long, so it was forgotten
