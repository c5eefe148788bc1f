"""eval_freq."""

import json
import signal

import gymnasium
import pytest
from gymnasium.spaces import Box, Discrete

from sideline.config.loading import load_config
from sideline.config.resolving import all_settings
from sideline.config.schema import Config
from sideline.learner.training_policy import TrainingPolicy
from sideline.runs.checkpoints import BACKLOG
from sideline_client import SidelineError
from sideline_client.acting.checkpoints import EVALUATION, checkpoint_paths, find_checkpoint
from tests.processes import children_with, eventually, read_metrics
from tests.rehearsal import Rehearsal


class Coin(gymnasium.Env):
    """It pays for one side, so greedy play earns a whole number, and exploring play about a half."""

    observation_space, action_space = Box(0, 1, (1,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        print("a game's chatter")
        return [0.0], {}

    def step(self, action):
        return [0.0], float(action), True, False, {}


FLAGS = ["--env-fn=tests.supervisor.test_evaluations:Coin", "--port=0", "--seed=0", "--run-dir=run"]
FLAGS += [
    "--num-processes=1",
    "--set=defaults={batch_size: 128, learning_rate: 1.0e-9}",
    "--eval-freq=2",
    "--set=defaults.eval_episodes=24",
]


def test_each_due_checkpoint_and_the_last_are_played_greedily_and_none_of_it_is_learned_from(
    sideline, tmp_path
):
    assert "in greedy play" in sideline("train", *FLAGS, "--stop-iters=3").finish()
    lines = [json.loads(text) for text in (tmp_path / "run/evaluations.jsonl").read_text().splitlines()]
    assert sorted(line["iteration"] for line in lines) == [2, 3]
    assert {line["evaluation_return_mean"] for line in lines} <= {0, 1}
    assert all(0 < line["episode_return_mean"] < 1 for line in read_metrics(tmp_path / "run"))
    assert json.loads((find_checkpoint(tmp_path / "run").path / EVALUATION).read_text())["episodes"] == 24


def test_ctrl_c_ends_an_evaluation_with_the_run(sideline):
    run = sideline("train", *FLAGS, "--set=defaults.eval_episodes=1e9")
    (evaluator,) = eventually(lambda: children_with(run.process, "sideline.evaluation"))
    run.process.send_signal(signal.SIGINT)
    assert "Stopped." in run.finish() and not evaluator.is_running()


def test_a_greedy_score_chooses_the_best_and_a_few_that_await_theirs_are_kept(tmp_path):
    own = {"game": {"env": "Any"}, "defaults": {"eval_freq": 2, "keep_checkpoints": 1}}
    settings = all_settings(load_config(own))[None]
    policy = TrainingPolicy("p", Rehearsal(Box(0, 1, (1,)), Discrete(2)).spaces, settings, Config(), None)
    for policy.iteration in range(1, 26):
        path = policy.save(tmp_path)
        if greedy := {2: 5, 4: -9}.get(policy.iteration):
            (path / EVALUATION).write_text(json.dumps({"episode_return_mean": greedy}))
    kept = [int(each.name[:6]) for each in checkpoint_paths(path.parent)]
    assert kept == [25, *range(24, 24 - 2 * BACKLOG, -2), 2]
    assert find_checkpoint(tmp_path, best=True).iteration == 2


def test_an_embedded_server_says_that_it_scores_nothing(start_server, caplog):
    start_server(game={"env": "CartPole-v1"}, defaults={"eval_freq": 1})
    assert "eval_freq has no effect" in caplog.text


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"defaults": {"eval_freq": 1}}, "needs a game that `sideline train` can start again"),
        ({"defaults": {"eval_freq": 1}, "game": {"engine": "unity"}}, "a Python one, or a build"),
        ({"defaults": {"eval_freq": 1, "self_play": {}}, "game": {"env": "Any"}}, "against itself"),
    ],
)
def test_it_is_refused_where_it_cannot_work(config, cause):
    with pytest.raises(SidelineError, match=cause):
        load_config(config)
