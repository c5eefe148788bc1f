import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

from sideline_client import Policy, SidelineError
from tests.crafted import FIXTURE, craft, save
from tests.games.unity.outside import MLAGENTS_BIN, NEWEST_BIN, needs_mlagents, needs_newest_python
from tests.processes import ROOT

VECTOR, SEEN = Box(-1, 1, (3,)), [0.1, 0.2, 0.3]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """`plain` has three checkpoints, of which the second scored best."""
    run = tmp_path_factory.mktemp("run")
    for iteration, score in {1: None, 2: 7.0, 3: -1.0}.items():
        save(craft(VECTOR, Discrete(4), seed=iteration), run, "plain", iteration, score)
    memory = {"kind": "lstm", "size": 4, "prev_action": True, "prev_reward": True}
    save(craft(VECTOR, Discrete(4), memory=memory), run, "mindful")
    return run


def logits(policy, *arguments, **options):
    return policy.compute_single_action(SEEN, *arguments, **options)[2]["action_dist_inputs"].tolist()


def test_a_discrete_action_is_a_scalar_and_a_policy_without_memory_has_an_empty_state(run):
    policy = Policy.from_checkpoint(run, "plain")
    action, state, info = policy.compute_single_action(SEEN)
    scores = info["action_dist_inputs"]
    assert np.isscalar(action) and Discrete(4).contains(action) and action == scores.argmax()
    assert state == policy.get_initial_state() == []
    assert info["action_logp"] == pytest.approx(scores[action] - np.log(np.exp(scores).sum()), abs=1e-6)


def test_exploration_follows_the_policys_probabilities_and_its_seed(run):
    first, second = (Policy.from_checkpoint(run, "plain", seed=3) for _ in range(2))
    actions, _, info = first.compute_actions([SEEN] * 20_000, explore=True)
    chances = np.exp(info["action_dist_inputs"][0])
    assert np.bincount(actions) / 20_000 == pytest.approx(chances / chances.sum(), abs=0.015)
    assert (actions == second.compute_actions([SEEN] * 20_000, explore=True)[0]).all()


def test_the_newest_checkpoint_is_taken_unless_the_best_is_asked_for(run):
    each = [logits(Policy.from_checkpoint(path)) for path in sorted(run.glob("checkpoints/plain/*"))]
    assert logits(Policy.from_checkpoint(run, "plain")) == each[2] != each[1]
    assert logits(Policy.from_checkpoint(run, "plain", best=True)) == each[1]


@pytest.mark.parametrize("part", ["checkpoints/plain", "checkpoints/plain/000003-300"])
def test_one_policy_can_be_copied_elsewhere_and_used_by_itself(part, run, tmp_path):
    copy = shutil.copytree(run / part, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("*.safetensors"))
    assert logits(Policy.from_checkpoint(str(copy))) == logits(Policy.from_checkpoint(run, "plain"))


@pytest.mark.parametrize(("policy_id", "advice"), [(None, "Name one"), ("other", "It has no 'other'")])
def test_a_run_with_several_policies_lists_them(policy_id, advice, run):
    with pytest.raises(SidelineError, match=f"'mindful', 'plain'. {advice}"):
        Policy.from_checkpoint(run, policy_id)


def test_a_path_may_start_at_home(run, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(run.parent))
    assert logits(Policy.from_checkpoint(f"~/{run.name}", "plain")) == logits(
        Policy.from_checkpoint(run, "plain")
    )
    with pytest.raises(SidelineError, match="neither a checkpoint nor a run"):
        Policy.from_checkpoint("~no such user/run")


def test_an_action_stays_within_bounds_that_are_no_float32(tmp_path):
    space = Box(np.array([-0.1, 0.3]), np.array([0.1, 0.7]), dtype=np.float64)
    policy = Policy.from_checkpoint(save(craft(VECTOR, space), tmp_path).path, seed=0)
    actions = policy.compute_actions([SEEN] * 500, explore=True)[0]
    assert all(map(space.contains, actions))
    assert [*actions.min(0), *actions.max(0)] == pytest.approx([-0.1, 0.3, 0.1, 0.7])


def test_the_state_carries_the_last_action_unless_the_game_played_another(run):
    policy = Policy.from_checkpoint(run, "mindful")
    action, state, _ = policy.compute_single_action(SEEN)
    assert logits(policy, policy.get_initial_state()) == logits(policy)
    assert logits(policy, state, None, 1.0) == logits(policy, state, action, 1.0)
    assert logits(policy, state, (action + 1) % 4, 1.0) != logits(policy, state, action, 1.0)


def test_a_policy_that_was_trained_on_rewards_does_not_go_on_without_them(run):
    policy = Policy.from_checkpoint(run, "mindful")
    with pytest.raises(SidelineError, match="needs prev_reward"):
        policy.compute_single_action(SEEN, policy.compute_single_action(SEEN)[1])


def test_the_mask_within_an_observation_is_obeyed_as_it_was_in_training(tmp_path):
    save(craft(Dict({"board": VECTOR, "action_mask": MultiBinary(4)}), Discrete(4)), tmp_path)
    policy = Policy.from_checkpoint(tmp_path)
    chosen = [
        policy.compute_single_action({"board": SEEN, "action_mask": row})[0] for row in np.eye(4, dtype=int)
    ]
    assert chosen == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"observation": [1, 2]}, r"shape \[2\], but expected \[3\]"),
        ({"observation": [1, np.nan, 2]}, r"nan in observation 0 at \[1\]"),
        ({"observation": "left"}, "as an array of numbers"),
        ({"mask": [False] * 4}, "forbids every choice"),
        ({"state": [np.zeros(9)]}, "a state of 1 arrays, but this policy's has 2"),
        ({"state": [np.zeros(8), [0]]}, r"the state with shape \[8\], but expected \[9\]"),
        ({"state": [np.full(9, np.inf), [0]]}, "inf in the state"),
        ({"prev_action": 4}, "4.0 in action .* from 0 to 3"),
        ({"prev_reward": np.nan}, "nan in reward"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause, run):
    with pytest.raises(SidelineError, match=cause):
        Policy.from_checkpoint(run, "mindful").compute_single_action(**{"observation": SEEN} | arguments)


@pytest.mark.parametrize("name", ["actor.onnx", "checkpoint.json"])
def test_a_file_that_is_cut_off_is_named(name, tmp_path):
    (path,) = shutil.copytree(FIXTURE / "run", tmp_path / "run").glob(f"checkpoints/*/*/{name}")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(SidelineError, match=f"is damaged: {name}"):
        Policy.from_checkpoint(tmp_path / "run")


REPLAY = """
import json, sys
sys.modules.update(dict.fromkeys(["torch", "sideline", "gymnasium", "grpc"]))  # importing one would now fail
from sideline_client import Policy
policy, state = Policy.from_checkpoint(sys.argv[1]), None
for step in json.load(sys.stdin):
    action, state, info = policy.compute_single_action(step["observation"], state, prev_reward=step["reward"])
    print(action, info["action_logp"])
"""


@pytest.mark.parametrize(
    "python",
    [
        pytest.param(sys.executable, id="this"),
        pytest.param(MLAGENTS_BIN / "python", id="oldest", marks=needs_mlagents),
        pytest.param(NEWEST_BIN / "python", id="newest", marks=needs_newest_python),
    ],
)
def test_a_committed_checkpoint_acts_as_it_did_on_any_python_with_no_game_or_training_code(python):
    text = (FIXTURE / "expected.json").read_text(encoding="utf-8")
    command = [python, "-B", "-c", REPLAY, FIXTURE / "run"]
    output = subprocess.check_output(command, input=text, text=True, cwd=ROOT / "clients" / "python")
    expected = [[step["action"], step["action_logp"]] for step in json.loads(text)]
    np.testing.assert_allclose(np.loadtxt(output.splitlines()), expected, atol=1e-4)
