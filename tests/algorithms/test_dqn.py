import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete, MultiDiscrete

from sideline.algorithms.dqn import double_q
from sideline.algorithms.returns import n_step
from sideline_client import Status
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

AGENTS, ZEROS = np.arange(32), np.zeros((32, 1))
QUICK = {
    "algo": "dqn",
    "network": {"hidden": [32], "activation": "tanh"},
    "batch_size": 64,
    "minibatch_size": 64,
    "replay_ratio": 8,
    "warmup": 0,
    "learning_rate": 0.005,
    "tau": 0.2,
}


def step(rehearsal, status, rewards, observations, **options):
    columns = np.broadcast_to(status, 32), np.broadcast_to(rewards, 32)
    return rehearsal.step(AGENTS, *columns, observations, **options)


def run_actor(rehearsal, observations, output, mask=None, noise=None):
    blank = np.zeros((len(observations), sum(rehearsal.spaces.branches)), np.float32)
    inputs = {
        "obs_0": np.asarray(observations, rehearsal.spaces.observation.column_dtype),
        "mask": np.uint8(blank + (1 if mask is None else mask)),
        "noise": blank if noise is None else np.float32(noise),
    }
    return rehearsal.actor.run(inputs, [output])[0]


def test_an_n_step_return_stops_short_at_an_ending():
    # Three steps that a time limit ends, and then two that truly end.
    rewards, discounts = torch.tensor([1.0, 2, 4, 99, 8, 16, 99]), torch.tensor([0.5] * 5 + [0, 0.5])
    learn = torch.tensor([1, 1, 1, 0, 1, 1, 0]).bool()
    total, discount, row = (values[learn].tolist() for values in n_step(rewards, discounts, learn, 2))
    assert total == [2, 4, 4, 16, 16]
    assert discount == [0.25, 0.25, 0.5, 0, 0]
    assert row == [2, 3, 3, 6, 6]


def test_one_network_picks_each_branchs_best_legal_choice_and_the_other_values_it():
    layout = Rehearsal(NUMBER, MultiDiscrete([3, 2]), **QUICK).network.layout
    chosen_by, judged = torch.tensor([[9.0, 1, 2, 5, 4]] * 2), torch.tensor([[10.0, 70, 30, 2, 8]] * 2)
    masks = torch.tensor([[1, 1, 1, 1, 1], [0, 1, 1, 0, 1]])
    assert double_q(judged, chosen_by, masks, layout).tolist() == [(10 + 2) / 2, (30 + 8) / 2]


@pytest.fixture(scope="module")
def noise():
    return np.random.default_rng(0).gumbel(size=(10_000, 210))


@pytest.mark.parametrize("epsilon", [0, 0.3, 1])
def test_exploration_is_even_over_the_legal_choices_and_greedy_play_takes_the_best_of_them(epsilon, noise):
    rehearsal = Rehearsal(NUMBER, Discrete(210), epsilon=epsilon, **QUICK)
    legal, mask = [7, 100, 209], np.zeros(210)
    mask[legal] = 1
    with torch.no_grad():
        rehearsal.network.head.advantages.bias[[0, 100]] = torch.tensor([50.0, 1])
    rehearsal.publish()
    draws = (np.roll(noise, shift, axis=1) for shift in range(10))
    actions = [run_actor(rehearsal, np.zeros((10_000, 1)), "action", mask, draw) for draw in draws]
    shares = np.bincount(np.ravel(actions).astype(int), minlength=210) / 100_000
    assert not shares[mask == 0].any()
    assert shares[legal] == pytest.approx([epsilon / 3, 1 - 2 * epsilon / 3, epsilon / 3], abs=0.01)
    assert run_actor(rehearsal, [[0]], "action", mask) == 100


def test_a_chain_with_masks_is_solved_without_an_illegal_action_in_play_or_in_targets():
    # Going left gains nothing, and going right pays 1 at the far end. Which two of the four actions do
    # so depends on the state, and the others are illegal there. They start out valued far too highly.
    rehearsal = Rehearsal(
        Discrete(10),
        Discrete(4),
        gamma=0.9,
        n_step=1,
        epsilon={"start": 1, "end": 0.3, "steps": 2000},
        **QUICK,
    )
    with torch.no_grad():
        rehearsal.network.head.advantages.bias[2:] = rehearsal.algorithm.target.head.advantages.bias[2:] = 3
    masks = np.array([[1, 1, 0, 0], [0, 0, 1, 1]] * 5)
    state, status = np.zeros(32, int), np.full(32, Status.FIRST)
    for _ in range(300):
        acting = status != Status.TERMINATED
        actions = step(rehearsal, status, ~acting, state, masks=masks[state])
        assert masks[state[acting], actions].all()
        state[acting] = np.maximum(state[acting] + 2 * (actions % 2) - 1, 0)
        state[~acting] = 0
        status = np.where(acting, np.where(state == 9, Status.TERMINATED, Status.RUNNING), Status.FIRST)
        assert math.isfinite((rehearsal.learn() or {}).get("value_loss", 0))
    states = np.arange(9)
    right = 1 + 2 * (states % 2)
    assert run_actor(rehearsal, states, "action", masks[:9])[:, 0].tolist() == right.tolist()
    values = run_actor(rehearsal, states, "dist_inputs")[states, right]
    assert values == pytest.approx(0.9 ** (8 - states), abs=0.05)


@pytest.mark.parametrize(
    ("ending", "settings", "value"),
    [
        (Status.TRUNCATED, {"double": False, "dueling": False}, 4),
        (Status.TERMINATED, {}, 2),
        (Status.TERMINATED, {"max_reward": 1}, 1),
    ],
)
def test_a_time_limit_bootstraps_and_a_true_ending_does_not(ending, settings, value):
    rehearsal = Rehearsal(NUMBER, Discrete(2), gamma=0.5, **QUICK, **settings)
    for _ in range(40):
        step(rehearsal, Status.FIRST, 0, ZEROS)
        step(rehearsal, ending, 2, ZEROS)
        rehearsal.learn()
    assert run_actor(rehearsal, [[0]], "dist_inputs")[0] == pytest.approx([value, value], abs=0.1)


def test_several_branches_are_learned_from_actions_that_a_script_chose():
    rehearsal = Rehearsal(NUMBER, MultiDiscrete([3, 4], start=[-1, 5]), **QUICK)
    random = np.random.default_rng(0)
    for _ in range(30):
        up, actions = random.random((32, 1)) < 0.5, random.integers([-1, 5], [2, 9], (32, 2))
        step(rehearsal, Status.FIRST, 0, up * 1.0, actions=actions)
        step(rehearsal, Status.TERMINATED, (actions == np.where(up, [1, 5], [-1, 7])).sum(1), ZEROS)
        rehearsal.learn()
    assert run_actor(rehearsal, [[1], [0]], "action").tolist() == [[1, 5], [-1, 7]]


def test_gradient_steps_follow_the_replay_ratio_from_the_end_of_the_warmup():
    rehearsal = Rehearsal(NUMBER, Discrete(2), **QUICK | {"batch_size": 32, "replay_ratio": 3, "warmup": 64})
    counts = []
    for _ in range(6):
        step(rehearsal, Status.FIRST, 0, ZEROS)
        step(rehearsal, Status.TERMINATED, 1, ZEROS)
        counts.append(rehearsal.learn()["gradient_steps"])
    assert counts == [0, 0, 1, 2, 1, 2]
