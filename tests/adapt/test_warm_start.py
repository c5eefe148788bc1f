"""A new policy acts as the old one did, wherever the change allows it."""

import logging

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple

from sideline.algorithms.loading import load_algorithm
from sideline.export.actor import actor_weights
from sideline_client import Policy, SidelineError, Space
from sideline_client.acting.checkpoints import Checkpoint
from tests.adapt.heirs import published, start
from tests.crafted import craft, save

ROWS = 32
RANDOM = np.random.default_rng(0)
HYBRID = Tuple([Box(-1, 1, (2,)), MultiDiscrete([3, 2])])


def numbers(*shape):
    return Box(-np.inf, np.inf, shape)


def pixels(*shape):
    return Box(0, 255, shape, np.uint8)


def entities(*shape):
    return Space("box", shape, layout="entities")


def seen(*shape):
    return RANDOM.normal(size=(ROWS, *shape)).astype(np.float32)


def greedy(actor, observations, steps=3):
    """The last actions, [rows, width], of episodes that show the same throughout."""
    spaces = actor.spaces
    inputs = dict(zip(actor.observation_names, spaces.observation_columns(observations, ROWS), strict=True))
    widths = {"noise": spaces.noise_width, "state": actor.state_size, "prev_action": spaces.action.width}
    inputs |= {name: np.zeros((ROWS, width), np.float32) for name, width in widths.items()}
    inputs |= {
        "mask": np.ones((ROWS, sum(spaces.branches)), np.uint8),
        "prev_reward": np.ones(ROWS, np.float32),
    }
    for _ in range(steps if actor.state_size else 0):
        inputs["prev_action"], inputs["state"] = actor.run(inputs, ["action", "next_state"])
    return actor.run(inputs, ["action"])[0]


@pytest.fixture
def inherit(tmp_path, caplog):
    """Gives the old policy's rehearsal, and the new policy."""

    def inherit(old_spaces, new_spaces, old=None, **new):
        caplog.set_level(logging.INFO, "sideline")
        donor = craft(*old_spaces, **old or {})
        for name, tensor in donor.algorithm.state_dict().items():
            if name.startswith("critic") and "bias" in name:  # or it would count as untrained
                tensor.normal_()
        save(donor, tmp_path / "old")
        return donor, start(tmp_path / "new", *new_spaces, init_path=tmp_path / "old", **new)

    return inherit


A, B, C, JUNK = seen(3), seen(2), seen(3), seen(4)
IMAGE, TILES = (RANDOM.integers(0, 256, (ROWS, side, side, 3), np.uint8) for side in (20, 4))
KIND, CROWD = RANDOM.integers(0, 3, ROWS), seen(5, 3)
SENSORS = {
    "added by name": ({"b": A}, {"a": C, "b": A}, {}),
    "reordered by name": ({"a": A, "c": C}, {"c": C, "a": A}, {}),
    "added by shape": ((A, B), (JUNK, A, B), {}),
    "reordered by shape": ((A, B), (B, A), {}),
    "grown": (A, np.hstack([A, B]), {}),
    "grown to another's size": ((B, A), (np.hstack([B, C[:, :1]]), np.hstack([A, C[:, :1]])), {}),
    "grown in each row": (CROWD[:, :2, :2], CROWD[:, :3], {}),
    "renamed": ({"a": A}, {"b": C, "c": A}, {"c": "a"}),
    "inserted": (A, np.hstack([A[:, 2:], B, A[:, :2]]), {0: {"places": [2, "new", "new", "0-1"]}}),
    "split": (np.hstack([A, B]), {"a": A, "b": B}, {"a": {"was": 0}, "b": {"was": 0, "places": ["3-4"]}}),
    "grown in a stack": (np.hstack([A, C]), np.hstack([A, B, C, B]), {0: {"stack": 2}}),
    "stacked": (A, np.hstack([C, A]), {0: {"stack": [1, 2]}}),
    "more channels": (IMAGE[..., :1], IMAGE, {}),
    "more channels in a small grid": (TILES[..., :2], TILES, {}),
    "a camera added": (A, (IMAGE, A), {}),
    "twice as sharp": (
        np.full_like(IMAGE, 1) * IMAGE[:, :1, :1],
        IMAGE[:, :1, :1].repeat(40, 1).repeat(40, 2),
        {},
    ),
}


def space_of(value):
    if isinstance(value, dict):
        return Space(
            "dict", parts=tuple(Space("box", part.shape[1:], name=key) for key, part in value.items())
        )
    if isinstance(value, tuple):
        return Space("tuple", parts=tuple(map(space_of, value)))
    if value.dtype == np.uint8:
        return Space("box", value.shape[1:], dtype="uint8", layout="image_hwc")
    return Space("box", value.shape[1:])


@pytest.mark.parametrize("change", SENSORS)
def test_a_changed_sensor_changes_no_action(inherit, change):
    before, after, keys = SENSORS[change]
    wide = Box(-1e5, 1e5, (2,))
    old, new = inherit((space_of(before), wide), (space_of(after), wide), init_match={"observations": keys})
    np.testing.assert_allclose(greedy(published(new), after), greedy(old.actor, before), rtol=1e-4, atol=5)


@pytest.mark.parametrize("kind", ["separate", "joint"])
def test_entities_may_grow_in_number_and_in_features_and_a_kind_in_values(inherit, kind):
    before = Space(
        "tuple", parts=(Space("discrete", sizes=(3,)), Space("box", (3,)), entities(5, 3), entities(2, 2))
    )
    after = Space(
        "tuple", parts=(Space("discrete", sizes=(5,)), Space("box", (5,)), entities(2, 2), entities(7, 4))
    )
    old, new = inherit((before, HYBRID), (after, HYBRID), {"network": {"hidden": [16], "entities": kind}})
    crowd, pair = np.pad(np.dstack([CROWD, seen(5, 1)]), ((0, 0), (0, 2), (0, 0))), seen(2, 2)
    expected = greedy(old.actor, (KIND, A, CROWD, pair))
    np.testing.assert_allclose(
        greedy(published(new), (KIND, np.hstack([A, B]), pair, crowd)), expected, atol=1e-4
    )


def test_a_sensor_that_is_gone_reads_as_its_mean(inherit):
    old, new = inherit((space_of((A, B)), HYBRID), (numbers(2), HYBRID))
    mean = old.network.sensors.parts[0].mean.expand(ROWS, -1).numpy()
    np.testing.assert_allclose(greedy(published(new), B), greedy(old.actor, (mean, B)), atol=1e-5)


LSTM = {"kind": "lstm", "size": 6, "prev_action": True, "prev_reward": True}


@pytest.mark.parametrize(
    "model",
    [
        {},
        {"algo": "sac"},
        {"algo": "poca"},
        {"memory": LSTM},
        {"memory": LSTM | {"kind": "attention", "size": 8}},
    ],
)
def test_new_actions_start_at_rest_and_new_choices_are_never_the_greedy_ones(inherit, model, caplog):
    more = Tuple([MultiDiscrete([5, 2, 4]), Box(-1, 1, (3,))])
    old, new = inherit((numbers(3), HYBRID), (numbers(5), more), model, algo=model.get("algo", "ppo"))
    actions = greedy(published(new), np.hstack([A, B]))
    np.testing.assert_allclose(actions[:, [3, 4, 0, 1]], greedy(old.actor, A), atol=1e-5)
    assert not actions[:, [2, 5]].any()
    assert "It plays as the old policy did" in caplog.text


def test_dqn_keeps_its_values_and_explores_no_more_than_it_had_come_to(inherit):
    spaces = (numbers(3), Discrete(3)), (numbers(5), Discrete(5, start=-1))
    old, new = inherit(*spaces, {"algo": "dqn", "epsilon": {"start": 1, "end": 0.1, "steps": 9}}, algo="dqn")
    np.testing.assert_array_equal(greedy(published(new), np.hstack([A, B])), greedy(old.actor, A))
    assert new.algorithm.network.head.epsilon.item() == pytest.approx(0.1)
    assert actor_weights(new.algorithm.target) == actor_weights(new.algorithm.network)


def test_actions_may_go_and_their_bounds_may_move(inherit):
    before = Dict([("jump", Discrete(2)), ("push", Box(-50, 50, (2,))), ("turn", Discrete(3))])
    old, new = inherit(
        (numbers(3), before), (numbers(3), Dict([("turn", Discrete(3)), ("push", Box(-90, 200, (1,)))]))
    )
    actions = dict(zip(new.codec.spaces.action.leaves, greedy(published(new), A).T, strict=True))
    actions, expected = {leaf.name: column for leaf, column in actions.items()}, greedy(old.actor, A)
    np.testing.assert_array_equal(actions["turn"], expected[:, 3])
    np.testing.assert_allclose(actions["push"].clip(-50, 50), expected[:, 1], atol=1e-3)


RELU = {"network": {"hidden": [8], "activation": "relu"}}


@pytest.mark.parametrize(
    ("old", "new", "is_exact"),
    [
        ({}, {"network": {"hidden": [40]}}, True),
        (RELU, {"network": {"hidden": [12, 8, 20]}}, True),
        ({}, {"memory": LSTM}, True),
        ({}, {"memory": "attention"}, True),
        ({"memory": {"kind": "lstm", "size": 4}}, {"memory": LSTM, "network": {"hidden": [20]}}, True),
        ({}, {"algo": "impala"}, True),
        ({}, {"network": {"hidden": [16, 16]}}, False),
        ({}, {"network": {"hidden": [8]}}, False),
        ({}, {"network": {"normalize": False}}, False),
        ({"network": {"normalize": False}}, {"network": {"normalize": True}}, False),
        ({}, {"algo": "sac", "memory": LSTM}, False),
        ({"algo": "sac"}, {}, False),
        ({"memory": LSTM}, {"memory": "none"}, False),
    ],
)
def test_whatever_the_new_model_the_game_gets_the_old_actions_at_first(inherit, old, new, is_exact, caplog):
    old, new = inherit((numbers(3), HYBRID), (numbers(3), HYBRID), old, **new)
    np.testing.assert_allclose(greedy(published(new), A), greedy(old.actor, A), atol=1e-5)
    assert ("the old policy plays until" not in caplog.text) == is_exact
    assert (new.publication.weights == actor_weights(new.algorithm.network)) == is_exact


def test_a_dqn_teaches_a_policy_with_a_continuous_action_that_it_could_not_take(inherit):
    more = Tuple([Discrete(3), Box(-1, 1, (1,))])
    old, new = inherit((numbers(3), Discrete(3)), (numbers(3), more), {"algo": "dqn"})
    np.testing.assert_array_equal(greedy(published(new), A)[:, :1], greedy(old.actor, A))


@pytest.mark.parametrize("algo", ["ppo", "sac", "frugal"])
def test_a_critic_keeps_its_values(tmp_path, algo):
    old = craft(numbers(3), Tuple([Box(-1, 1, (1,)), Discrete(2)]), algo)
    for tensor in old.algorithm.state_dict().values():
        tensor.add_(torch.rand_like(tensor) / 4 if tensor.is_floating_point() else 7)
    settings = {"algo": algo, "network": {"hidden": [24]}, "init_path": save(old, tmp_path / "old").path}
    new = start(tmp_path, numbers(5), Tuple([Box(-1, 1, (2,)), Discrete(3)]), **settings).algorithm
    before, after, second = torch.tensor(A), torch.tensor(np.hstack([A, B])), torch.eye(3)[[1] * ROWS]
    if algo == "ppo":
        expected, values = old.algorithm.critic.value(before), new.critic.value(after)
    elif algo == "sac":
        expected = old.algorithm.critics(before, before[:, :1], [second[:, :2]])
        values = new.target(after, before[:, :2], [second])
    else:
        expected, values = (
            old.algorithm.critics(before, before[:, :1]),
            new.target(after, before[:, :2])[:, :, :3],
        )
        torch.testing.assert_close(new.value_range.state_dict(), old.algorithm.value_range.state_dict())
    torch.testing.assert_close(values, expected)
    assert (new.steps_observed, new.optimizer.steps) == (7, 0)


def test_a_critic_that_was_never_trained_counts_as_new(tmp_path, caplog):
    caplog.set_level(logging.INFO, "sideline")
    start(tmp_path, numbers(3), HYBRID, init_path=save(craft(numbers(3), HYBRID), tmp_path / "old").path)
    assert "  new      critic" in caplog.text


def test_a_vector_with_no_statistics_may_as_well_be_a_stack(inherit, caplog):
    inherit((numbers(4), HYBRID), (numbers(6), HYBRID), {"network": {"normalize": False}})
    assert "If it is stacked, set init_match.observations.0.stack." in caplog.text


def test_the_report_says_what_was_kept_what_is_new_and_what_was_dropped(inherit, caplog):
    before = Dict({"ball": numbers(3), "clock": numbers(1)}), MultiDiscrete([3, 2])
    after = Dict({"ball": numbers(5), "rays": numbers(4)}), MultiDiscrete([4, 2, 5])
    inherit(before, after, network={"hidden": [32]}, rewards={"rnd": {}})
    assert caplog.messages[0].splitlines()[1:-1] == [
        "  kept     observation 'ball' [5], which was [3]",
        "  kept     action 0 [4], which was [3]",
        "  kept     action 1 [2]",
        "  kept     critic",
        "  changed  network.hidden from [16] to [32]",
        "  new      observation 'ball': numbers 3-4",
        "  new      observation 'rays' [4]",
        "  new      action 0: choices 3",
        "  new      action 2 [5]",
        "  new      rewards.rnd",
        "  dropped  old observation 'clock' [1]",
    ]


@pytest.mark.parametrize(
    ("before", "after", "doubt", "keys"),
    [
        (A, (C, A), "that may be observation 1. See init_match.observations.0.was", {1: 0}),
        ((A, C), C, "it may be the old observation 1", {0: 1}),
        ({"a": A, "b": B}, {"c": A, "b": B}, "set init_match.observations.c.was=a", {"c": "new"}),
        (A, B, "set init_match.observations.0.places", {0: {"places": ["1-2"]}}),
        (A, np.hstack([C, A]), "set init_match.observations.0.stack=[1,2]", {0: {"stack": 1}}),
    ],
)
def test_an_ambiguous_match_is_warned_of_until_a_key_settles_it(
    inherit, tmp_path, caplog, before, after, doubt, keys
):
    inherit((space_of(before), HYBRID), (space_of(after), HYBRID))
    assert "ambiguous" in caplog.messages[-1]
    assert doubt in caplog.messages[-1]
    caplog.clear()
    start(tmp_path, space_of(after), HYBRID, init_path=tmp_path / "old", init_match={"observations": keys})
    assert "ambiguous" not in caplog.text.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("offsets", "new_numbers"), [([0, 5, 0, 5], "2, 5"), ([0, 5, 9, 2], "4-5"), ([0] * 4, "4-5")]
)
def test_a_stack_is_told_by_statistics_that_repeat(tmp_path, caplog, offsets, new_numbers):
    caplog.set_level(logging.INFO, "sideline")
    old = craft(numbers(4), HYBRID)
    sensor = old.network.sensors.parts[0]
    sensor.observe(torch.tensor(RANDOM.normal(offsets, 1, (2000, 4))), seen=0)
    start(tmp_path, numbers(6), HYBRID, init_path=save(old, tmp_path / "old").path)
    assert f"observation 0: numbers {new_numbers}\n" in caplog.text


@pytest.mark.parametrize(
    ("space", "keys", "cause"),
    [
        (pixels(20, 20, 3), {}, "no observation is left of it"),
        (numbers(4), {"eye": 0}, "names the observation 'eye', but the game has only: 0"),
        (numbers(4), {0: 2}, "the old policy has only: 0"),
        (numbers(4), {0: {"places": ["1-3"]}}, "has 1-3, but the old places are 0-2"),
        (numbers(4), {0: {"places": [1, 1]}}, "no old one twice"),
        (numbers(4), {0: {"stack": 2}}, "do not divide into 2 and 2 frames"),
        (pixels(20, 20, 3), {0: 0}, "it has channels, but the old observation 0 has numbers"),
    ],
)
def test_a_match_that_cannot_be_is_refused_with_its_cause(inherit, space, keys, cause):
    with pytest.raises(SidelineError, match=f"cannot start from .*old.*{cause}"):
        inherit((numbers(3), HYBRID), (space, HYBRID), init_match={"observations": keys})


def test_a_checkpoint_holds_the_new_policy_even_while_the_old_one_plays(inherit, tmp_path):
    _, new = inherit((numbers(3), HYBRID), (numbers(3), HYBRID), algo="sac")
    checkpoint = Checkpoint.open(new.save(tmp_path / "new"))
    assert checkpoint.read("actor.onnx").endswith(actor_weights(load_algorithm(checkpoint).network))
    assert Policy.from_checkpoint(checkpoint.path).compute_actions(A)[0][0].shape == (ROWS, 2)
