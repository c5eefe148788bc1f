import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from sideline.algorithms.optimizer import Adam
from sideline.algorithms.ppo import clipped_surrogate
from sideline.config.algorithms import PpoSettings
from sideline_client import Status
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER, QUICK

AGENTS = np.arange(32)


def step(rehearsal, status, rewards, observations, **options):
    return rehearsal.step(AGENTS, np.full(32, status), np.broadcast_to(rewards, 32), observations, **options)


def test_the_objective_stops_paying_once_a_ratio_has_moved_past_the_clip():
    logp, advantages = torch.tensor([1.5, 1.5, 0.5, 0.5]).log(), torch.tensor([2.0, -2, 2, -2])
    assert clipped_surrogate(logp, torch.zeros(4), advantages, 0.2).tolist() == pytest.approx(
        [2.4, -3, 1, -1.6]
    )


@pytest.mark.parametrize(("ending", "value"), [(Status.TRUNCATED, 5), (Status.TERMINATED, 1)])
def test_a_time_limit_bootstraps_from_the_final_observation(ending, value):
    # An endless task that pays 1 a step is worth 1 / (1 - gamma), however early it is cut off.
    rehearsal, random = Rehearsal(NUMBER, Discrete(2), gamma=0.8, **QUICK), np.random.default_rng(0)
    for _ in range(80):
        step(rehearsal, Status.FIRST, 0, random.normal(size=(32, 1)))
        step(rehearsal, ending, 1, random.normal(size=(32, 1)))
        metrics = rehearsal.learn()
    assert metrics["value_mean"] == pytest.approx(value, abs=0.25)


@pytest.mark.parametrize(
    ("space", "score"),
    [
        (
            MultiDiscrete([3, 4], start=[-1, 5]),
            lambda a, up: (a == np.where(up[:, None], [1, 5], [-1, 7])).mean(1),
        ),
        (MultiBinary(2), lambda a, up: (a == up[:, None]).mean(1)),
        (Box(300, 500, (1,)), lambda a, up: 1 - abs(a[:, 0] - np.where(up, 450, 350)) / 200),
        (
            Dict([("jump", Discrete(2)), ("aim", Box(-1, 1, (1,)))]),
            lambda a, up: ((a["jump"] == up) + ((a["aim"][:, 0] < 0) == up) * 1.0) / 2,
        ),
    ],
)
def test_every_kind_of_action_is_learned_whatever_the_scale_of_observations_and_rewards(space, score):
    rehearsal, random = Rehearsal(NUMBER, space, **QUICK), np.random.default_rng(0)
    for _ in range(80):
        up = random.random(32) < 0.5
        observations = 1000 + up[:, None] * 0.5
        scores = score(step(rehearsal, Status.FIRST, 0, observations), up)
        step(rehearsal, Status.TERMINATED, scores * 1e5, observations)
        rehearsal.learn()
    greedy = step(rehearsal, Status.FIRST, 0, observations, training=False)
    assert score(greedy, up).mean() > 0.85


def test_fresh_steps_have_a_ratio_of_one_and_stale_ones_do_not():
    rehearsal, random = Rehearsal(NUMBER, Discrete(2), **QUICK), np.random.default_rng(0)
    errors = []
    for stale in (False, False, True):
        actor = rehearsal.actor
        if stale:
            rehearsal.perturb()
            rehearsal.actor = actor
        for _ in range(4):
            observations = random.normal(size=(32, 1))
            step(rehearsal, Status.TERMINATED, step(rehearsal, Status.FIRST, 0, observations), observations)
        errors.append(rehearsal.learn()["ratio_error"])
    assert max(errors[:2]) < 1e-5 < 0.01 < errors[2]


def test_a_schedule_runs_over_the_steps_that_the_run_is_to_take():
    settings = Rehearsal(
        NUMBER, Discrete(2), learning_rate={"start": 1, "end": 0.2}, stop_timesteps=100
    ).settings
    assert [settings.scheduled(settings.learning_rate, at) for at in (0, 50, 2**40)] == pytest.approx(
        [1, 0.6, 0.2]
    )


def test_our_adam_takes_the_steps_that_torchs_does_and_skips_a_gradient_that_is_not_finite():
    ours, theirs = (torch.nn.Parameter(torch.tensor([1.0, -2.0, 3.0])) for _ in range(2))
    adam, reference = Adam([ours], max_grad_norm=2.0), torch.optim.Adam([theirs], lr=0.1, eps=1e-5)
    for _ in range(20):
        adam.descend(adam.gradient((ours * math.nan).sum()), 0.1)
        adam.descend(adam.gradient(ours.square().sum()), 0.1)
        reference.zero_grad()
        theirs.square().sum().backward()
        torch.nn.utils.clip_grad_norm_([theirs], 2.0)
        reference.step()
    assert adam.skipped == 20
    torch.testing.assert_close(ours, theirs)


def test_an_update_whose_gradients_are_not_finite_changes_no_weight():
    rehearsal = Rehearsal(NUMBER, Discrete(2), **QUICK)
    rehearsal.algorithm.critic.output.weight.register_hook(lambda gradient: gradient * math.nan)
    before = [parameter.clone() for parameter in rehearsal.algorithm.parameters()]
    for _ in range(4):
        step(rehearsal, Status.TERMINATED, step(rehearsal, Status.FIRST, 0, AGENTS[:, None]), AGENTS[:, None])
    assert rehearsal.learn()
    assert rehearsal.algorithm.optimizer.skipped == 8
    assert all(map(torch.equal, before, rehearsal.algorithm.parameters()))


def test_attention_has_gentler_defaults_that_a_setting_still_overrides():
    attention, chosen = (PpoSettings(memory="attention", **more) for more in ({}, {"epochs": 7}))
    assert (attention.epochs, chosen.epochs, PpoSettings(memory="lstm").epochs) == (4, 7, 10)
