import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from sideline.algorithms import ALGORITHMS
from sideline.algorithms.assembly import assemble, assemble_within
from sideline.config.algorithms import SETTINGS
from sideline.config.schema import Limits
from sideline.models import sensors
from sideline_client import Space, Status
from sideline_client.protocol.errors import LimitError, Mismatch
from sideline_client.protocol.spaces import Spaces
from tests.rehearsal import Rehearsal
from tests.teachers import AGENTS, play_once, teach_alone

VECTOR, CHOICE = Space("box", (3,)), Space("discrete", sizes=(2,))
HUGE = {"hidden": [256_256, 256_256]}


def image(side):
    return Space("box", (side, side, 3), dtype="uint8", layout="image_hwc")


def build(observation=VECTOR, action=CHOICE, limits=None, algo="ppo", **settings):
    settings = SETTINGS[algo].model_validate({"algo": algo, **settings})
    return assemble_within(Limits(**limits or {}), "slip", Spaces(observation, action), settings)


@pytest.mark.parametrize(
    "settings",
    [
        *({"algo": algo, "network": HUGE} for algo in ALGORITHMS),
        *({"rewards": {signal: {"network": HUGE}}} for signal in ("curiosity", "rnd", "gail")),
        {"network": {"hidden": [10**30]}},
        {"memory": {"kind": "lstm", "size": 10**6}},
        {"memory": {"kind": "attention", "window": 10**12}},
        {"memory": {"kind": "attention", "size": 1024, "layers": 10**9}},
        {"observation": image(512), "network": {"encoder": "match3"}},
    ],
)
def test_a_network_that_is_too_large_is_refused_before_it_is_allocated(settings):
    with pytest.raises(LimitError, match=r"'slip' would be over limits\.weights.*a layer of"):
        build(**settings)


@pytest.mark.parametrize("algo", ["poca", "sac"])
def test_the_limit_counts_every_weight_and_the_counting_leaves_a_seeded_policy_as_it_was(algo):
    settings = {"algo": algo, "memory": "lstm", "rewards": {"curiosity": {}}, "observation": image(20)}
    torch.manual_seed(0)
    built = build(**settings)
    torch.manual_seed(0)
    unchecked = assemble(built.network.spaces, built.settings)
    torch.testing.assert_close(built.state_dict(), unchecked.state_dict(), rtol=0, atol=0)
    weights = sum(weight.numel() for weight in built.parameters() if weight.requires_grad)
    build(limits={"weights": weights * 1.1 // 1}, **settings)
    with pytest.raises(LimitError):
        build(limits={"weights": weights * 0.9 // 1}, **settings)


def test_counting_the_weights_does_not_load_torchs_compiler():
    # It would add seconds to the start of every policy.
    code = (
        "import sys; from tests.algorithms.test_sizing import build, image;"
        "build(image(20), algo='sac', memory='lstm', rewards={'rnd': {}, 'gail': {'use_vail': True}});"
        "build(algo='poca', memory='attention'); build(algo='dqn'); sys.exit('torch._dynamo' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("key", "settings"),
    [
        ("batch_size", {"batch_size": 10**13}),
        ("batch_size", {"observation": image(128), "limits": {"policy_bytes": 10**8}, "minibatch_size": 8}),
        ("horizon", {"algo": "impala", "horizon": 10**13}),
        ("memory.sequence_length", {"memory": {"kind": "lstm", "sequence_length": 10**13}}),
        ("n_step", {"algo": "dqn", "n_step": 10**13}),
        ("minibatch_size", {"algo": "sac", "minibatch_size": 10**13}),
        ("replay.bytes", {"algo": "dqn", "limits": {"policy_bytes": 10**7}}),
    ],
)
def test_experience_that_could_never_fit_is_refused_with_the_setting_to_lower(key, settings):
    with pytest.raises(LimitError, match=rf"limits\.policy_bytes.*Its {key} takes"):
        build(**settings)


@pytest.mark.parametrize("size", [10**16, 10**30])
def test_a_replay_that_no_machine_could_hold_is_refused(size):
    with pytest.raises((LimitError, Mismatch), match=r"replay\.bytes"):
        build(algo="dqn", replay={"bytes": size, "rows": size})


@pytest.mark.parametrize(
    ("algo", "more"),
    [
        ("ppo", {"epochs": 1, "horizon": 1}),
        ("impala", {"horizon": 1}),
        ("poca", {"epochs": 1, "horizon": 1}),
        ("dqn", {"warmup": 0, "replay_ratio": 1}),
        ("sac", {"warmup": 0, "replay_ratio": 1, "memory": {"kind": "lstm", "sequence_length": 1}}),
    ],
)
def test_minibatch_size_bounds_the_images_in_every_pass_whatever_the_crowd(algo, more, monkeypatch):
    monkeypatch.setattr(sensors, "NUMBERS_AT_ONCE", 1)  # so that a small image counts as a camera's
    rewards = {name: {"epochs": 1} for name in ("curiosity", "rnd", "gail")}
    rehearsal = Rehearsal(
        image(20), Discrete(2), algo, batch_size=8, minibatch_size=4, rewards=rewards, cloning={}, **more
    )
    passes, seen = [], np.zeros((32, 20, 20, 3), np.uint8)
    for module in rehearsal.algorithm.modules():
        if isinstance(module, sensors.Image):
            module.register_forward_pre_hook(lambda _, columns: passes.append(len(columns[0])))
    play_once(rehearsal, seen, AGENTS % 2)
    play_once(rehearsal, seen)
    assert {"gail_loss", "cloning_loss", "value_loss"} <= set(rehearsal.learn())
    assert max(passes) <= 2 * 4  # a step may bring its outcome


def test_normalising_and_learning_in_pieces_changes_no_result(monkeypatch):
    states = []
    for numbers in (sensors.NUMBERS_AT_ONCE, 15):
        monkeypatch.setattr(sensors, "NUMBERS_AT_ONCE", numbers)
        rehearsal = Rehearsal(
            Box(-9, 9, (3,)), Box(-1, 1, (1,)), batch_size=32, minibatch_size=5, epochs=1, horizon=1,
            rewards={"rnd": {}}, cloning={},
        )  # fmt: skip
        seen = np.random.default_rng(0).normal(size=(32, 3)) + AGENTS[:, None]
        play_once(rehearsal, seen, np.sin(seen[:, :1]))
        cloned = teach_alone(rehearsal, 2)
        rehearsal.step(AGENTS, np.full(32, Status.FIRST), np.zeros(32), seen)
        rehearsal.step(AGENTS, np.full(32, Status.TERMINATED), np.zeros(32), -seen)
        learned = rehearsal.algorithm.rewards.learn(rehearsal.algorithm.rewarded_batch(rehearsal.take()))
        states.append((cloned, learned, rehearsal.algorithm.state_dict()))
    torch.testing.assert_close(*states, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"network": {"encoder": "match3"}}, "network.encoder is match3, but has no effect"),
        ({"rewards": {"rnd": {"network": {"encoder": "nature"}}}}, "rewards.rnd.network.encoder is nature"),
        ({"observation": image(20), "network": {"encoder": "nature"}}, "read by the encoder small"),
        ({"observation": image(7), "network": {"encoder": "small"}}, "read as a vector"),
        ({"algo": "sac", "continuous_entropy": -2}, "continuous_entropy has no effect"),
        ({"observation": image(7), "network": {"encoder": "match3"}}, None),
        ({"network": {"encoder": "small"}}, None),
        ({"algo": "sac", "discrete_entropy": 0.5}, None),
        *(({"algo": algo}, None) for algo in ALGORITHMS),
    ],
)
def test_a_setting_that_has_no_effect_is_named(settings, said, caplog):
    build(**settings)
    assert [said in message for message in caplog.messages] == [True] * bool(said)
