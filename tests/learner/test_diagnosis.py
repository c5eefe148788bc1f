import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, Tuple

from sideline.findings.progress import Progress
from sideline.learner.diagnosis import Diagnosis
from sideline_client import Status
from tests.rehearsal import Rehearsal

SEES = Tuple([Box(-9, 9, (2,)), Box(-9, 9, (3,))])
AGENTS, LENGTH = 16, 4


def rehearsed(algo, acts, **settings):
    """A policy that cannot see its second sensor, and a batch in which the first shows only a first cue."""
    rehearsal = Rehearsal(SEES, acts, algo, batch_size=AGENTS * LENGTH, **settings)
    rehearsal.perturb()
    with torch.no_grad():
        next(rehearsal.network.torso.parameters()).mul_(torch.tensor([20, 20, 0, 0, 0]))
    random, segments = np.random.default_rng(0), None
    while not segments:
        for status in [Status.FIRST, *[Status.RUNNING] * (LENGTH - 1), Status.TERMINATED]:
            seen = random.uniform(-2, 2, (AGENTS, 2)) * (status == Status.FIRST), random.random((AGENTS, 3))
            rehearsal.step(np.arange(AGENTS), np.full(AGENTS, status), np.ones(AGENTS), seen)
        segments = rehearsal.take()
    return Diagnosis("p", rehearsal.network, rehearsal.settings, Progress(100, True), None, list), segments


LINE = {"env_steps": 64, "episodes": 16, "episode_return_mean": 4, "episode_length_mean": 4}


@pytest.mark.parametrize(
    ("algo", "acts", "settings"),
    [
        ("ppo", Tuple([Box(-1, 1, (2,)), Discrete(3, start=5)]), {}),
        ("ppo", Discrete(3), {"memory": {"kind": "lstm", "prev_action": True, "prev_reward": True}}),
        ("impala", Discrete(3), {"memory": "attention"}),
        ("poca", Discrete(3), {}),
        ("dqn", Discrete(3), {"epsilon": 0.1}),
        ("sac", Box(-1, 1, (2,)), {}),
        ("frugal", Box(-1, 1, (2,)), {}),
    ],
)
def test_a_policy_relies_only_on_the_sensor_that_it_can_see(algo, acts, settings, caplog):
    diagnosis, segments = rehearsed(algo, acts, **settings)
    diagnosis.add(segments, None, LINE)
    diagnosis.examine()
    seen, unseen = diagnosis.report().sensors
    assert (seen.reliance, unseen.reliance) == (1, 0)
    assert -2 <= min(seen.low) < -1 < 0 <= min(unseen.low) < max(unseen.high) <= 1
    assert not caplog.records


def test_a_policy_that_only_clones_is_measured_on_what_it_was_taught():
    diagnosis, segments = rehearsed("ppo", Discrete(3))
    diagnosis.add(None, segments, LINE)
    diagnosis.examine()
    assert [(each.reliance, len(each.low)) for each in diagnosis.report().sensors] == [(1, 2), (0, 3)]
