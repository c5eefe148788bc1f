import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from sideline_client import Status
from tests.rehearsal import Rehearsal
from tests.teachers import AGENTS, play_once, signs, teach_alone
from tests.toys import NUMBER, QUICK

SMALL = {"learning_rate": 0.01, "network": {"hidden": [16]}, "cloning": {}}
HYBRID = Dict([("jump", MultiDiscrete([2, 3], start=[5, -1])), ("aim", Box(300, 500, (1,)))])


@pytest.mark.parametrize("algo", ["bc", "ppo", "sac"])
def test_hybrid_actions_are_cloned_in_the_games_own_scale(algo):
    rehearsal, up = Rehearsal(NUMBER, HYBRID, algo, **SMALL), signs(np.random.default_rng(0)) > 0
    shown = {"jump": np.where(up, [5, 1], [6, -1]), "aim": np.where(up, 500, 350)}
    play_once(rehearsal, 1000 + up, shown)
    teach_alone(rehearsal, 150)
    played = play_once(rehearsal, 1000 + up, training=False)
    np.testing.assert_array_equal(played["jump"], shown["jump"])
    np.testing.assert_allclose(played["aim"], shown["aim"], atol=15)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", QUICK),
        ("impala", {"batch_size": 64, "horizon": 1}),
        ("dqn", {"batch_size": 128, "warmup": 0, "replay_ratio": 4}),
    ],
)
def test_cloning_and_the_algorithm_train_the_same_weights(algo, settings):
    # Only the teacher knows what to do on one side, and only the reward says so on the other.
    rehearsal = Rehearsal(Discrete(2), Discrete(3), algo, **settings | SMALL | {"cloning": {"epochs": 4}})
    play_once(rehearsal, np.zeros(32), np.full(32, 2))
    for _ in range(60):
        chosen = rehearsal.step(AGENTS, np.full(32, Status.FIRST), np.zeros(32), np.ones(32))
        rehearsal.step(AGENTS, np.full(32, Status.TERMINATED), 2 * (chosen == 1), np.ones(32))
        rehearsal.learn()
    assert play_once(rehearsal, AGENTS % 2, training=False).tolist() == [2, 1] * 16


@pytest.mark.parametrize(("memory", "recalls"), [("lstm", True), ("attention", True), ("none", False)])
def test_a_person_who_takes_over_teaches_what_to_do_with_what_the_agent_saw_before(memory, recalls):
    # The takeover comes in the LSTM's second sequence, whose state has to be made from the first.
    memory = {"kind": memory, "size": 8, "sequence_length": 2, "window": 2}
    rehearsal, cues = (
        Rehearsal(NUMBER, Discrete(2), "bc", memory=memory, **SMALL),
        signs(np.random.default_rng(0)),
    )

    def episode(answers, **options):
        for status, seen, actions in (
            (Status.FIRST, cues, None),
            (0, 0 * cues, None),
            (0, 0 * cues, answers),
        ):
            played = rehearsal.step(
                AGENTS, np.full(32, status), np.zeros(32), seen, actions=actions, **options
            )
            rehearsal.intake.digest()
        rehearsal.step(AGENTS, np.full(32, Status.TERMINATED), np.zeros(32), 0 * cues, **options)
        return played

    episode(cues[:, 0] > 0)
    assert teach_alone(rehearsal, 60)["cloning_steps"] == 32
    assert (episode(None, training=False) == (cues[:, 0] > 0)).all() == recalls


def test_nothing_is_cloned_from_an_episode_that_is_not_for_training_or_once_the_strength_has_run_out():
    cloning = {"strength": {"start": 1, "end": 0, "steps": 32}}
    rehearsal = Rehearsal(Discrete(2), Discrete(2), cloning=cloning)
    before = torch.cat([tensor.flatten() for tensor in rehearsal.network.state_dict().values()])
    for training in (False, True):
        play_once(rehearsal, np.zeros(32), np.ones(32), training=training)
        assert teach_alone(rehearsal, 1) == {}
    assert torch.equal(
        before, torch.cat([tensor.flatten() for tensor in rehearsal.network.state_dict().values()])
    )


def test_only_the_latest_live_play_is_kept_and_a_forbidden_choice_does_no_harm():
    rehearsal = Rehearsal(Discrete(2), Discrete(3), "bc", **SMALL | {"cloning": {"live_rows": 64}})
    for action in (0, 2):
        play_once(rehearsal, np.zeros(32), np.full(32, action), masks=[[1, 1, 0]] * 32)
        metrics = teach_alone(rehearsal, 30)
    assert (metrics["cloning_steps"], metrics["cloning_agreement"]) == (32, 1)
    assert metrics["cloning_loss"] < 1
