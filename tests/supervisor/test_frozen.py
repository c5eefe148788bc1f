import contextlib
import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yaml
from gymnasium.spaces import Box, Discrete

from sideline_client import Client, Policy, SidelineError
from tests.crafted import FIXTURE, Http, craft, save
from tests.processes import eventually, policy_status
from tests.toys import first_tick

SPACES, SEEN = (Box(-1, 1, (3,)), Box(-9, 9, (1,))), [0.1, 0.2, 0.3]


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def replay_fixture(address):
    """The committed checkpoint's actions and log-probabilities over HTTP, and those that it once gave."""
    steps, answers = json.loads((FIXTURE / "expected.json").read_text(encoding="utf-8")), [{"state": None}]
    with contextlib.closing(Http(address)) as http:
        for step in steps:
            state = answers[-1]["state"]
            answers.append(
                http.act("default", observation=step["observation"], state=state, prev_reward=step["reward"])
            )
    return ([[each["action"], each["action_logp"]] for each in series] for series in (answers[1:], steps))


def test_a_frozen_server_plays_both_modes_without_torch_and_leaves_the_run_untouched(sideline, tmp_path):
    before = contents(shutil.copytree(FIXTURE / "run", tmp_path / "run"))
    command = sideline("serve", "--frozen", "--run-dir=run", "--port=0", "--http-port=0")
    np.testing.assert_allclose(*replay_fixture(command.expect(r"http://(\S+),")[1]), atol=1e-4)
    for mode in ("remote", "local"):
        with Client(command.address, mode) as client:
            squad = client.declare(Box(-1, 1, (4,)), Discrete(2))
            for _ in range(100):  # more steps for training than a learner would take without an update
                client.step({squad: first_tick(np.zeros((100, 4)))})
    processes = [command.process, *command.process.children(recursive=True)]
    assert len(processes) == 2
    assert not any("torch" in region.path for process in processes for region in process.memory_maps())
    command.process.send_signal(signal.SIGINT)
    command.finish()
    assert contents(tmp_path / "run") == before


def test_the_learner_that_starts_before_the_config_is_read_ends_if_that_needs_none(sideline):
    command = sideline("serve", "--set=frozen=true", f"--run-dir={FIXTURE / 'run'}", "--port=0")
    command.expect("Listening")
    assert [child.cmdline()[-1] for child in command.process.children()] == ["sideline.gateway"]


def test_a_server_that_is_stopped_while_a_game_is_connected_prints_no_traceback(sideline):
    command = sideline("serve", "--frozen", f"--run-dir={FIXTURE / 'run'}", "--port=0")
    with Client(command.address) as client:
        client.declare(Box(-1, 1, (4,)), Discrete(2))
        command.process.terminate()
        command.finish()


def test_a_resumed_run_answers_over_http_before_any_game_and_then_with_what_it_learns(start_server, tmp_path):
    shutil.copytree(FIXTURE / "run", tmp_path / "run")
    server = start_server(http_port=0, **yaml.safe_load((FIXTURE / "config.yaml").read_bytes()))
    np.testing.assert_allclose(*replay_fixture(server.http_address), atol=1e-4)
    resumed = policy_status(server, "default")
    with Client(server.address) as client, contextlib.closing(Http(server.http_address)) as http:
        squad = client.declare(Box(-1, 1, (4,)), Discrete(2))
        tick = first_tick(np.zeros((100, 4)))
        while http.act("default", observation=[0] * 4)["version"] == resumed["version"]:
            client.step({squad: tick})
            tick.status = np.zeros(100)


def test_new_checkpoints_are_swapped_in_without_dropping_a_request(start_server, tmp_path, caplog):
    run, done = tmp_path / "run", threading.Event()
    later = [save(craft(*SPACES, seed=n), tmp_path / "later", iteration=n) for n in (1, 2, 3)]
    expected = [Policy.from_checkpoint(each.path).compute_single_action(SEEN)[0][0] for each in later]
    heard = {"http": [], "remote": [], "local": []}

    def arrive(checkpoint):
        return shutil.copytree(checkpoint.path, run / checkpoint.path.relative_to(tmp_path / "later"))

    def keep_asking(path):
        with contextlib.closing(
            Http(server.http_address) if path == "http" else Client(server.address, path)
        ) as link:
            squad = path == "http" or link.declare(*SPACES)
            while not done.wait(0.002):
                if path == "http":
                    heard[path].append(link.act("default", observation=SEEN)["action"][0])
                else:
                    heard[path].append(link.step({squad: first_tick([SEEN], training=False)})[squad][0, 0])

    def all_hear(action):
        eventually(
            lambda: any(f.done() for f in askers) or all(each[-1:] == [action] for each in heard.values())
        )

    arrive(later[0])
    server = start_server(frozen=True, http_port=0)
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        askers = [threads.submit(keep_asking, path) for path in heard]
        all_hear(expected[0])
        whole = (later[1].path / "actor.onnx").read_bytes()
        (later[1].path / "actor.onnx").write_bytes(whole[:100])  # as while it is being copied in
        half_copied = arrive(later[1]) / "actor.onnx"
        eventually(lambda: "actor.onnx is cut off" in caplog.text)
        half_copied.write_bytes(whole)
        all_hear(expected[1])
        arrive(later[2])
        all_hear(expected[2])
        save(craft(Box(-1, 1, (5,)), SPACES[1]), run, iteration=4)
        save(craft(*SPACES), run, "newcomer")
        eventually(lambda: "needs a restart" in caplog.text)
        policy_status(server, "newcomer")
    for asker, actions in zip(askers, heard.values(), strict=True):
        asker.result()
        order = [expected.index(action) for action in actions]
        assert order == sorted(order) and set(order) == {0, 1, 2}


def test_a_frozen_server_maps_behaviors_as_the_run_did_and_refuses_what_it_cannot_play(
    start_server, tmp_path
):
    save(craft(*SPACES), tmp_path / "run", "shared")
    (tmp_path / "run" / "games.json").write_text('{"mapping": [{"behavior": "red*", "policy": "shared"}]}')
    server = start_server(frozen=True)
    with Client(server.address) as client:
        client.declare(*SPACES, "red wing")
    with (
        Client(server.address) as client,
        pytest.raises(SidelineError, match=r"'blue', but .* only 'shared'"),
    ):
        client.declare(*SPACES, "blue")
    with (
        Client(server.address) as client,
        pytest.raises(SidelineError, match=r"shape \[5\], but .* shape \[3\]"),
    ):
        client.declare(Box(-1, 1, (5,)), SPACES[1], "shared")


def test_a_run_with_no_checkpoint_is_refused_and_not_created(start_server, tmp_path):
    with pytest.raises(SidelineError, match="has none"):
        start_server(frozen=True)
    assert not (tmp_path / "run").exists()
