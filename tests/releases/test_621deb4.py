"""The two promises: what the first release stored still opens, and its client still plays.

Only the public surface and the documented formats are used, so that no change to the source needs one here.
"""

import contextlib
import hashlib
import io
import json
import runpy
import shutil
import subprocess
import sys
import tarfile
import urllib.request
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import yaml

from sideline import Server
from sideline_client import Client, Policy
from tests.processes import ROOT, Command, eventually, read_metrics

STORED = ROOT / "tests" / "fixtures" / "release-621deb4"
EXPECTED = json.loads((STORED / "expected.json").read_bytes())
games = SimpleNamespace(**runpy.run_path(STORED / "games.py"))
each_policy = pytest.mark.parametrize("policy", EXPECTED)

# In one process, which imports torch once.
EXPORT = """
import runpy, sys
for job in sys.argv[1:]:
    policy, kind = job.split(".")
    sys.argv = ["sideline", "export", "run", "--policy", policy, "--format", kind, "--out", job]
    try:
        runpy.run_module("sideline", run_name="__main__")
    except SystemExit as end:
        assert not end.code, job
"""

OLD_CLIENT = """
import sys, numpy, games, sideline_client
assert sideline_client.__file__.startswith(sys.argv[1])
random = numpy.random.RandomState(0)
with sideline_client.Client(sys.argv[2], sys.argv[3], timeout=60) as client:
    squads = games.declare_all(client)
    for _ in range(8):
        for tick in games.play_episode(client, squads, random):
            for squad, (masks, actions) in tick.items():
                game = squads[squad]
                for row in range(games.AGENTS):
                    action = {k: actions[k][row] for k in actions} if type(actions) is dict else actions[row]
                    assert action in game.does, (squad.behavior, action)
                    choices = numpy.atleast_1d(action["switch"] if type(action) is dict else action)
                    assert masks is None or masks[row, numpy.cumsum([0, *game.branches[:-1]]) + choices].all()
    assert client.parameters["height"] == 2
"""


def assert_alike(given, expected):
    if isinstance(expected, dict):
        for key in expected:
            assert_alike(given[key], expected[key])
    else:
        np.testing.assert_allclose(given, expected, atol=1e-4)


def steps_of(policy):
    return zip(games.situations(games.GAMES[policy]), EXPECTED[policy]["answers"], strict=True)


def newest(run, policy):
    paths = (run / "checkpoints" / policy).glob("*-*")
    return max(paths, key=lambda path: [int(number) for number in path.name.split("-")])


def read(checkpoint):
    record = json.loads((checkpoint / "checkpoint.json").read_bytes())
    return record, safetensors.numpy.load_file(checkpoint / "state.safetensors")


def copy_of_stored(tmp_path_factory):
    return shutil.copytree(STORED, tmp_path_factory.mktemp("release") / "stored")


@contextlib.contextmanager
def resuming(folder):
    """The stored config, with no stop. The clone learns from live play, so that it too waits for a game."""
    config = yaml.safe_load((folder / "config.yaml").read_bytes())
    del config["defaults"]["stop_iters"], config["policies"]["bc"]["cloning"]["demonstrations"]
    with contextlib.chdir(folder), Server(config | {"http_port": 0}) as server:
        yield server


def statuses(server):
    return {status["policy"]: status for status in server.status()["policies"]}


def iterate_each(server):
    random, behind = np.random.RandomState(1), dict(games.GAMES)
    with Client(server.address) as client:
        squads = games.declare_all(client)

        def all_have_iterated():
            for teach in (False, True):
                playing = {
                    s: g for s, g in squads.items() if s.behavior in behind and teach == (s.behavior == "bc")
                }
                if playing:
                    list(games.play_episode(client, playing, random, teach))
            for name, status in statuses(server).items():
                if status["iteration"] > read(newest(STORED / "run", name))[0]["iteration"]:
                    behind.pop(name, None)
            return not behind

        eventually(all_have_iterated, lambda: f"an iteration of {list(behind)}")


def ask(server, policy):
    """The first agent's answers over HTTP."""
    state = None
    for (seen, masks, rewards), _ in steps_of(policy):
        body = {"observation": {key: rows[0] for key, rows in seen.items()}, "state": state}
        body |= {"prev_reward": rewards[0], "mask": None if masks is None else masks[0]}
        request = urllib.request.Request(
            f"http://{server.http_address}/v1/policies/{policy}/act",
            json.dumps(body, default=np.ndarray.tolist).encode(),
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            answer = json.load(response)
        state = answer["state"]
        yield answer


@pytest.fixture(scope="module")
def resumed(tmp_path_factory):
    """The run after some more training, and what its server answered before any."""
    folder = copy_of_stored(tmp_path_factory)
    with resuming(folder) as server:
        answers = {policy: list(ask(server, policy)) for policy in EXPECTED}
        iterate_each(server)
    return SimpleNamespace(run=folder / "run", answers=answers)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = copy_of_stored(tmp_path_factory)
    jobs = [*(f"{policy}.onnx" for policy in EXPECTED), "ppo.unity", "poca.godot", "ppo_recall.torch"]
    with Command("-c", EXPORT, *jobs, cwd=folder, program=[sys.executable]) as command:
        command.finish()
    return folder


def marks(name, size):
    return np.random.RandomState(zlib.crc32(name.encode())).choice(np.float32([-1, 1]), size)


@pytest.fixture(scope="module")
def pushed(tmp_path_factory):
    """A server that has trained on with a momentum so large that only its `marks` move each weight."""
    folder = copy_of_stored(tmp_path_factory)
    for policy, expected in EXPECTED.items():
        checkpoint = newest(folder / "run", policy)
        record, state = read(checkpoint)
        for optimizer, names in expected["optimizers"].items():
            momentum = 1e9 * np.concatenate([marks(name, state[name].size) for name in names])
            state |= {f"{optimizer}.average": momentum, f"{optimizer}.average_square": momentum**2}
        data = safetensors.numpy.save(state)
        record["sha256"]["state.safetensors"] = hashlib.sha256(data).hexdigest()
        (checkpoint / "state.safetensors").write_bytes(data)
        (checkpoint / "checkpoint.json").write_text(json.dumps(record), encoding="utf-8")
    with resuming(folder) as server:
        iterate_each(server)
    return folder / "run"


@each_policy
def test_a_stored_actor_acts_as_it_did(policy):
    actor, state = Policy.from_checkpoint(STORED / "run", policy), None
    for (seen, masks, rewards), expected in steps_of(policy):
        actions, state, info = actor.compute_actions(seen, state, prev_rewards=rewards, masks=masks)
        given = info | {"actions": actions, "state": dict(enumerate(state))}
        assert_alike(given, expected | {"state": dict(enumerate(expected["state"]))})


@each_policy
def test_a_resumed_network_acts_as_it_did(resumed, policy):
    for answer, (_, expected) in zip(resumed.answers[policy], steps_of(policy), strict=True):
        actions = expected["actions"]
        first = {key: rows[0] for key, rows in actions.items()} if isinstance(actions, dict) else actions[0]
        assert_alike(answer["action"], first)
        assert_alike(answer, {key: expected[key][0] for key in ("action_logp", "action_dist_inputs")})
        assert_alike(answer["state"], {index: part[0] for index, part in enumerate(expected["state"])})


@each_policy
def test_a_resumed_policy_counts_on_and_its_optimizers_carry_on(resumed, policy):
    (before, old), (after, new) = (read(newest(run, policy)) for run in (STORED / "run", resumed.run))
    assert [line["iteration"] for line in read_metrics(resumed.run, policy)] == [
        *range(1, after["iteration"] + 1)
    ]
    assert all(after[key] > before[key] for key in ("iteration", "seconds", "version"))
    assert after["env_steps"] > before["env_steps"] or policy == "bc"
    assert after["spaces"] == before["spaces"]
    assert old.keys() <= new.keys()
    for optimizer in EXPECTED[policy]["optimizers"]:
        steps, squares = new[f"{optimizer}.steps"] - old[f"{optimizer}.steps"], f"{optimizer}.average_square"
        assert steps > 0
        assert (new[squares] >= old[squares] * 0.998**steps).all()  # a step forgets a thousandth


@each_policy
def test_each_place_in_an_optimizers_buffers_belongs_to_the_same_weight(pushed, policy):
    old, new = (read(newest(run, policy))[1] for run in (STORED / "run", pushed))
    for names in EXPECTED[policy]["optimizers"].values():
        # A critic's last layer also moves with the scale of the returns. Its neighbours fix its place.
        for name in (name for name in names if not name.startswith(("critic.output.", "baseline.output."))):
            assert (np.sign(old[name] - new[name]).ravel() == marks(name, old[name].size)).all(), name


def test_a_resumed_pool_keeps_its_snapshots_and_its_turn(resumed):
    before, after = (newest(run, "ppo_duel") for run in (STORED / "run", resumed.run))
    snapshots = list(before.glob("snapshot-*.onnx"))
    assert len(snapshots) > 1
    assert all(path.read_bytes() == (after / path.name).read_bytes() for path in snapshots)
    assert read(after)[0]["self_play"]["turn"] >= read(before)[0]["self_play"]["turn"] > 1


def test_a_resumed_curriculum_keeps_its_lesson(resumed):
    made = len(read_metrics(STORED / "run", "ppo"))
    assert {line["lesson/height"] for line in read_metrics(resumed.run, "ppo")[made - 1 :]} == {1}


def test_a_stored_recording_is_read_whole(resumed):
    assert read_metrics(resumed.run, "ppo_recall")[-1]["cloning_steps"] == games.AGENTS * games.EPISODE


def test_a_resumed_run_keeps_its_engines_models_current(resumed):
    for name in ("ppo.onnx", "poca.onnx"):
        assert (resumed.run / name).read_bytes() != (STORED / "run" / name).read_bytes()


def run_model(path, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    results = session.run(None, {value.name: inputs[value.name] for value in session.get_inputs()})
    return {value.name: result for value, result in zip(session.get_outputs(), results, strict=True)}


@each_policy
def test_an_export_acts_as_the_checkpoint_did(exported, policy):
    state = None
    for (seen, masks, rewards), expected in steps_of(policy):
        next_state = np.concatenate([np.zeros((2, 0)), *expected["state"]], axis=1, dtype=np.float32)
        inputs = {f"observation.{key}": rows for key, rows in seen.items()} | {"mask": masks}
        inputs |= {"state": next_state * 0 if state is None else state, "prev_reward": np.float32(rewards)}
        outputs = run_model(exported / f"{policy}.onnx", inputs)
        state, actions = outputs.get("next_state", next_state), expected["actions"]
        by_leaf = (
            {f"action.{k}": v for k, v in actions.items()} if type(actions) is dict else {"action": actions}
        )
        assert_alike(outputs, by_leaf | {"dist_inputs": expected["action_dist_inputs"]})
        assert_alike(state, next_state)


def test_an_export_for_an_engine_acts_as_the_stored_model_does(exported):
    uniform = np.random.RandomState(0).uniform
    shapes = {"obs_0": (3,), "obs_1": (1, 20, 20), "recurrent_in": (1, 9), "place": (3,), "state_ins": ()}
    inputs = {name: np.float32(uniform(size=(5, *shape))) for name, shape in shapes.items()}
    inputs["action_masks"] = np.float32(games.GAMES["ppo"].masks(np.random.RandomState(0), 5))
    for stored, export in (("ppo.onnx", "ppo.unity"), ("poca.onnx", "poca.godot")):
        expected = run_model(STORED / "run" / stored, inputs)
        drawn = {"continuous_actions", "discrete_actions"}
        assert_alike(
            run_model(exported / export, inputs), {k: v for k, v in expected.items() if k not in drawn}
        )


def test_its_client_trains_every_policy_in_both_inference_modes(tmp_path_factory, tmp_path):
    command = ["git", "archive", "621deb4", "clients/python"]
    if (
        not shutil.which("git")
        or (archive := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode
    ):
        pytest.skip("This copy has no git history to take the release's client from.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path, filter="data")
    client, folder = str(Path(tmp_path, "clients", "python")), copy_of_stored(tmp_path_factory)
    with resuming(folder) as server:
        for mode in ("local", "remote"):
            before = {name: status for name, status in statuses(server).items() if name != "bc"}
            assert len(before) == len(EXPECTED) - 1
            arguments = "-B", "-c", OLD_CLIENT, client, server.address, mode
            with Command(
                *arguments, cwd=folder, program=[sys.executable], env={"PYTHONPATH": client}
            ) as game:
                game.finish()
            eventually(
                lambda before=before: all(
                    statuses(server)[name]["iteration"] > then["iteration"] for name, then in before.items()
                ),
                server.status,
            )
