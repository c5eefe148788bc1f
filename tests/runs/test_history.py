"""The older checkpoints that a run keeps, for `export --levels`."""

import dataclasses

import pytest

from sideline.config.policy import PolicySettings
from sideline.runs.checkpoints import HISTORY, prune, spread, write_checkpoint
from sideline_client.acting.checkpoints import STATE, checkpoint_paths, find_checkpoint
from tests.processes import ROOT

TEMPLATE = find_checkpoint(ROOT / "tests/fixtures/format-1/run")


def at(iteration, score, folder=ROOT):
    path = folder / f"{iteration}-0"
    return dataclasses.replace(TEMPLATE, path=path, iteration=iteration, episode_return_mean=score)


@pytest.mark.parametrize(
    ("room", "older"), [(0, 0), (99_000, 0), (150_000, 1), (450_000, 4), (10**9, HISTORY)]
)
def test_the_history_keeps_within_its_size_and_begins_with_the_first(room, older, tmp_path):
    for iteration in range(1, 26):
        write_checkpoint(at(iteration, iteration, tmp_path), {STATE: bytes(100_000)})
        prune(tmp_path, 3, room)
    kept = [path.name for path in checkpoint_paths(tmp_path)]
    assert kept[:3] == ["25-0", "24-0", "23-0"] and len(kept) == 3 + older
    assert kept[-1] == ("1-0" if older else "23-0")


def test_the_history_is_densest_where_the_policy_learned():
    curve = [at(iteration, min(max(iteration - 300, 0), 100)) for iteration in range(10, 1000, 10)]
    assert sum(0 < checkpoint.episode_return_mean < 100 for checkpoint in spread(curve, 10)) >= 3


@pytest.mark.parametrize(
    ("settings", "has_history", "milestones"),
    [
        ({}, True, [1, 2, 3, 4, 6, 8, 12, 16, 24]),
        ({"keep_checkpoints": 3}, False, []),
        ({"checkpoint_freq": 5}, True, []),
        (
            {"keep_checkpoints": 3, "checkpoint_freq": 5, "history_bytes": 9},
            True,
            [1, 2, 3, 4, 6, 8, 12, 16, 24],
        ),
    ],
)
def test_a_config_that_says_what_to_save_or_keep_gets_no_more(settings, has_history, milestones):
    policy = PolicySettings(**settings)
    assert bool(policy.history_bytes) == has_history
    assert list(filter(policy.is_milestone, range(30))) == milestones
