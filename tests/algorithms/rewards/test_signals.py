import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

from sideline.algorithms.assembly import assemble
from sideline.models.batch import Batch
from sideline_client import Space, Status
from tests.models.test_parity import play_at_random
from tests.rehearsal import Rehearsal
from tests.teachers import AGENTS
from tests.toys import QUICK

SMALL = {"network": {"hidden": [16]}, "learning_rate": 0.01}


def visit(rehearsal, outcomes, reward=0):
    rehearsal.step(AGENTS, np.full(32, Status.FIRST), np.zeros(32), np.zeros(32))
    rehearsal.step(AGENTS, np.full(32, Status.TERMINATED), np.full(32, reward), outcomes)


@pytest.mark.parametrize("name", ["curiosity", "rnd"])
def test_a_new_outcome_is_paid_more_than_a_known_one_and_returns_stay_the_games_own(name):
    rewards = {"game": 2, name: SMALL | {"strength": 0.1}}
    rehearsal = Rehearsal(
        Discrete(3), Discrete(2), rewards=rewards, **QUICK | {"batch_size": 32, "epochs": 1}
    )
    for _ in range(30):
        visit(rehearsal, np.ones(32), reward=3)
        rehearsal.learn()
    visit(rehearsal, 1 + AGENTS % 2, reward=3)
    segments = rehearsal.take()
    rehearsal.algorithm.rewards.prepare(Batch.of(segments, rehearsal.network.layout))
    batch = rehearsal.algorithm.rewarded_batch(segments)
    paid = batch.reward[batch.learn]
    assert paid[1::2].min() > paid[::2].max() + 0.01
    assert paid.mean() == pytest.approx(2 * 3)  # novelty is no reason to put off an ending
    assert set(rehearsal.intake.score.returns) == set(batch.prev_reward[~batch.learn].tolist()) == {3}


def test_a_replayed_step_is_paid_what_the_signals_make_of_it_now():
    rewards = {"rnd": SMALL | {"strength": 0.01}}
    rehearsal = Rehearsal(Discrete(3), Discrete(2), "dqn", rewards=rewards, batch_size=32)

    def gap():
        first, second = rehearsal.algorithm.replay.minibatch(np.array([0, 2]), np.ones(2)).rewards
        return abs(first - second)

    gaps = []
    for _ in range(30):
        visit(rehearsal, 1 + AGENTS % 2)
        rehearsal.learn()
        gaps.append(gap())
    assert gaps[-1] < gaps[0] / 20


@pytest.mark.parametrize("algo", ["poca", "sac"])
def test_all_the_additions_go_together_on_every_kind_of_sensor_and_resume_exactly(algo):
    observation = Space(
        "tuple",
        parts=(
            Space("box", (3,)),
            Space("box", (20, 20, 1), dtype="uint8", layout="image_hwc"),
            Space("box", (3, 2), layout="entities"),
        ),
    )
    action, small = Dict(aim=Box(-1, 1, (2,)), jump=Discrete(2)), {"network": {"hidden": [8]}, "epochs": 1}
    rehearsal = Rehearsal(
        observation,
        action,
        algo,
        batch_size=16,
        memory={"kind": "lstm", "size": 4, "sequence_length": 2, "prev_action": True},
        rewards={"curiosity": small, "rnd": small, "gail": small | {"use_actions": True, "use_vail": True}},
        cloning={},
        **(
            {"epochs": 1, "horizon": 1}
            if algo == "poca"
            else {"warmup": 0, "minibatch_size": 32, "replay_ratio": 1}
        ),
    )
    play_at_random(rehearsal, 20, set(), np.random.default_rng(0))
    before = {key: tensor.clone() for key, tensor in rehearsal.algorithm.state_dict().items()}
    metrics = rehearsal.algorithm.iterate(segments := rehearsal.take(), 0)
    assert {"curiosity_loss", "rnd_loss", "gail_loss", "cloning_loss", "value_loss"} <= set(metrics)
    assert np.isfinite(list(metrics.values())).all()

    state = rehearsal.algorithm.state_dict()
    moved = {key for key in state if not torch.equal(state[key], before[key])}
    assert "rewards.rnd.predictor.1.weight" in moved and not any(".rnd.target." in key for key in moved)
    resumed = assemble(rehearsal.spaces, rehearsal.settings)
    resumed.load_state_dict(state)
    batch = Batch.of(segments, rehearsal.network.layout)
    for name in ("curiosity", "rnd"):
        paid = (algorithm.rewards.signals[name].pay(batch) for algorithm in (resumed, rehearsal.algorithm))
        torch.testing.assert_close(*paid)
