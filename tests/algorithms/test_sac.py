import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from sideline.algorithms.sac import soft_values, squashed_log_density
from sideline_client import Space, Status
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

AGENTS, ZEROS = np.arange(32), np.zeros((32, 1))
QUICK = {
    "algo": "sac",
    "network": {"hidden": [32, 32], "activation": "swish"},
    "batch_size": 64,
    "minibatch_size": 64,
    "replay_ratio": 8,
    "warmup": 0,
    "learning_rate": 0.01,
    "tau": 0.2,
}


def step(rehearsal, status, rewards, observations, **options):
    return rehearsal.step(AGENTS, np.full(32, status), np.broadcast_to(rewards, 32), observations, **options)


def test_squashing_divides_the_density_by_the_slope_of_tanh_even_where_that_underflows():
    # tanh(ln 2) is 0.6, where its slope is 0.64. Far out, the slope is 4 exp(-2 x).
    raw = torch.tensor([[math.log(2), 50]])
    at_the_mean = -math.log(2 * math.sqrt(2 * math.pi))
    density = squashed_log_density(raw, raw, torch.full((1, 2), math.log(2)))
    assert density[0].tolist() == pytest.approx(
        [at_the_mean - math.log(0.64), at_the_mean + 100 - math.log(4)]
    )


def test_a_soft_value_is_the_lower_critics_plus_each_entropy_at_its_own_temperature():
    values, entropies = torch.tensor([[1.0, 5], [2, 3]]), torch.tensor([[2.0, 1], [-4, 0.5]])
    assert soft_values(values, entropies, torch.tensor([0.5, 2])).tolist() == [4, 2]


@pytest.mark.parametrize(
    ("space", "score"),
    [
        (MultiDiscrete([3, 4]), lambda a, up: (a == np.where(up[:, None], [2, 0], [0, 3])).mean(1)),
        (
            Space("box", (1,), low=(300,), high=(500,), spread=3),
            lambda a, up: 1 - abs(a[:, 0] - np.where(up, 470, 350)) / 100,
        ),
        (  # the best aim depends on the jump
            Dict([("jump", Discrete(2)), ("aim", Box(-1, 1, (1,)))]),
            lambda a, up: (a["jump"] == up) - abs(a["aim"][:, 0] - a["jump"] + 0.5) / 2,
        ),
    ],
)
def test_every_kind_of_action_is_learned(space, score):
    rehearsal, random = Rehearsal(NUMBER, space, **QUICK), np.random.default_rng(0)
    for _ in range(40):
        up = random.random(32) < 0.5
        observations = 1000 + up[:, None] * 0.5
        step(
            rehearsal,
            Status.TERMINATED,
            score(step(rehearsal, Status.FIRST, 0, observations), up),
            ZEROS + 1000,
        )
        rehearsal.learn()
    assert score(step(rehearsal, Status.FIRST, 0, observations, training=False), up).mean() > 0.9


def test_the_temperatures_are_tuned_to_their_entropies_and_only_legal_choices_count():
    space = Dict([("pick", Discrete(5)), ("aim", Box(-1, 1, (1,)))])
    rehearsal = Rehearsal(NUMBER, space, continuous_entropy=-0.5, discrete_entropy=0.5, **QUICK)
    for _ in range(100):
        action = step(rehearsal, Status.FIRST, 0, ZEROS, masks=np.tile([0, 1, 0, 1, 0], (32, 1)))
        assert set(action["pick"]) <= {1, 3}
        step(rehearsal, Status.TERMINATED, (action["pick"] == 3) - 4 * action["aim"][:, 0] ** 2, ZEROS)
        metrics = rehearsal.learn()
    assert metrics["continuous_entropy"] == pytest.approx(-0.5, abs=0.2)
    assert metrics["discrete_entropy"] == pytest.approx(0.5 * math.log(2), abs=0.1)


@pytest.mark.parametrize("ending", [Status.TRUNCATED, Status.TERMINATED])
def test_a_time_limit_bootstraps_with_the_entropy_that_would_have_followed(ending):
    # Neither choice is better, so the entropy is at its target and the temperature stays near 1.
    rehearsal = Rehearsal(NUMBER, Discrete(2), gamma=0.5, temperature=1, discrete_entropy=1, **QUICK)
    for _ in range(30):
        step(rehearsal, Status.FIRST, 0, ZEROS)
        step(rehearsal, ending, 1, ZEROS)
        metrics = rehearsal.learn()
    endless = 2 + metrics["discrete_temperature"] * math.log(2)
    assert metrics["value_mean"] == pytest.approx(endless if ending == Status.TRUNCATED else 1, abs=0.1)
