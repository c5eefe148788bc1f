import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sideline.models.batch import Batch
from sideline_client import Status
from tests.rehearsal import Rehearsal
from tests.teachers import AGENTS, play_once, signs
from tests.toys import NUMBER, QUICK

SMALL = {"network": {"hidden": [16]}, "learning_rate": 0.01}
REPLAYED = {"batch_size": 128, "warmup": 0, "replay_ratio": 8, "minibatch_size": 128, **SMALL}


@pytest.mark.parametrize(
    ("algo", "settings", "use_vail"), [("ppo", QUICK, False), ("ppo", QUICK, True), ("sac", REPLAYED, False)]
)
def test_the_experts_actions_are_learned_whatever_the_game_pays(algo, settings, use_vail):
    gail = {"use_actions": True, "use_vail": use_vail, **SMALL}
    rehearsal = Rehearsal(NUMBER, Discrete(2), algo, rewards={"game": 0, "gail": gail}, **settings)
    random = np.random.default_rng(0)
    play_once(rehearsal, seen := signs(random), seen[:, 0] > 0)
    for _ in range(60):
        seen = signs(random)
        chosen = rehearsal.step(AGENTS, np.full(32, Status.FIRST), np.zeros(32), seen)
        rehearsal.step(AGENTS, np.full(32, Status.TERMINATED), 100 * (chosen != (seen[:, 0] > 0)), seen)
        rehearsal.learn()
    assert (play_once(rehearsal, seen, training=False) == (seen[:, 0] > 0)).all()


def test_without_actions_the_agent_learns_to_go_where_the_expert_went():
    rehearsal = Rehearsal(Discrete(4), Discrete(3), rewards={"game": 0, "gail": SMALL}, **QUICK)

    def episode(actions=None, **options):
        rooms = rehearsal.step(
            AGENTS, np.full(32, Status.FIRST), np.zeros(32), np.full(32, 3), actions=actions, **options
        )
        for status in (Status.RUNNING, Status.TERMINATED):
            rehearsal.step(AGENTS, np.full(32, status), np.zeros(32), rooms, actions=actions, **options)
        return rooms

    for _ in range(3):
        episode()
    assert "gail_reward" not in rehearsal.learn()  # nothing has been shown yet
    episode(np.full(32, 2))
    for _ in range(30):
        episode()
        rehearsal.learn()
    assert (episode() == 2).mean() > 0.8


def test_a_step_that_is_only_left_in_the_replay_is_still_told_from_the_experts():
    gail = SMALL | {"epochs": 10}
    settings = REPLAYED | {"replay_ratio": 0, "rewards": {"game": 0, "gail": gail}}
    rehearsal = Rehearsal(Discrete(2), Discrete(2), "sac", **settings)

    def visit(room, times):
        for _ in range(times):
            play_once(rehearsal, np.full(32, room))
            rehearsal.learn()

    # The expert is in each room half the time. So is the policy over the run, but of late only in room 1.
    play_once(rehearsal, AGENTS % 2, AGENTS % 2)
    visit(0, times=40)
    visit(1, times=40)
    for _ in range(4):
        play_once(rehearsal, np.full(32, 0))
    batch = Batch.of(rehearsal.take(), rehearsal.network.layout)
    paid = float(rehearsal.algorithm.rewards(batch)[batch.learn].mean())
    assert paid == pytest.approx(np.log(2), abs=0.2)  # which is for even odds
