"""Each algorithm's replayed step, against torch's own on the same minibatch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from sideline.algorithms.compiled import step
from sideline.algorithms.compiled.step import Tape
from sideline.algorithms.compiled.trees import swap
from sideline.models.batch import Sequences
from sideline_client import Status
from tests.rehearsal import Rehearsal

VECTOR = Box(-1, 1, (5,))
AIM, PICK, BRANCHES = Box(-1, 1, (2,)), Discrete(3), MultiDiscrete([3, 2])
HYBRID = Dict(jump=Discrete(2), steer=AIM, use=Discrete(12))
ON_POLICY = {"batch_size": 64, "minibatch_size": 16, "learning_rate": 0.01}
OFF_POLICY = {"batch_size": 64, "minibatch_size": 48, "replay_ratio": 3, "warmup": 0, "learning_rate": 0.01}
LSTM = {"kind": "lstm", "size": 8, "sequence_length": 4, "prev_action": True, "prev_reward": True}
ATTENTION = {"kind": "attention", "size": 8, "sequence_length": 4, "window": 3}
FALLING = {"start": 0.2, "end": 0.01, "steps": 300}


def rehearse(algo, action, sight=VECTOR, **settings):
    settings = (OFF_POLICY if algo in ("sac", "dqn", "frugal") else ON_POLICY) | settings
    rehearsal = Rehearsal(sight, action, algo, **settings)
    rehearsal.perturb()
    return rehearsal


def train(rehearsal, iterations=3):
    """Eight agents in two groups, with random masks, in episodes of six steps."""
    random, agents, spaces = np.random.default_rng(0), np.arange(8), rehearsal.spaces
    while iterations:
        age = rehearsal.ticks % 7
        status = Status.FIRST if age == 0 else Status.TERMINATED if age == 6 else Status.RUNNING
        masks = [(random.random((8, size)) < 0.6) | (np.arange(size) == 1) for size in spaces.branches]
        options = {"masks": np.concatenate(masks, 1)} if masks else {}
        seen = random.random((8, *spaces.observation.shape))
        rehearsal.step(agents, np.full(8, status), random.random(8), seen, groups=1 + agents // 4, **options)
        iterations -= bool(rehearsal.learn())
    return rehearsal.algorithm


@pytest.fixture
def replays(monkeypatch):
    monkeypatch.setattr(step, "PATIENCE", 1)
    made, replay = [], Tape.replay
    monkeypatch.setattr(Tape, "replay", lambda tape, *given: made.append(tape) or replay(tape, *given))
    return made


@pytest.mark.parametrize(
    ("algo", "action", "settings"),
    [
        ("ppo", PICK, {"epochs": 2}),
        ("ppo", AIM, {"epochs": 2, "network": {"activation": "swish"}, "clip": FALLING, "entropy": FALLING}),
        ("ppo", BRANCHES, {"epochs": 2, "network": {"activation": "relu", "normalize": False}}),
        ("ppo", HYBRID, {"epochs": 2, "entropy": 0.01, "cloning": {}}),
        ("ppo", AIM, {"epochs": 4, "minibatch_size": 64, "network": {"hidden": [512, 64]}}),
        ("ppo", HYBRID, {"epochs": 3, "memory": LSTM}),
        ("ppo", PICK, {"epochs": 3, "memory": ATTENTION}),
        ("poca", HYBRID, {"epochs": 2}),
        ("impala", HYBRID, {}),
        ("sac", AIM, {}),
        ("sac", HYBRID, {"priority": 0.5, "n_step": 2}),
        ("frugal", AIM, {}),
        ("frugal", HYBRID, {}),
        ("dqn", PICK, {}),
        ("dqn", BRANCHES, {"double": False, "dueling": False}),
    ],
)
def test_a_replayed_step_has_the_gradient_and_the_metrics_that_torch_gives(algo, action, settings, replays):
    rehearsal = rehearse(algo, action, **settings)
    algorithm, compiled = rehearsal.algorithm, rehearsal.algorithm.differentiate

    def both(*arguments):
        unpadded = swap(arguments, Sequences, lambda sequences: replace(sequences, padded=False))
        with torch.random.fork_rng(devices=[]):
            expected = swap(algorithm._differentiate(*unpadded), torch.Tensor, torch.Tensor.detach)
        results = compiled(*arguments)
        scale = float(expected[0].abs().max())
        torch.testing.assert_close(results[0], expected[0], rtol=1e-3, atol=2e-5 * scale)
        torch.testing.assert_close(results[1:], expected[1:], rtol=1e-4, atol=1e-4)
        return results

    algorithm.differentiate, both.refusal = both, ""
    train(rehearsal)
    assert not compiled.refusal and len(replays) > int(algorithm.optimizer.steps) / 3


@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_seed_gives_the_same_weights_to_the_last_bit(algo, replays):
    first, second = (train(rehearse(algo, HYBRID), 2).state_dict() for _ in range(2))
    assert replays and all(first[name].equal(second[name]) for name in first)


def test_a_camera_is_left_to_torch_and_learns_all_the_same(replays):
    rehearsal = rehearse("ppo", PICK, Box(0, 1, (20, 20, 1)), epochs=1)
    before = rehearsal.network.head.output.weight.clone()
    algorithm = train(rehearsal, 1)
    assert "convolution" in algorithm.differentiate.refusal and not replays
    assert not before.equal(rehearsal.network.head.output.weight)
