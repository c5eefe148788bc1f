"""The C# interpreter, and games that play exported files with no server."""

import numpy as np
import pytest

from sideline_client import Policy, Space
from tests.crafted import craft
from tests.processes import ROOT
from tests.unity import zoo
from tests.unity.mock import COUNTER, counter_policy, plain_file, split

VECTORS = ROOT / "clients" / "vectors"


@pytest.fixture
def write(tmp_path):
    def written(data, name="Counter"):
        (path := tmp_path / f"{name}.bytes").write_bytes(data)
        return path

    return written


@pytest.fixture(scope="module")
def zoo_policy(tmp_path_factory):
    memory = {"kind": "lstm", "size": 8, "prev_action": True, "prev_reward": True}
    rehearsal = craft(zoo.SPACES.observation, zoo.SPACES.action, memory=memory)
    (path := tmp_path_factory.mktemp("zoo") / "Zoo.bytes").write_bytes(plain_file(rehearsal))
    return Policy(rehearsal.actor), path


@pytest.fixture(scope="module")
def ball_policy():
    return plain_file(craft(Space("box", (8,)), Space("box", (2,), low=(-1,), high=(1,))))


def test_every_kind_of_policy_agrees_with_onnx_runtime(game):
    errors = {path.stem: game.do("vectors", file=path)["errors"] for path in VECTORS.glob("*.plain")}
    assert len(errors) > 10
    assert {name: worst for name, worst in errors.items() if not np.max(worst) <= 1e-4} == {}


def test_every_damaged_vector_is_refused(game):
    refusals = {path.stem: game.do("load", file=path)["refusal"] for path in VECTORS.glob("damaged/*")}
    assert len(refusals) > 30
    assert [name for name, (refusal,) in refusals.items() if not refusal] == []


@pytest.mark.parametrize("name", ["attention", "camera", "hybrid"])
def test_an_actor_that_is_damaged_at_random_is_refused_or_keeps_to_its_memory(game, name):
    (refused,) = game.do("damage", file=VECTORS / f"{name}.plain", count=400)["refused"]
    assert 0 < refused < 400


@pytest.mark.parametrize(
    ("runtime", "version"), [("mono", "2.0.1"), ("mono", "3.0.0"), ("dotnet", "4.0.0"), ("dotnet", "4.1.0")]
)
def test_an_exported_file_plays_as_its_policy_does_under_each_ml_agents(
    start_game, zoo_policy, runtime, version
):
    (policy, file), game = zoo_policy, start_game(runtime, ML_AGENTS=version)
    game.do("play", file=file)
    played = game.do("step", count=9)
    for seat, length in enumerate(zoo.LENGTHS):
        state, expected = None, []
        for step in range(9):
            row, age = 1 + step + step // length, step % length
            action, state, _ = policy.compute_single_action(
                zoo.observation(seat, row),
                state if age else None,
                prev_reward=zoo.PAY if age else 0,
                mask=zoo.mask(seat, row),
            )
            expected.append(np.concatenate(action))
        np.testing.assert_allclose(played[f"actions{seat}"], expected, atol=1e-4)
    assert game.log == []


def test_an_agent_repeats_its_action_between_decisions(game, zoo_policy):
    game.do("play", file=zoo_policy[1], period=2)
    first, again, second, _ = game.do("step", count=4)["actions0"]
    assert first == again != second


def test_a_file_is_played_greedily_unless_it_is_asked_to_explore(game, write):
    def choices(**options):
        game.do("open", file=file, length=1, **options)
        return {action for (action,) in game.do("step", count=200)["actions"]}

    file = write(plain_file(craft(COUNTER.observation, COUNTER.action)))
    assert len(choices()) == 1
    assert len(choices(explore=True)) == len(choices(purpose="explore")) == 3


def test_a_running_game_allocates_nothing(game, write, ball_policy):
    game.do("play", scene="Ball", agents=20, file=write(ball_policy, "3DBall"))
    game.do("step", count=300)
    (allocated,) = game.do("time", count=300)["bytes"]
    assert game.log == []
    assert sum(allocated) == 0


@pytest.mark.parametrize(
    ("damage", "options", "line"),
    [
        (lambda file: file[:-1], {}, "cannot be used: the plain actor has .* bytes of weights"),
        (lambda file: b"\x08\x09" + file, {}, "does not begin as one. Write it with `sideline export"),
        (bytes, {"size": 5}, r"takes floats of shape \[2] as observation 0, but the game has .* \[5]"),
    ],
)
def test_a_file_that_cannot_play_gives_one_line_and_no_actions(game, write, damage, options, line):
    game.do("open", file=write(damage(counter_policy(1))), **options)
    assert game.do("step", count=3)["actions"] == [[None]] * 3
    game.assert_one_error(f"Behavior 'Counter': the exported file .*{line}")


def test_a_file_for_other_sensors_names_the_sensor(game, write):
    game.do("play", scene="Ball", file=write(counter_policy(1), "3DBall"))
    game.do("step", count=20)
    game.assert_one_error(r"\[2] as observation 0 \('VectorSensor'\), but the game has .* \[8]")


def test_actions_that_are_not_finite_never_reach_the_game(game, write, ball_policy):
    graph, block = split(ball_policy)
    game.do("play", scene="Ball", file=write(graph + b"\xff" * len(block), "3DBall"))
    assert game.do("step", count=300)["episodes"]  # a ball at NaN would never drop
    game.assert_one_error("Behavior '3DBall': the policy gave an action that is not finite")


def test_with_no_address_and_no_file_of_the_behaviors_name_the_log_says_so(game, write):
    game.do("play", file=write(b"", "hero"))
    game.do("step", count=3)
    assert "none is named Zoo.bytes. There are only 'hero'." in game.log[0]
    game.assert_one_error("Behavior 'Zoo': there is no server's address and no exported file")
