"""Processes that die, disks that fill, and files that are damaged."""

import contextlib
import dataclasses
import pickle
import shutil
import sys
import threading

import numpy as np
import psutil
import pytest
import safetensors.numpy
from gymnasium.spaces import Discrete

from sideline.runs.checkpoints import newest_whole, write_checkpoint
from sideline_client import Client, Policy, SidelineError
from sideline_client.acting.checkpoints import (
    ACTOR,
    RECORD,
    STATE,
    checkpoint_paths,
    find_checkpoint,
    policy_folder,
)
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.transport.channel import send_command
from tests.processes import child_process, eventually, policy_status, read_metrics, stalled_learner
from tests.toys import NUMBER, QUICK, play_signs

SAVING = QUICK | {"checkpoint_freq": 1}


@contextlib.contextmanager
def playing(address, mode, behavior="default"):
    """A game on a thread. Gives the list of its rounds' scores, which grows."""
    scores, done = [], threading.Event()

    def play():
        with contextlib.suppress(SidelineError):
            squad, random = client.declare(NUMBER, Discrete(2), behavior), np.random.default_rng(0)
            while not done.wait(0.005):
                scores.append(play_signs(client, squad, random))

    with Client(address, mode, seed=0) as client:
        (game := threading.Thread(target=play, daemon=True)).start()
        try:
            yield scores
        finally:
            done.set()
            game.join(1)  # with no server it waits, until the client closes


@pytest.fixture(scope="module")
def trained(start_shared_server):
    server = start_shared_server(defaults=SAVING | {"stop_iters": 4})
    with playing(server.address, "local"):
        assert server.wait(120)
    return server.run_dir


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def test_a_learner_or_gateway_that_dies_is_replaced_loudly_until_one_keeps_dying(start_server, caplog):
    server = start_server(defaults=SAVING, limits={"restarts": 1})
    with playing(server.address, "remote") as remote, playing(server.address, "local") as local:
        for role in ("learner", "gateway"):
            before = policy_status(server, "default", lambda status: status["iteration"] > 2)
            child_process(server, role).kill()
            eventually(lambda role=role: f"Restarting the {role}" in caplog.text)
            rounds = len(remote), len(local)
            eventually(lambda rounds=rounds: len(remote) > rounds[0] + 40 and len(local) > rounds[1] + 40)
            after = policy_status(
                server, "default", lambda now, then=before: now["iteration"] > then["iteration"] + 4
            )
            assert after["version"] > before["version"]
        iterations = [line["iteration"] for line in read_metrics(server.run_dir)]
        assert iterations.count(1) == 1  # it went on from a checkpoint
        assert server.status()["restarts"] == 2
        child_process(server, "gateway").kill()
        with pytest.raises(SidelineError, match=r"gateway keeps dying, and limits\.restarts is 1"):
            server.wait(120)


def test_several_gateways_and_learners_train_one_run_and_games_fail_over(start_server):
    server = start_server(defaults=SAVING, num_workers=2, own_learners=["b"], limits={"restarts": 9})
    first, second = server.address.split(",")
    with (
        playing(first, "remote", "a"),
        playing(second, "local", "b"),
        playing(server.address, "remote", "b") as both,
    ):
        for name in "ab":
            policy_status(server, name, lambda status: (status["episode_return_mean"] or 0) > 0.8)
        assert len(server.status()["games"]) == 3
        for gateway in ("gateway 1", "gateway 2"):
            child_process(server, gateway).kill()
            rounds = len(both)
            eventually(lambda rounds=rounds: len(both) > rounds + 5)
        with stalled_learner(server, "learner of 'b'"):
            iteration = policy_status(server, "a")["iteration"]
            policy_status(server, "a", lambda status: status["iteration"] > iteration + 2)


def test_killing_the_parent_leaves_no_orphan_and_frees_the_run_for_the_next(sideline):
    first = sideline("serve", "--port", 0)
    assert first.address
    assert "Another server is training into" in sideline("serve", "--port", 0).finish(code=1)
    children = first.process.children(recursive=True)
    first.process.kill()

    def alive(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    assert len(children) == 2
    eventually(lambda: not any(map(alive, children)))
    assert sideline("serve", "--port", 0).address


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process's files")
def test_a_full_disk_costs_no_checkpoint_and_training_goes_on(run, start_server, caplog):
    server, before = start_server(defaults=SAVING), checkpoint_paths(policy_folder(run, "default"))
    learner = child_process(server, "learner")
    learner.rlimit(psutil.RLIMIT_FSIZE, (1000, psutil.RLIM_INFINITY))
    with playing(server.address, "local"):
        policy_status(server, "default", lambda status: status["iteration"] > 10)
        assert "could not be saved, and trains on" in caplog.text
        # Each attempt has its scratch folder there for a moment.
        eventually(lambda: sorted(policy_folder(run, "default").iterdir()) == sorted(before))
        learner.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
        eventually(lambda: checkpoint_paths(policy_folder(run, "default"))[0] != before[0])
    server.stop()
    assert newest_whole(policy_folder(run, "default")).iteration > 10


SAVER = """
import dataclasses, itertools, os, pathlib, sys
from sideline.runs.checkpoints import prune, write_checkpoint
from sideline_client.acting.checkpoints import ACTOR, STATE, find_checkpoint

run, folder = map(pathlib.Path, sys.argv[1:])
template, calls = find_checkpoint(run), itertools.count()
files = {name: template.read(name) for name in (ACTOR, STATE)}
for doomed in itertools.count():
    own = folder / str(doomed)
    if not os.fork():
        for iteration, score in enumerate([1, 9, 3, 2]):
            if iteration == 3:  # die at the file system's nth call within the last save
                sys.addaudithook(lambda *_: next(calls) == doomed and os.kill(os.getpid(), 9))
            changes = {"path": own / f"{iteration}-0", "iteration": iteration, "episode_return_mean": score}
            write_checkpoint(dataclasses.replace(template, **changes), files)
            prune(own, keep=1)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_kill_at_any_point_of_a_save_leaves_the_best_and_the_last_whole(trained, tmp_path, sideline):
    sideline(trained, tmp_path / "kills", program=(sys.executable, "-c", SAVER)).finish()
    newest = set()
    for folder in (tmp_path / "kills").iterdir():
        checkpoints = [find_checkpoint(path) for path in checkpoint_paths(folder)]
        assert all(checkpoint.read(STATE) and checkpoint.read(ACTOR) for checkpoint in checkpoints)
        assert checkpoints[-1].episode_return_mean == 9
        newest.add(checkpoints[0].iteration)
    assert newest == {2, 3}


@pytest.mark.parametrize("damaged", [RECORD, STATE, ACTOR])
def test_a_damaged_checkpoint_is_reported_and_the_one_before_is_used(run, damaged, caplog):
    folder = policy_folder(run, "default")
    newest, earlier, *_ = checkpoint_paths(folder)
    (newest / damaged).write_bytes((newest / damaged).read_bytes()[:100])
    assert newest_whole(folder).path == earlier
    assert f"{newest} is damaged: {damaged}" in caplog.text
    assert len(list(folder.glob(f"{newest.name}.damaged-*"))) == 1


def test_a_run_whose_checkpoints_are_all_damaged_is_not_quietly_begun_again(run):
    for path in checkpoint_paths(folder := policy_folder(run, "default")):
        (path / STATE).unlink()
    with pytest.raises(SidelineError, match="is damaged"):
        newest_whole(folder)


def rewrite(run, files=None, **changes):
    """Add a newer checkpoint, with valid checksums."""
    old = find_checkpoint(run)
    new = dataclasses.replace(old, path=old.path.with_name("999999-0"), **changes)
    write_checkpoint(new, {name: old.read(name) for name in (ACTOR, STATE)} | (files or {}))


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_is_refused_and_never_run(run, tmp_path, start_server):
    harmless = pickle.dumps(Marker(tmp_path / "marker"))
    rewrite(run, {STATE: harmless, ACTOR: harmless})
    with pytest.raises(SidelineError, match="another format"):
        start_server(defaults=SAVING)
    with pytest.raises(SidelineError):
        Policy.from_checkpoint(run)
    (find_checkpoint(run).path / RECORD).write_bytes(harmless)
    with pytest.raises(SidelineError, match="is damaged"):
        find_checkpoint(run)
    assert not (tmp_path / "marker").exists()


def test_counters_pass_two_to_the_31_exactly(run, start_server):
    state = safetensors.numpy.load(find_checkpoint(run).read(STATE))
    state |= {name: np.array(2**31 - 10) for name in state if name.endswith(("steps", "steps_observed"))}
    rewrite(run, {STATE: safetensors.numpy.save(state)}, env_steps=2**31 - 10, iteration=999_999)
    schedule = {"start": 0.002, "end": 0, "steps": 2**32}
    server = start_server(defaults=SAVING | {"batch_size": 100, "learning_rate": schedule})
    with Client(server.address) as client:
        play_signs(client, client.declare(NUMBER, Discrete(2)), np.random.default_rng(0), episodes=100)
    policy_status(server, "default", lambda status: status["iteration"] == 1_000_000)
    server.stop()
    line = read_metrics(run)[-1]
    assert line["env_steps"] == find_checkpoint(run).env_steps == 2**31 + 90
    assert line["learning_rate"] == pytest.approx(0.001)
    assert None not in (line["policy_loss"], line["value_loss"])
    assert all(
        np.isfinite(tensor).all()
        for tensor in safetensors.numpy.load(find_checkpoint(run).read(STATE)).values()
    )


def test_weights_that_are_not_finite_are_never_published_or_saved(run, start_server):
    # With finite gradients and a damaged optimiser, the first step ruins the weights.
    state = safetensors.numpy.load(find_checkpoint(run).read(STATE))
    state["optimizer.average_square"] = np.full_like(state["optimizer.average_square"], -1)
    rewrite(run, {STATE: safetensors.numpy.save(state)})
    before = checkpoint_paths(policy_folder(run, "default"))
    server = start_server(defaults=SAVING, limits={"restarts": 0})
    version = policy_status(server, "default")["version"]
    with playing(server.address, "remote"), pytest.raises(SidelineError, match="weights that are not finite"):
        server.wait(120)
    assert policy_status(server, "default")["version"] == version
    assert checkpoint_paths(policy_folder(run, "default")) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows keeps a working folder from being removed")
def test_a_run_ends_when_a_dead_child_cannot_be_started_again(start_server, tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(folder)
        server = start_server()
    folder.rmdir()
    child_process(server, "gateway").kill()
    with pytest.raises(SidelineError, match="The gateway cannot be restarted"):
        server.wait(60)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses the move")
def test_a_run_with_nowhere_to_save_warns_once_and_says_that_it_was_not_stopped(
    start_server, tmp_path, caplog
):
    disk, file = tmp_path / "disk", tmp_path / "file"
    (tmp_path / "elsewhere").mkdir()
    disk.symlink_to("elsewhere")
    file.touch()
    server = start_server(run_dir=disk / "run", defaults=QUICK | {"checkpoint_freq": 10_000})
    with playing(server.address, "remote"):
        policy_status(server, "default", lambda status: status["iteration"])
        file.replace(disk)  # in one step, since the server would make a missing folder again
    eventually(lambda: "could not be saved, and trains on" in caplog.text)
    for _ in range(4):  # each is a round of the learner's loop
        with pytest.raises(SidelineError, match=r"could not be saved.* the server was not stopped"):
            send_command(server.address, None, pb.CommandRequest(stop={}))
    assert caplog.text.count("could not be saved, and trains on") <= 2  # the game's last batch may be late
    disk.unlink()
