import math

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from torch.nn.utils import parameters_to_vector

from sideline.algorithms.loading import load_algorithm
from sideline.config.loading import load_config
from sideline.experience.queue import Demand
from sideline.export.actor import actor_weights
from sideline.learner.registry import Registry
from sideline_client import Space, Status
from sideline_client.acting.checkpoints import ACTOR, Checkpoint
from sideline_client.protocol import sideline_pb2 as pb
from tests.algorithms.test_sac import ZEROS, step
from tests.rehearsal import Rehearsal
from tests.toys import NUMBER

QUICK = {
    "algo": "frugal",
    "network": {"hidden": [32]},
    "critics": [32, 32],
    "minibatch_size": 64,
    "replay_ratio": 8,
    "warmup": 0,
    "learning_rate": 0.01,
    "tau": 0.2,
}


def play(rehearsal, rounds, pay, see=lambda up: up[:, None] * 1.0, ending=Status.TERMINATED, **options):
    """Episodes of one step, each of which shows up or down. Returns the greedy pay, and the last metrics."""
    random = np.random.default_rng(0)
    for _ in range(rounds):
        up = random.random(32) < 0.5
        step(rehearsal, ending, pay(step(rehearsal, Status.FIRST, 0, see(up), **options), up), see(up))
        metrics = rehearsal.learn()
    return np.mean(pay(step(rehearsal, Status.FIRST, 0, see(up), training=False, **options), up)), metrics


def aims(actions, up):
    return 1 - abs(actions[:, 0] - np.where(up, 0.7, -0.5))


@pytest.mark.parametrize(
    ("space", "pay"),
    [
        (MultiDiscrete([3, 4]), lambda a, up: (a == np.where(up[:, None], [2, 0], [0, 3])).mean(1)),
        (  # the best aim depends on the jump
            Dict([("jump", Discrete(2)), ("aim", Box(-1, 1, (1,)))]),
            lambda a, up: (a["jump"] == up) - abs(a["aim"][:, 0] - a["jump"] + 0.5) / 2,
        ),
    ],
)
def test_branches_and_hybrid_actions_are_learned(space, pay):
    assert play(Rehearsal(NUMBER, space, **QUICK), 50, pay)[0] > 0.9


@pytest.mark.parametrize("scale", [1e-4, 1e5])
def test_rewards_of_any_size_are_learned_from_alike(scale):
    rehearsal = Rehearsal(NUMBER, Box(-1, 1, (1,)), **QUICK)
    assert play(rehearsal, 50, lambda actions, up: scale * aims(actions, up))[0] > 0.9 * scale


@pytest.mark.parametrize(
    "sight", [Space("box", (20, 20, 1), layout="image_hwc"), Space("box", (2, 3), layout="entities")]
)
def test_a_camera_and_a_buffer_sensor_are_learned_from(sight):
    def see(up):
        return np.broadcast_to(np.where(up, 0.9, 0.2)[:, None], (32, sight.width)).reshape(32, *sight.shape)

    rehearsal = Rehearsal(sight, Discrete(2), **QUICK | {"learning_rate": 0.002, "replay_ratio": 4})
    assert play(rehearsal, 40, lambda actions, up: actions == up, see)[0] == 1


def test_the_temperatures_are_tuned_to_their_entropies_and_only_legal_choices_count():
    def pay(action, _):
        assert set(action["pick"]) <= {1, 3}
        return (action["pick"] == 3) - 4 * action["aim"][:, 0] ** 2

    space = Dict([("pick", Discrete(5)), ("aim", Box(-1, 1, (1,)))])
    rehearsal = Rehearsal(NUMBER, space, continuous_entropy=-0.5, discrete_entropy=0.5, **QUICK)
    _, metrics = play(rehearsal, 120, pay, masks=np.tile([0, 1, 0, 1, 0], (32, 1)))
    assert metrics["continuous_entropy"] == pytest.approx(-0.5, abs=0.2)
    assert metrics["discrete_entropy"] == pytest.approx(0.5 * math.log(2), abs=0.1)


@pytest.mark.parametrize(("ending", "value"), [(Status.TRUNCATED, 15), (Status.TERMINATED, 3)])
def test_a_time_limit_bootstraps_beyond_any_episodes_return_and_entropy_is_no_part_of_it(ending, value):
    rehearsal = Rehearsal(NUMBER, Discrete(2), gamma=0.8, temperature=1, rewards={"game": 3}, **QUICK)
    _, metrics = play(rehearsal, 50, lambda *_: 1, ending=ending)
    assert metrics["value_mean"] == pytest.approx(value, rel=0.03)


@pytest.mark.parametrize(
    ("ceiling", "demands", "gradient_steps"),
    [
        (32, [Demand.NONE] * 99, 16),
        (32, [Demand.NONE] * 7 + [Demand.WAITING], 7),
        (32, [Demand.WAITING] * 99, 4),
        (32, [Demand.WAITING, Demand.OVERFLOWING], 2),
        (0, [Demand.NONE] * 99, 4),
        (0, [Demand.OVERFLOWING] * 99, 4),
    ],
)
def test_the_replay_ratio_follows_the_demand_only_if_it_has_a_ceiling(ceiling, demands, gradient_steps):
    rehearsal = Rehearsal(NUMBER, Discrete(2), max_replay_ratio=ceiling, n_step=1, **QUICK)
    rehearsal.algorithm.demand = iter(demands).__next__
    assert play(rehearsal, 1, lambda *_: 1)[1]["gradient_steps"] == gradient_steps


@pytest.mark.parametrize(("paced", "demand"), [(True, Demand.WAITING), (False, Demand.OVERFLOWING)])
def test_only_a_game_that_is_never_held_can_cut_an_update_short(paced, demand):
    rehearsal = Rehearsal(NUMBER, Discrete(2), n_step=1, **QUICK)
    intake, receive = rehearsal.intake, rehearsal.intake.receive
    intake.receive = lambda *block: receive(*block, paced=paced)
    assert intake.queue.demand is Demand.NONE
    for _ in range(3):
        step(rehearsal, Status.FIRST, 0, ZEROS)
        step(rehearsal, Status.TERMINATED, 0, ZEROS)
        intake.digest()
    assert intake.queue.demand is demand and not intake.counts.dropped


def test_the_saved_weights_are_an_average_over_the_last_tenth_of_the_run():
    rehearsal = Rehearsal(NUMBER, Discrete(2), n_step=1, **QUICK)
    expected = None
    for updates in range(1, 31):
        play(rehearsal, 1, lambda actions, up: actions == up)
        step(rehearsal, Status.TERMINATED, 0, ZEROS)
        latest = parameters_to_vector(rehearsal.network.parameters()).detach()
        expected = latest if updates <= 10 else expected.lerp(latest, 10 / updates)
    saved = parameters_to_vector(rehearsal.algorithm.saved_network().parameters())
    assert saved.allclose(expected, atol=1e-6) and not saved.allclose(latest, atol=1e-3)


def test_a_checkpoint_plays_and_exports_the_average_and_training_resumes_from_the_latest(tmp_path):
    rehearsal = Rehearsal(NUMBER, Discrete(2), **QUICK)
    play(rehearsal, 30, lambda actions, up: actions == up)
    latest, average = map(actor_weights, (rehearsal.network, rehearsal.algorithm.saved_network()))

    def enroll():
        registry = Registry(load_config({"run_dir": tmp_path, "defaults": QUICK}), "")
        registry.resume(tmp_path)
        return registry.enroll("P", pb.Declare(spaces=rehearsal.spaces.to_proto()))

    policy = enroll()
    policy.algorithm.load_state_dict(rehearsal.algorithm.state_dict())
    checkpoint = Checkpoint.open(policy.save(tmp_path))
    assert checkpoint.read(ACTOR).endswith(average)
    assert actor_weights(load_algorithm(checkpoint).network) == average != latest
    assert enroll().publication.weights == latest
