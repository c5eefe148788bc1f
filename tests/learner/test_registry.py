"""What a learner finds in a run folder as it starts, and what it leaves there."""

import shutil

import pytest

from sideline.config.loading import load_config
from sideline.learner.registry import Registry
from sideline_client import SidelineError
from sideline_client.acting.checkpoints import checkpoint_sources, find_checkpoint
from sideline_client.protocol import sideline_pb2 as pb
from tests.crafted import FIXTURE
from tests.policies.standins import SPACES


@pytest.fixture
def resume(tmp_path):
    def resume(own_policy="", **keys):
        registry = Registry(load_config({"run_dir": tmp_path, "seed": 0} | keys), own_policy)
        registry.resume(tmp_path)
        return registry

    return resume


def enroll(registry, name):
    return registry.enroll(name, pb.Declare(spaces=SPACES.to_proto()))


def test_a_rating_that_moves_while_its_policy_rests_is_saved(resume, tmp_path):
    goalie = enroll(resume(defaults={"self_play": {}}), "Goalie")
    first = goalie.save(tmp_path)
    goalie.side.pool.newest.elo, goalie.side.pool.snapshots[0].elo = 1190, 1170
    assert goalie.save(tmp_path) == first
    pool = resume(defaults={"self_play": {}}).policies["Goalie"].side.pool
    assert (pool.newest.elo, [snapshot.elo for snapshot in pool.snapshots]) == (1190, [1170])


def test_a_backup_beside_a_policys_folder_is_not_taken_for_it(resume, tmp_path):
    policy = enroll(resume(), "P")
    first = policy.save(tmp_path)
    policy.iteration = 7
    newer = policy.save(tmp_path)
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


def test_an_engines_model_bears_its_behaviors_name_and_overwrites_only_our_own(resume, tmp_path):
    (model := tmp_path / "My Behavior.onnx").write_bytes(b"a week of training")
    policy = resume().enroll("My Behavior", pb.Declare(spaces=SPACES.to_proto(), engine="unity"))
    for policy.iteration in (1, 2):
        policy.save(tmp_path)
    assert b"discrete_actions" in model.read_bytes()
    assert [path.read_bytes() for path in tmp_path.glob("earlier/*/*")] == [b"a week of training"]
