"""The old policy teaches the new one on the live game, and lets go."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
import yaml
from gymnasium.spaces import Box, Discrete
from torch.nn.utils import parameters_to_vector

from sideline.adapt.grafting import TRIED
from sideline.adapt.teacher import Labeller
from sideline.algorithms.imitation.cloning import retrace
from sideline.config.loading import load_config
from sideline.models.batch import Batch
from sideline_client import Client, SidelineError, Status
from sideline_client.acting.checkpoints import find_checkpoint
from tests.adapt.heirs import play, start
from tests.crafted import craft, save
from tests.processes import read_metrics
from tests.toys import NUMBER, QUICK, play_signs

TWO = Box(-np.inf, np.inf, (2,))
SMALL = {"batch_size": 256, "epochs": 4, "minibatch_size": 128}


def signs(random, numbers=1, steps=4):
    return random.choice([-1.0, 1.0], (steps, 256, numbers)) * random.uniform(0.5, 1.5, (steps, 256, numbers))


def for_the_sign(observations, actions):
    return actions[:, 0] == (observations[:, 0] > 0)


def score(observations, actions):
    return np.mean([for_the_sign(*step) for step in zip(observations, actions, strict=True)])


@pytest.fixture
def expert(tmp_path):
    """A run whose policy is sure of action 1 for a positive number, and of action 0 for a negative one."""
    old = craft(NUMBER, Discrete(2), network={"hidden": [2]})
    state = old.algorithm.state_dict()
    for tensor in old.network.state_dict().values():
        tensor.zero_()
    state["network.sensors.leaves.0.deviation"].fill_(1)
    state["steps_observed"].fill_(1_000_000)
    state["network.torso.0.weight"][:, 0] = torch.tensor([0.5, 4])
    state["network.head.output.weight"][:, 1] = torch.tensor([-4.0, 4.0])
    save(old, tmp_path / "old")
    return tmp_path / "old"


@pytest.mark.parametrize("algo", ["ppo", "dqn"])
def test_the_skill_outlasts_a_network_that_starts_without_it_and_a_resume(expert, tmp_path, algo):
    random, run = np.random.default_rng(0), tmp_path / "run"
    settings = {"algo": algo, "init_path": expert, "init_steps": 3000, "network": {"hidden": [1, 16]}}
    settings |= SMALL if algo == "ppo" else {"replay_ratio": 2}
    progress = []
    while 1 not in progress:
        policy = start(run, NUMBER, Discrete(2), **settings)  # each iteration is another day's
        actions, metrics = play(policy, observations := signs(random), for_the_sign)
        assert score(observations, actions) > 0.95
        progress.append(metrics["handover_progress"])
        last = policy.save(run)
        shutil.rmtree(expert, ignore_errors=True)
    assert progress == sorted(progress)
    assert progress[0] == 0 < progress[-2] < 1
    assert not list(last.glob("handover*"))
    actions, metrics = play(start(run, NUMBER, Discrete(2), **settings), observations)
    assert score(observations, actions) > 0.95
    assert "handover_progress" not in metrics


def test_an_update_cannot_take_the_policy_far_from_the_old_one_until_that_lets_go(expert, tmp_path):
    def for_the_other_sign(observations, actions):
        return ~for_the_sign(observations, actions)

    scores = []
    for steps in (1_000_000, 1):
        random, settings = np.random.default_rng(0), SMALL | {"learning_rate": 0.1, "entropy": 1}
        policy = start(tmp_path, NUMBER, Discrete(2), init_path=expert, init_steps=steps, **settings)
        for _ in range(8):
            actions, _ = play(policy, observations := signs(random), for_the_other_sign)
        scores.append(score(observations, actions))
    assert scores[0] > 0.95 and scores[1] < 0.6


@pytest.mark.parametrize("algo", ["sac", "frugal"])
def test_a_policy_that_climbs_its_critics_lets_them_learn_first(tmp_path, algo):
    old = save(craft(NUMBER, Discrete(2), algo=algo), tmp_path / "old").path
    settings = {"algo": algo, "init_steps": 10 * 1024, "replay_ratio": 1, "max_replay_ratio": 0, "warmup": 0}
    policy, random = start(tmp_path, NUMBER, Discrete(2), init_path=old, **settings), np.random.default_rng(0)
    parts, shares = (policy.algorithm.network, policy.algorithm.critics), []
    for _ in range(11):
        before = [parameters_to_vector(part.parameters()).detach() for part in parts]
        play(policy, signs(random), for_the_sign)
        moves = [
            (parameters_to_vector(p.parameters()) - b).abs().max() for p, b in zip(parts, before, strict=True)
        ]
        shares.append((moves[0] / moves[1]).item())
    assert shares[0] < 0.05 and shares[-1] > 0.5


def test_a_dip_in_the_return_starts_the_letting_go_again(expert, tmp_path):
    settings = SMALL | {"epochs": 1, "learning_rate": 0, "init_steps": 4096}
    policy, random = (
        start(tmp_path, NUMBER, Discrete(2), init_path=expert, **settings),
        np.random.default_rng(0),
    )
    pays = [partial(lambda mean, *_: random.normal(mean, 1, 256), mean) for mean in (1, 1, 0.5, 0.5, 2)]
    progress = [play(policy, signs(random), pay)[1]["handover_progress"] for pay in pays]
    assert progress == [0.25, 0.5, 0, 0.25, 0.5]  # a return that stays low with the old habits is the game's


def test_a_new_number_gets_statistics_of_its_own_and_the_old_ones_stay(expert, tmp_path):
    policy = start(tmp_path, TWO, Discrete(2), init_path=expert, **SMALL)
    observations = np.random.default_rng(0).normal([3, 500], [1, 20], (4, 256, 2))
    play(policy, observations)
    sensor = policy.algorithm.network.sensors.parts[0]
    np.testing.assert_allclose([sensor.mean, sensor.deviation], [[0, 500], [1, 20]], atol=0.01, rtol=0.05)


def test_a_new_choice_is_tried_even_where_the_old_policy_is_sure(tmp_path):
    old = craft(TWO, Discrete(2), network={"hidden": [32]})
    old.network.head.output.weight.data *= 20
    old.algorithm.steps_observed.fill_(1_000_000)
    policy = start(
        tmp_path, TWO, Discrete(4), init_path=save(old, tmp_path / "old").path, **SMALL, learning_rate=0
    )
    observations = signs(np.random.default_rng(0), numbers=2, steps=8)
    at_first, later = ((play(policy, observations)[0] >= 2).mean() for _ in range(2))
    assert at_first < TRIED / 4
    assert later == pytest.approx(TRIED, rel=0.4)


def test_a_teachers_memory_lasts_from_batch_to_batch():
    rehearsal = craft(
        NUMBER, Discrete(2), memory={"kind": "lstm", "sequence_length": 2}, batch_size=4, horizon=1
    )
    network, observations = rehearsal.network, np.random.default_rng(0).normal(size=(24, 1, 1))
    label, carried, blank = Labeller(network, rehearsal.algorithm.batch_spec.lookback), [], []
    for age, seen in enumerate(observations):
        rehearsal.step([0], [Status.RUNNING if age else Status.FIRST], [0], seen)
        if segments := rehearsal.take():
            batch = Batch.of(segments, network.layout)
            forgetful = retrace(network, segments, batch, torch.zeros(1, network.state_size))[0]
            for errors, labels in ((carried, label(segments, batch)), (blank, forgetful)):
                logp = network.head.distribution(labels, batch.mask).log_prob(batch.sample)
                errors.append(float((logp - batch.logp)[batch.learn].abs().max()))
    assert max(carried) < 1e-5 and max(blank) > 1e-2


def test_a_run_cannot_be_set_aside_to_start_from_itself(expert):
    with pytest.raises(SidelineError, match="Choose another --run-dir"):
        load_config({"run_dir": expert, "restore": False, "defaults": {"init_path": expert}})


def test_games_in_both_modes_play_on_while_the_new_policy_takes_over(expert, start_server):
    heir = QUICK | {"batch_size": 1024, "init_path": expert, "init_steps": 1, "network": {"hidden": [1, 8]}}
    server, random = (
        start_server(defaults=heir | {"memory": {"kind": "lstm", "size": 4}}),
        np.random.default_rng(0),
    )
    with Client(server.address, "local") as local, Client(server.address, "remote") as remote:
        games = [(client, client.declare(TWO, Discrete(2))) for client in (local, remote)]
        scores = []
        while len(read_metrics(server.run_dir)) < 8:
            scores += [play_signs(client, squad, random, episodes=256) for client, squad in games]
    server.stop()
    assert min(scores) > 0.9
    assert "handover.json" not in find_checkpoint(server.run_dir).sha256


def test_a_dry_run_prints_what_would_be_kept_below_a_config(expert, sideline, tmp_path):
    printed = sideline("train", "--env", "CartPole-v1", "--init-from", expert, "--dry-run").finish()
    assert "\n#   new      observation 0: numbers 1-3\n" in printed
    config = "\n".join(line for line in printed.splitlines() if "ambiguous" not in line)
    assert yaml.safe_load(config)["defaults"]["network"]["hidden"] == [2]
    assert not (tmp_path / "runs").exists()
