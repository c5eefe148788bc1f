"""Acting step by step in ONNX and unrolling in the learner give the same log-probabilities."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from sideline.models.batch import Batch
from sideline_client import Space, Status
from tests.rehearsal import Rehearsal

VECTOR = Box(-np.inf, np.inf, (5,))
OBSERVATIONS = {
    "vector": VECTOR,
    "discrete": Discrete(7, start=-2),
    "nested": Dict(
        [("z", Tuple((MultiDiscrete([[2, 3], [4, 2]]), MultiBinary(3)))), ("a", Box(0, 1, (2, 3)))]
    ),
    "image_hwc": Box(0, 255, (20, 24, 3), np.uint8),
    "image_chw": Box(0, 1, (2, 36, 40)),
    "tiny_image": Space("box", (5, 5, 2), dtype="uint8", layout="image_hwc"),
    "entities": Space("box", (6, 4), layout="entities"),
}
ACTIONS = {
    "discrete": Discrete(4, start=1),
    "branches": MultiDiscrete([3, 2, 5]),
    "binary": MultiBinary(3),
    "continuous": Box(np.float32([-1, 300, 0]), np.float32([1, 500, np.inf])),
    "bounded": Box(np.float32([-1, 300, 7]), np.float32([1, 500, 7])),
    "hybrid": Dict([("move", Discrete(6)), ("aim", Box(-2, 2, (2,))), ("jump", Discrete(2))]),
}
SHORT = {"size": 16, "sequence_length": 4, "window": 3, "layers": 2}
MEMORIES = {
    "none": {},
    "lstm": {"kind": "lstm", **SHORT},
    "lstm+previous": {"kind": "lstm", "prev_action": True, "prev_reward": True, **SHORT},
    "attention": {"kind": "attention", **SHORT},
    "attention+previous": {"kind": "attention", "prev_action": True, "prev_reward": True, **SHORT},
}
CASES = [("ppo", observation, "hybrid", "none") for observation in OBSERVATIONS if observation != "vector"]
CASES += [
    ("ppo", "vector", action, memory) for action in ACTIONS if action != "bounded" for memory in MEMORIES
]
CASES += [("impala", "vector", "hybrid", memory) for memory in ("none", "lstm", "attention+previous")]
for algo, actions in {
    "dqn": ("discrete", "branches", "binary"),
    "sac": ("branches", "bounded", "hybrid"),
}.items():
    CASES += [(algo, "vector", action, memory) for action in actions for memory in ("none", "lstm+previous")]


def random_batch(space, rows, random):
    def leaf_values(leaf):
        if leaf.kind != "box":
            starts, sizes = leaf.choices
            return (starts + random.integers(sizes, size=(rows, leaf.width))).reshape(rows, *leaf.shape)
        if leaf.dtype == "uint8":
            return random.integers(256, size=(rows, *leaf.shape))
        values = random.normal(size=(rows, *leaf.shape))
        if leaf.layout == "entities":
            values *= random.random((rows, leaf.shape[0], 1)) < 0.5
        return np.clip(values.reshape(rows, -1), *leaf.bounds).reshape(values.shape)

    return space.join(map(leaf_values, space.leaves))


def random_masks(branches, rows, random):
    parts = [random.random((rows, size)) < 0.6 for size in branches]
    for part in parts:
        part[np.arange(rows), random.integers(part.shape[1], size=rows)] = True
    return np.concatenate(parts, axis=1) if parts else None


def play_at_random(rehearsal, ticks, playing, random):
    """Agents skip ticks, end in every way, restart within a tick, and are sometimes played from outside."""
    spaces = rehearsal.spaces
    for _ in range(ticks):
        rows = []
        for agent in random.permutation(6)[: random.integers(1, 7)].tolist():
            if agent in playing and random.random() < 0.12:
                rows.append((agent, random.choice([Status.TERMINATED, Status.TRUNCATED])))
                playing.remove(agent)
            rows.append((agent, Status.RUNNING if agent in playing else Status.FIRST))
            playing.add(agent)
        agents, status = zip(*rows, strict=True)
        rehearsal.step(
            agents,
            status,
            random.normal(size=len(rows)),
            random_batch(spaces.observation, len(rows), random),
            masks=random_masks(spaces.branches, len(rows), random),
            actions=random_batch(spaces.action, len(rows), random),
            outside=random.random(len(rows)) < 0.1,
        )


@pytest.mark.parametrize(("algo", "observation", "action", "memory"), CASES)
def test_the_learner_finds_the_log_probabilities_that_the_actor_logged(algo, observation, action, memory):
    network = {"hidden": [16, 16], "encoder": "nature"}
    settings = {"batch_size": 20, "network": network, "memory": MEMORIES[memory]}
    settings |= {"epsilon": 0.5} if algo == "dqn" else {}
    rehearsal = Rehearsal(OBSERVATIONS[observation], ACTIONS[action], algo, **settings)
    rehearsal.perturb()
    network, random, playing = rehearsal.network, np.random.default_rng(0), set()
    for _ in range(3):  # episodes run on from one batch into the next
        play_at_random(rehearsal, 30, playing, random)
        segments = rehearsal.take()
        batch = Batch.of(segments, network.layout)
        own = batch.learn & torch.from_numpy(segments.rows.chooser == 0)
        with torch.no_grad():
            rows, hidden, _ = network.unroll(batch, network.sequences(segments)).where(own)
            policy = network.head.distribution(network.head(hidden), batch.mask[rows])
            logp = policy.log_prob(batch.sample[rows])
        assert sorted(rows.tolist()) == own.nonzero().flatten().tolist()
        assert batch.logp[rows].std() > 0.05
        torch.testing.assert_close(logp, batch.logp[rows], atol=1e-4, rtol=1e-4)
