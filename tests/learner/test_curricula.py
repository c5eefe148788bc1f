import pytest

from sideline.config.loading import load_config
from sideline.learner.curricula import Curricula
from sideline.policies.league import League
from sideline_client import SidelineError
from sideline_client.protocol.rows import FIRST, SNAPSHOT, TERMINATED
from tests.policies.standins import Dummy


def config_with(*criteria, **keys):
    lessons = [{"value": number, "until": until} for number, until in enumerate(criteria)]
    return load_config({"parameters": {"gap": {"lessons": [*lessons, 9]}}} | keys)


def judge_of(config, *policies):
    curricula = Curricula(config)
    return lambda policy=policies[0]: curricula.judge(policy, policies)["lesson/gap"]


def test_a_lesson_ends_when_enough_of_its_latest_episodes_are_above_its_reward():
    policy = Dummy("P")
    lesson = judge_of(config_with({"reward": 0.5, "episodes": 4}), policy)
    lesson()
    policy.play(3, 0.5)
    assert lesson() == 0
    policy.play(50, 0.5)
    assert lesson() == 0
    policy.play(1, 0.6)
    assert (lesson(), lesson(), policy.publication.lessons) == (1, 1, {"gap": 1})


def test_episodes_of_an_easier_lesson_cannot_pass_the_next():
    policy, until = Dummy("P"), {"reward": 0.5, "episodes": 2}
    lesson = judge_of(config_with(until, until), policy)
    lesson()
    policy.play(9, 1)
    assert lesson() == 1
    policy.play(9, 1)  # the batch that games played during the update
    policy.send(9, FIRST)
    assert lesson() == 1
    policy.send(9, TERMINATED, 1)
    assert lesson() == 1
    policy.play(2, 1)
    assert lesson() == 2


def test_each_lesson_is_measured_on_its_own_policy_by_progress_or_by_rating():
    runner, rated = Dummy("Runner", stop_timesteps=100), Dummy("Rated", self_play={})
    rated.side = League(0).join(rated, rated.settings.self_play, None)
    rated.side.teams = frozenset([0, 1])
    rated.side.matchup()
    criteria = {"progress": 0.3, "policy": "Runner"}, {"elo": 1202, "policy": "Rated"}
    policies = {"Runner": {"stop_timesteps": 100}, "Rated": {"self_play": {}}}
    config = config_with(*(each | {"episodes": 0} for each in criteria), policies=policies)
    lesson = judge_of(config, runner, rated)
    runner.play(30)
    assert (lesson(runner), lesson(rated)) == (0, 0)
    runner.play(1)
    assert (lesson(rated), lesson(runner), lesson(rated)) == (0, 1, 1)
    rated.play(5, -1, chooser=SNAPSHOT, version=1)
    assert (lesson(runner), lesson(rated), lesson(runner)) == (1, 2, 2)


@pytest.mark.parametrize(("run_dir", "lesson"), [("here", 0), ("elsewhere", 1)])
def test_a_named_checkpoint_brings_its_lesson_only_if_it_is_the_runs_own(run_dir, lesson):
    own, borrowed = Dummy("Own"), Dummy("Borrowed")
    borrowed.publication.lessons["gap"] = 1
    policies = {"Own": {}, "Borrowed": {"frozen": True, "checkpoint": "elsewhere/checkpoints/Borrowed"}}
    config = config_with({"reward": 1}, policies=policies, run_dir=run_dir)
    assert judge_of(config, own, borrowed)() == lesson


@pytest.mark.parametrize(
    ("until", "keys", "message"),
    [
        ({"progress": 0.5}, {}, "has a stop_timesteps"),
        ({"elo": 1300}, {}, "has self_play"),
        (
            {"reward": 1, "policy": "A"},
            {"policies": {"A": {"frozen": True}, "B": {}}},
            "a policy that trains",
        ),
        ({"reward": 1, "policy": "Z"}, {"policies": {"A": {}}}, "measured on 'Z', but the config names 'A'"),
        ({"reward": 1}, {"own_learners": ["A"]}, "own_learners sets apart"),
        ({"reward": 1, "elo": 1}, {}, "exactly one of: reward, progress, elo"),
        ({"rewards": 1}, {}, "Did you mean 'reward'"),
        (None, {}, "every lesson needs an `until`"),
    ],
)
def test_a_lesson_that_could_never_end_is_refused(until, keys, message):
    with pytest.raises(SidelineError, match=message):
        config_with(until, **keys)
