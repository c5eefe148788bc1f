"""A checkpoint chooses the same greedy actions however it is run."""

import contextlib
import itertools
import os
from typing import NamedTuple

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from sideline import Server
from sideline.algorithms import ALGORITHMS
from sideline_client import Client, Policy, SidelineError, Space, Status, Tick
from tests.crafted import Http, OnnxFile, TorchFile, craft, export, save
from tests.models.test_parity import MEMORIES, random_batch, random_masks

AGENTS, STEPS, AROUND = 25, 8, 1000.0  # 200 observations, far from zero
OBSERVATIONS = {
    "vector": Box(-np.inf, np.inf, (5,)),
    "named": Dict([("zone", Discrete(5)), ("arms", Tuple((MultiBinary(3), Box(-np.inf, np.inf, (2, 3)))))]),
    "camera": Box(0, 255, (20, 24, 3), np.uint8),
    "tiny": Space("box", (5, 4, 2), dtype="uint8", layout="image_hwc"),
    "entities": Space("box", (6, 4), layout="entities"),
}
ACTIONS = {
    "discrete": Discrete(4),
    "branches": MultiDiscrete([3, 2, 5]),
    "binary": MultiBinary(3),
    "continuous": Box(300, 500, (3,)),
    "hybrid": Dict(
        [("move", Discrete(6)), ("aim", Box(np.float32([-2, 0]), np.float32([2, 9]))), ("jump", Discrete(2))]
    ),
    "shifted": Discrete(3, start=-1),
}


class Case(NamedTuple):
    algo: str
    observation: str
    action: str
    memory: str

    def __str__(self):
        return "-".join(self).replace("+", "-")


GRID = [
    Case(algo, "vector", action, memory)
    for algo, memory, action in itertools.product(
        ALGORITHMS, ["none", "lstm", "attention"], list(ACTIONS)[:5]
    )
    if not (algo == "dqn" and action in ("continuous", "hybrid"))
    and not (algo in ("dqn", "sac", "frugal") and memory == "attention")
]
OTHERS = [Case("ppo", observation, "hybrid", "none") for observation in list(OBSERVATIONS)[1:]]
OTHERS += [
    Case("ppo", "vector", "hybrid", "lstm+previous"),
    Case("impala", "vector", "shifted", "attention+previous"),
]

# The benchmark runs the whole grid. The tests take a third, which has each algorithm with each of its
# memories, and of those only some go through torch's exporter, which takes seconds.
WHOLE = bool(os.environ.get("SIDELINE_WHOLE_GRID"))
CASES = OTHERS + [
    case
    for case in GRID
    if WHOLE
    or (list(ACTIONS).index(case.action) - list(ALGORITHMS).index(case.algo)) % 3
    == ["none", "lstm", "attention"].index(case.memory)
]
FOR_TORCH = (
    CASES
    if WHOLE
    else [OTHERS[0], *OTHERS[-2:], *(next(c for c in CASES if c.algo == a) for a in ("dqn", "sac"))]
)


class Moment(NamedTuple):
    observations: object
    mask: np.ndarray
    rewards: np.ndarray


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    spaces = {
        case: (OBSERVATIONS[case.observation], ACTIONS[case.action], case.algo, AROUND) for case in CASES
    }
    return {case: save(craft(*spaces[case], memory=MEMORIES[case.memory]), run, str(case)) for case in CASES}


@pytest.fixture(scope="module")
def server(checkpoints):
    run = checkpoints[CASES[0]].path.parents[2]
    with Server({"run_dir": run, "frozen": True, "port": 0, "http_port": 0}) as server:
        yield server


def moments(spaces):
    random, steps = np.random.default_rng(1), []
    for _ in range(STEPS):
        batch = random_batch(spaces.observation, AGENTS, random)
        columns = [
            column + np.float32(AROUND) if leaf.kind == "box" and leaf.layout == "flat" else column
            for leaf, column in zip(
                spaces.observation.leaves, spaces.observation_columns(batch, AGENTS), strict=True
            )
        ]
        mask = (
            random_masks(spaces.branches, AGENTS, random) if spaces.branches else np.ones((AGENTS, 0), bool)
        )
        steps.append(
            Moment(spaces.observation.join(iter(columns)), mask, np.float32(random.normal(size=AGENTS)))
        )
    return steps


def one_at_a_time(checkpoint, steps):
    policy, space, states = (
        Policy.from_checkpoint(checkpoint.path),
        checkpoint.spaces.observation,
        [None] * AGENTS,
    )
    for observations, mask, rewards in steps:
        actions = []
        for agent in range(AGENTS):
            action, states[agent], _ = policy.compute_single_action(
                space.pick(observations, agent), states[agent], prev_reward=rewards[agent], mask=mask[agent]
            )
            actions.append(action)
        yield policy.action_space.stack(actions)


def batched(checkpoint, steps):
    policy, state = Policy.from_checkpoint(checkpoint.path), None
    for observations, mask, rewards in steps:
        actions, state, _ = policy.compute_actions(observations, state, prev_rewards=rewards, masks=mask)
        yield actions


def through_grpc(checkpoint, steps, address, mode):
    with Client(address, mode) as client:
        squad = client.declare(checkpoint.spaces.observation, checkpoint.spaces.action, checkpoint.policy)
        for step, (observations, mask, rewards) in enumerate(steps):
            status = np.full(AGENTS, Status.RUNNING if step else Status.FIRST)
            tick = Tick(np.arange(AGENTS), status, rewards, observations, masks=mask, training=False)
            yield client.step({squad: tick})[squad]


def through_http(checkpoint, steps, address):
    spaces, states = checkpoint.spaces, None
    with contextlib.closing(Http(address)) as http:
        for observations, mask, rewards in steps:
            each = [spaces.observation.pick(observations, agent) for agent in range(AGENTS)]
            answer = http.act(
                checkpoint.policy, observations=each, states=states, masks=mask, prev_rewards=rewards
            )
            states = answer["states"]
            yield spaces.action.stack(answer["actions"])


def by_name(value, root):
    """Leaves under the names that the docs give them."""
    if not isinstance(value, dict | tuple):
        return {root: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, part in parts for name, leaf in by_name(part, f"{root}.{key}").items()}


def through_file(checkpoint, steps, model):
    state, space = np.zeros((AGENTS, model.state_size), np.float32), checkpoint.spaces.action
    for observations, mask, rewards in steps:
        outputs = model(
            by_name(observations, "observation") | {"mask": mask, "state": state, "prev_reward": rewards}
        )
        state = outputs.get("next_state")
        yield {part.name: outputs[f"action.{part.name}"] for part in space.parts} or outputs["action"]


def as_unity_would(checkpoint, steps, model):
    spaces, memory = checkpoint.spaces, None
    shapes = {value.name: value.shape[1:] for value in model.session.get_inputs()}
    memory = np.zeros((AGENTS, *shapes.get("recurrent_in", ())), np.float32)
    for observations, mask, _ in steps:
        inputs = {"action_masks": np.float32(mask), "recurrent_in": memory}
        for index, column in enumerate(spaces.observation.split(observations)):
            column = column.transpose(0, 3, 1, 2) / 255 if column.dtype == np.uint8 else column
            inputs[f"obs_{index}"] = np.float32(column).reshape(AGENTS, *shapes[f"obs_{index}"])
        outputs = model(inputs)
        memory = outputs.get("recurrent_out")
        numbers = {
            kind: iter(outputs.get(f"deterministic_{kind}_actions", mask).T)
            for kind in ("continuous", "discrete")
        }
        kinds = [
            ("continuous" if leaf.kind == "box" else "discrete", leaf.width) for leaf in spaces.action.leaves
        ]
        yield spaces.action_batch(
            np.stack([next(numbers[kind]) for kind, width in kinds for _ in range(width)], 1)
        )


@pytest.mark.parametrize("case", CASES, ids=str)
def test_greedy_actions_agree_on_every_path_and_stay_in_bounds(case, checkpoints, server, tmp_path):
    checkpoint = checkpoints[case]
    spaces, steps = checkpoint.spaces, moments(checkpoint.spaces)
    paths = {
        "single": one_at_a_time(checkpoint, steps),
        "batched": batched(checkpoint, steps),
        "remote": through_grpc(checkpoint, steps, server.address, "remote"),
        "local": through_grpc(checkpoint, steps, server.address, "local"),
        "http": through_http(checkpoint, steps, server.http_address),
        "onnx": through_file(checkpoint, steps, OnnxFile(export(checkpoint, "onnx", tmp_path))),
    }
    if case in FOR_TORCH:
        paths["torch"] = through_file(checkpoint, steps, TorchFile(export(checkpoint, "torch", tmp_path)))
    if case.memory in ("none", "lstm"):
        paths["unity"] = as_unity_would(checkpoint, steps, OnnxFile(export(checkpoint, "unity", tmp_path)))
    else:
        with pytest.raises(SidelineError, match="Unity cannot run this policy"):
            export(checkpoint, "unity", tmp_path)
    found = {
        name: np.concatenate([spaces.action_column(actions, AGENTS) for actions in path])
        for name, path in paths.items()
    }
    expected = found.pop("single")
    assert len(np.unique(expected, axis=0)) > 1
    for name, actions in found.items():
        np.testing.assert_allclose(actions, expected, rtol=0, atol=1e-4, err_msg=name)
        if case.action == "continuous":
            assert actions.min() >= 300 and actions.max() <= 500, name
