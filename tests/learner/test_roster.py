"""What a learner finds in a run folder as it starts, and what it leaves there."""

import shutil

import pytest

from sideline.config.loading import load_config
from sideline.learner.roster import Roster
from sideline_client import SidelineError
from sideline_client.checkpoints import checkpoint_sources, find_checkpoint
from sideline_client.protocol import sideline_pb2 as pb
from tests.learner.standins import SPACES
from tests.shipping.crafted import FIXTURE


@pytest.fixture
def resume(tmp_path):
    def resume(own_policy="", **keys):
        roster = Roster(load_config({"run_dir": tmp_path, "seed": 0} | keys), own_policy)
        roster.resume()
        return roster

    return resume


def enroll(roster, name):
    return roster.enroll(name, pb.Declare(spaces=SPACES.to_proto()))


def test_a_rating_that_moves_while_its_policy_rests_is_saved(resume):
    goalie = enroll(resume(defaults={"self_play": {}}), "Goalie")
    first = goalie.save()
    goalie.side.pool.newest.elo, goalie.side.pool.snapshots[0].elo = 1190, 1170
    assert goalie.save() == first
    pool = resume(defaults={"self_play": {}}).policies["Goalie"].side.pool
    assert (pool.newest.elo, [snapshot.elo for snapshot in pool.snapshots]) == (1190, [1170])


def test_a_backup_beside_a_policys_folder_is_not_taken_for_it(resume, tmp_path):
    policy = enroll(resume(), "P")
    first = policy.save()
    policy.iteration = 7
    newer = policy.save()
    backup = shutil.copytree(first.parent, tmp_path / "checkpoints" / "P-backup")
    (backup / "000009-0").mkdir()  # as if it were still being copied
    shutil.rmtree(newer)
    assert resume().policies["P"].iteration == find_checkpoint(tmp_path).iteration == 0
    assert checkpoint_sources(tmp_path) == [first.parent]
    assert find_checkpoint(backup / newer.name).iteration == 7


def test_only_its_own_learner_starts_a_policy_that_needs_no_game(resume):
    clone = {"algo": "bc", "cloning": {"demonstrations": FIXTURE.with_suffix(".sldemo")}}
    keys = {"policies": {"Clone": clone, "Other": {}}, "own_learners": ["Clone"]}
    assert [list(resume(learner, **keys).policies) for learner in ("", "Clone")] == [[], ["Clone"]]


def test_a_wrong_init_path_shows_at_the_start_even_beside_a_policy_that_has_loaded(resume):
    policies = {"Guest": {"frozen": True, "checkpoint": FIXTURE / "run"}, "Heir": {"init_path": "gone"}}
    with pytest.raises(SidelineError, match="gone is neither"):
        resume(policies=policies)
