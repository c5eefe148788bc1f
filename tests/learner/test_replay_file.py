"""A replay outlives its process, and can start from a recording."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sideline.algorithms.replay.drawing import Replay
from sideline.config.loading import load_config
from sideline.demonstrations.format import Demonstration, write_demonstration
from sideline.experience.outside import Shown
from sideline.learner.registry import Registry
from sideline.learner.replay_file import NAME, ReplayFile
from sideline_client import Space
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.rows import FIRST, OUTSIDE, RUNNING, Codec
from tests.algorithms.replay.test_drawing import LSTM, SMALL, play_numbered
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

IMAGE = Space("box", (1, 4, 4), layout="image_chw")


def filled(space=NUMBER, ticks=100, rows=100, **settings):
    rehearsal = Rehearsal(space, Discrete(2), "dqn", **SMALL | {"replay": {"rows": rows}} | settings)
    list(play_numbered(rehearsal, ticks, lambda numbers: np.full(space.shape, numbers[-1])))
    return rehearsal.algorithm.replay


def steps_in(replay: Replay):
    """Each step's observation, with its return and its outcome's observation."""
    starts = np.flatnonzero(replay.ring.priorities)
    drawn = replay.minibatch(starts, np.ones(len(starts)))
    seen = drawn.batch.observations[0].flatten(1)[:, 0]
    return set(
        zip(*(x.tolist() for x in (seen[drawn.steps], drawn.rewards, seen[drawn.outcomes])), strict=True)
    )


@pytest.mark.parametrize("kind", [{}, {"memory": LSTM}, {"space": IMAGE}])
@pytest.mark.parametrize("rows", [40, 100, 1000])
def test_a_replay_comes_back_with_its_newest_steps_whatever_its_new_size(tmp_path, kind, rows):
    before, after = filled(**kind), filled(ticks=0, rows=rows, **kind)
    ReplayFile(before, "P").save(tmp_path, in_passing=False)
    ReplayFile(after, "P").restore(tmp_path)
    kept, had = steps_in(after), steps_in(before)
    assert len(after.ring) == min(rows, 100) and max(kept) == max(had)
    assert kept == had if rows >= 100 else kept < had


def test_new_episodes_are_not_joined_to_those_that_came_back(tmp_path):
    ReplayFile(before := filled(ticks=30, rows=1000), "P").save(tmp_path, in_passing=False)
    rehearsal = Rehearsal(NUMBER, Discrete(2), "dqn", **SMALL)
    ReplayFile(rehearsal.algorithm.replay, "P").restore(tmp_path)
    list(play_numbered(rehearsal, 60, lambda numbers: [numbers[-1] + 1000]))
    steps = steps_in(rehearsal.algorithm.replay)
    assert {step for step in steps if step[0] < 1000} == steps_in(before) != steps


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-99], lambda data: b"", lambda data: data[:300] + data[350:]]
)
def test_a_damaged_replay_costs_a_warning(tmp_path, caplog, damage):
    ReplayFile(filled(), "P").save(tmp_path, in_passing=False)
    (tmp_path / NAME).write_bytes(damage((tmp_path / NAME).read_bytes()))
    ReplayFile(replay := filled(ticks=0), "P").restore(tmp_path)
    assert "is damaged, so policy 'P' fills a new one" in caplog.text
    assert not len(replay.ring)


@pytest.mark.parametrize("memory", [{}, LSTM])
def test_a_recording_goes_into_a_new_replay_and_stays_there_once_over_a_restart(tmp_path, memory):
    spaces, age = Rehearsal(NUMBER, Discrete(2)).spaces, np.arange(21)
    rows = Codec(spaces).blank(21)
    rows = rows._replace(
        status=np.uint8([FIRST, *[RUNNING] * 20]),
        reward=np.float32(age),
        chooser=np.full(21, OUTSIDE, np.uint8),
        observations=(np.float32(age)[:, None],),
    )
    write_demonstration(tmp_path / "bot.sldemo", Demonstration("P", spaces, Shown(rows, age * 0, age)))
    settings = {"algo": "sac", "memory": memory, "replay": {"demonstrations": tmp_path / "bot.sldemo"}}
    for _ in range(2):
        registry = Registry(load_config({"run_dir": tmp_path, "defaults": settings}), "")
        registry.resume(tmp_path)
        policy = registry.enroll("P", pb.Declare(spaces=spaces.to_proto()))
        assert len(policy.algorithm.replay.ring) == 21
        assert steps_in(policy.algorithm.replay) == {(n, n + 1, n + 1) for n in range(20)}
        policy.save(tmp_path)
