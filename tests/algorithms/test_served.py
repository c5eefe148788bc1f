"""The algorithms behind a real server: memory in both modes, resuming, and what is refused."""

import json

import numpy as np
import pytest
import safetensors.numpy
from gymnasium.spaces import Box, Discrete

from sideline_client import Client, PolicyClient, SidelineError, Status, Tick
from sideline_client.acting.checkpoints import RECORD, STATE, find_checkpoint
from tests.processes import eventually, policy_status, read_metrics
from tests.toys import NUMBER, first_tick, play_signs

LENGTH, AGENTS = 4, np.arange(48)
FRESH = {"batch_size": 256, "minibatch_size": 128, "horizon": 1}
REPLAYED = {"batch_size": 128, "minibatch_size": 128, "replay_ratio": 4, "warmup": 0, "tau": 0.2}
LEARNERS = {
    "ppo": FRESH | {"epochs": 3},
    "impala": FRESH | {"minibatch_size": 64},
    "dqn": REPLAYED | {"epsilon": 0.5},
    "sac": REPLAYED,
    "frugal": REPLAYED | {"max_replay_ratio": 8, "critics": [32], "n_step": 1},
}
RECALLERS = [(algo, "lstm") for algo in LEARNERS] + [("ppo", "attention"), ("impala", "attention")]
MODES = ["local", "remote"]


def recaller(algo, memory):
    return LEARNERS[algo] | {
        "algo": algo,
        "learning_rate": 0.01,
        "network": {"hidden": [16]},
        "memory": {"kind": memory, "size": 16, "sequence_length": LENGTH, "window": LENGTH},
    }


@pytest.fixture(scope="module")
def server(start_shared_server):
    policies = {
        f"{algo}-{memory}-{mode}": recaller(algo, memory) for algo, memory in RECALLERS for mode in MODES
    }
    return start_shared_server(
        policies=policies
        | {
            "forgetful": recaller("ppo", "none"),
            "dqn": {"algo": "dqn"},
            "sac": {"algo": "sac"},
            "frugal": {"algo": "frugal"},
            "frugal-attention": {"algo": "frugal", "memory": "attention"},
            "idle": recaller("frugal", "none") | {"batch_size": 16, "minibatch_size": 16},
            "dqn-attention": {"algo": "dqn", "memory": "attention"},
            "cramped": {"algo": "dqn", "replay": {"bytes": 1000}},
            "taught": recaller("dqn", "none") | {"batch_size": 16, "replay_ratio": 64},
            "watched": recaller("dqn", "none") | {"batch_size": 16},
            "schooled": recaller("frugal", "none"),
        },
        parameters={"hard": {"lessons": [{"value": 0, "until": {"reward": 0.8, "policy": "schooled"}}, 1]}},
    )


def play_cues(client, squad, random, steps, training=True):
    """The first observation shows a cue, and the last asks for it. Returns the share of right answers."""
    cues = random.integers(2, size=len(AGENTS))
    for step in range(steps):
        observations = np.stack([(2 * cues - 1) * (step == 0), 0 * cues + (step == steps - 1)], 1)
        status = np.full(len(AGENTS), Status.RUNNING if step else Status.FIRST)
        right = (
            client.step({squad: Tick(AGENTS, status, 0 * cues, observations, training=training)})[squad]
            == cues
        )
    status = np.full(len(AGENTS), Status.TERMINATED)
    client.step({squad: Tick(AGENTS, status, 2.0 * right - 1, 0 * observations, training=training)})
    return right.mean()


def train_on_cues(server, policy, mode, rounds):
    """After each round, yields the greedy scores for episodes of 1, L and L + 1 steps."""
    random, lengths = np.random.default_rng(0), (1, LENGTH, LENGTH + 1)
    with Client(server.address, mode, seed=0) as client:
        squad = client.declare(Box(-1, 1, (2,)), Discrete(2), policy)
        for _ in range(rounds):
            for steps in lengths * 2:
                play_cues(client, squad, random, steps)
            yield [play_cues(client, squad, random, steps, training=False) for steps in lengths]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("algo", "memory"), RECALLERS)
def test_a_cue_is_remembered_to_the_end_of_a_sequence_and_past_it(server, algo, memory, mode):
    policy = f"{algo}-{memory}-{mode}"
    # An untrained memory may echo the cue by luck, so the play that explores must have improved as well.
    assert any(
        scores == [1, 1, 1] and policy_status(server, policy)["episode_return_mean"] > 0.4
        for scores in train_on_cues(server, policy, mode, rounds=150)
    )


def test_without_memory_only_a_cue_that_is_still_in_sight_is_answered(server):
    one, *longer = np.mean(list(train_on_cues(server, "forgetful", "local", rounds=20))[10:], axis=0)
    assert one == 1
    assert longer == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize(
    ("policy", "actions", "advice"),
    [
        ("dqn", Box(-1, 1, (2,)), "needs discrete actions.*--algo sac"),
        ("sac", Box(-np.inf, np.inf, (2,)), "needs bounds.*--algo ppo"),
        ("frugal", Box(-np.inf, np.inf, (2,)), "frugal needs bounds.*--algo ppo"),
        ("frugal-attention", Discrete(2), "attention.*--memory lstm"),
        ("dqn-attention", Discrete(2), "attention.*--memory lstm"),
        ("cramped", Discrete(2), r"room for \d+ .*replay.bytes"),
    ],
)
def test_what_cannot_work_is_refused_with_something_that_does(server, policy, actions, advice):
    with Client(server.address) as client, pytest.raises(SidelineError, match=advice):
        client.declare(NUMBER, actions, policy)


def test_a_learner_that_no_batch_waits_for_replays_up_to_its_ceiling(server):
    with Client(server.address, "remote") as client:
        play_signs(client, client.declare(NUMBER, Discrete(2), "idle"), np.random.default_rng(0))
        (line,) = eventually(lambda: read_metrics(server.run_dir, "idle"))
    assert (line["batch_steps"], line["gradient_steps"]) == (16, 8)


def test_frugal_passes_a_lesson_and_learns_the_next_although_it_pays_far_more(server):
    random = np.random.default_rng(0)

    def play(training):
        """The hard lesson shows a sign that the easy one never did. Returns its share of right answers."""
        signs = random.choice([-1, 1] if client.parameters["hard"] else [1], (len(AGENTS), 1))
        right = client.step({squad: first_tick(signs, training=training)})[squad] == (signs[:, 0] < 0)
        pay, status = np.where(signs[:, 0] < 0, 30.0, 1.0) * right, np.full(len(AGENTS), Status.TERMINATED)
        client.step({squad: Tick(AGENTS, status, pay, signs, training=training)})
        return right.mean() * (signs < 0).any()

    with Client(server.address, "remote", seed=0) as client:
        squad = client.declare(NUMBER, Discrete(2), "schooled")
        assert not client.parameters["hard"]
        assert any(play(training=True) > 0.9 and play(training=False) == 1 for _ in range(2000))


@pytest.mark.parametrize("mode", MODES)
def test_episodes_that_are_not_for_training_stay_out_of_the_replay(server, mode):
    random = np.random.default_rng(0)
    with Client(server.address, mode) as client:
        squad = client.declare(NUMBER, Discrete(2), "watched")
        before = policy_status(server, "watched")["iteration"]
        for _ in range(3):
            play_signs(client, squad, random, training=False)
        play_signs(client, squad, random)
    policy_status(server, "watched", lambda status: status["iteration"] > before)
    (line,) = eventually(lambda: read_metrics(server.run_dir, "watched")[before:])
    assert (line["env_steps"], line["replay_rows"]) == (16 * (before + 1), 32 * (before + 1))


def test_dqn_learns_from_logged_actions_alone(server):
    random = np.random.default_rng(0)
    spaces = {"observation_space": NUMBER, "action_space": Discrete(3), "behavior": "taught"}
    with PolicyClient(server.address, inference_mode="remote", **spaces) as client:
        for sign, action in zip(random.choice([-1, 1], 400), random.integers(3, size=400), strict=True):
            episode = client.start_episode()
            client.log_action(episode, [sign], action)
            client.log_returns(episode, float(action == sign + 1))
            client.end_episode(episode, [0])
        actions = [
            client.get_action(client.start_episode(training_enabled=False), [sign]) for sign in (-1, 1)
        ]
    assert actions == [0, 2]


def test_resuming_restores_everything_and_owes_no_updates_for_the_steps_before(start_server):
    dqn = REPLAYED | {"algo": "dqn", "batch_size": 100, "minibatch_size": 10, "replay_ratio": 2}
    dqn["epsilon"] = {"start": 1, "end": 0, "steps": 500}
    dqn["learning_rate"] = {"start": 0.002, "end": 0, "steps": 2_000_000}
    random = np.random.default_rng(0)

    def train(server, policy, batches):
        done = len(read_metrics(server.run_dir, policy))
        with Client(server.address) as client:
            squad = client.declare(NUMBER, Discrete(2), policy)
            for lines in range(done + 1, done + batches + 1):
                play_signs(client, squad, random, episodes=100)
                eventually(lambda lines=lines: len(read_metrics(server.run_dir, policy)) == lines)

    server = start_server(defaults=dqn)
    for policy in ("idle", "old"):
        train(server, policy, batches=4)
    server.stop()
    stopped, record = (
        find_checkpoint(server.run_dir, "idle"),
        find_checkpoint(server.run_dir, "old").path / RECORD,
    )
    record.write_text(json.dumps(json.loads(record.read_bytes()) | {"env_steps": 1_000_000}))

    server = start_server(defaults=dqn)
    with Client(server.address, seed=0) as client:
        # One step makes no update, but does make a new checkpoint. Epsilon is 0.2, so a tenth go astray.
        squad = client.declare(NUMBER, Discrete(2), "idle")
        tick = first_tick(np.ones((4000, 1)), training=np.arange(4000) == 0, explore=True)
        assert (client.step({squad: tick})[squad] == 0).mean() == pytest.approx(0.1, abs=0.02)
    train(server, "old", batches=1)
    server.stop()

    resumed = find_checkpoint(server.run_dir, "idle")
    assert (stopped.env_steps, resumed.env_steps) == (400, 401)
    before, after = (safetensors.numpy.load(checkpoint.read(STATE)) for checkpoint in (stopped, resumed))
    assert before["optimizer.steps"] == 80
    assert not np.array_equal(before["target.torso.0.weight"], before["network.torso.0.weight"])
    np.testing.assert_equal(after, before)
    line = read_metrics(server.run_dir, "old")[-1]
    assert (line["env_steps"], line["gradient_steps"], line["epsilon"]) == (1_000_100, 20, 0)
    assert line["learning_rate"] == pytest.approx(0.001, rel=1e-3)
