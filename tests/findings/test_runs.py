"""Findings on their way from a game to the terminal, the status and the run's folder."""

import io
import json
import logging
import re
import shutil

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from PIL import Image

from sideline.cli.explain import explain
from sideline.findings.reading import read_reports
from sideline_client import Client, Status, Tick
from sideline_client.protocol.errors import SidelineError
from tests.processes import ROOT, eventually, policy_status

CHEAP = {"batch_size": 4096, "minibatch_size": 4096, "epochs": 1, "network": {"hidden": [8]}}
SEES, AGENTS, LENGTH = Box(-np.inf, np.inf, (2,)), 256, 20


def play_unpaid(server, mode, episodes):
    """Nothing is ever paid, and an episode's end is a time limit."""
    random = np.random.default_rng(0)
    received = sum(policy["rows"]["received"] for policy in server.status()["policies"])
    with Client(server.address, mode, seed=0) as client:
        squad = client.declare(SEES, Discrete(2), "Walker", engine="gymnasium")
        for status in [Status.FIRST, *[Status.RUNNING] * (LENGTH - 1), Status.TRUNCATED] * episodes:
            seen = random.normal(size=(AGENTS, 2))
            client.step({squad: Tick(np.arange(AGENTS), np.full(AGENTS, status), np.zeros(AGENTS), seen)})
    total = received + episodes * AGENTS * LENGTH
    policy_status(server, "Walker", lambda policy: policy["rows"]["received"] == total)


def explained(capsys, run, as_json=True):
    capsys.readouterr()
    explain(run, as_json)
    return json.loads(out) if (out := capsys.readouterr().out).startswith("{") else out


def test_evidence_adds_up_over_resumes_and_its_finding_is_said_once(start_server, sideline, caplog, capsys):
    caplog.set_level(logging.INFO, "sideline")
    with start_server(defaults=CHEAP) as server:
        play_unpaid(server, "local", episodes=5)
    assert explained(capsys, server.run_dir)["findings"] == []

    with start_server(defaults=CHEAP) as server:
        play_unpaid(server, "remote", episodes=5)
        eventually(lambda: any(each["code"] == "no_reward" for each in server.status()["findings"]))
        live = explained(capsys, server.run_dir)["findings"][0]
        assert (
            "Warning (no_reward): Behavior 'Walker'"
            in sideline("status", "--server", server.address).finish()
        )
    assert list(live) == ["code", "level", "policy", "message"]
    assert (live["code"], live["level"], live["policy"]) == ("no_reward", "warning", "Walker")
    assert "the reward that step() returns" in live["message"]

    with start_server(defaults=CHEAP) as server:
        play_unpaid(server, "local", episodes=2)
    assert caplog.text.count("(no_reward)") == 1
    assert "incomplete" not in caplog.text
    assert "Warning (no_reward)" in explained(capsys, server.run_dir, as_json=False)

    with start_server(defaults=CHEAP, restore=False) as server:
        assert server.status()["findings"] == read_reports(server.run_dir) == []


def test_a_cameras_picture_is_there_before_the_first_batch(start_server):
    server, picture = start_server(), np.random.default_rng(0).integers(256, size=(32, 24, 3), dtype=np.uint8)
    with Client(server.address, "remote") as client:
        squad = client.declare(Dict({"eye": Box(0, 255, picture.shape, np.uint8)}), Discrete(2))
        client.step({squad: Tick([0], [Status.FIRST], [0], {"eye": picture[None]})})
        eventually(lambda: read_reports(server.run_dir))
    (sensor,) = read_reports(server.run_dir)[0].sensors
    assert (sensor.name, sensor.kind, sensor.low, sensor.reliance) == ("eye", "camera", [], None)
    assert np.array_equal(Image.open(io.BytesIO(sensor.picture)), picture)


@pytest.mark.parametrize("fixture", ["format-1", "release-621deb4"])
def test_a_sound_run_of_the_first_release_has_no_finding(fixture, capsys):
    run = ROOT / "tests/fixtures" / fixture / "run"
    assert explained(capsys, run)["findings"] == []
    assert "has only its metrics" in explained(capsys, run, as_json=False)


def first_release_run(tmp_path, scores, lengths=(10,), best=None, **more):
    """The fixture's run, with other metrics, and a last line that a crash has cut."""
    run = shutil.copytree(ROOT / "tests/fixtures/format-1/run", tmp_path / "run")
    first = json.loads((run / "metrics.jsonl").read_text().splitlines()[0])
    lines = [
        first
        | {"iteration": number, "env_steps": 2048 * number, "episodes": 0 if score is None else 200 * number}
        | {"episode_return_mean": score, "episode_length_mean": lengths[min(number, len(lengths)) - 1]}
        | more
        for number, score in enumerate(scores, 1)
    ]
    (run / "metrics.jsonl").write_text("\n".join(map(json.dumps, lines)) + '\n{"policy": "def')
    (record,) = run.glob("checkpoints/*/*/checkpoint.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"episode_return_mean": best}))
    return run


RISE_AND_FALL = [*range(0, 500, 50), *[20] * 10]


@pytest.mark.parametrize(
    ("metrics", "code", "level", "words"),
    [
        ({"scores": [0] * 20}, "no_reward", "warning", "has returned 0"),
        ({"scores": [None] * 20}, "no_endings", "note", "No episode has ended in 40,960 steps"),
        (
            {"scores": range(-60, -40), "lengths": range(60, 40, -1)},
            "rewarded_for_quitting",
            "note",
            "60 steps",
        ),
        ({"scores": [21, 20] * 10, "entropy": -50}, "stopped_exploring", "warning", "stays at 20"),
        ({"scores": RISE_AND_FALL, "best": 400}, "collapsed", "warning", "checkpoints/default/000004-1212"),
        ({"scores": RISE_AND_FALL, "best": 20}, "collapsed", "warning", "No checkpoint that is better"),
    ],
)
def test_a_run_of_the_first_release_gets_what_its_metrics_allow(
    tmp_path, capsys, metrics, code, level, words
):
    (finding,) = explained(capsys, first_release_run(tmp_path, **metrics))["findings"]
    assert (finding["code"], finding["level"]) == (code, level)
    assert words in finding["message"]


def test_a_policys_folder_or_checkpoint_explains_that_policy_alone(capsys):
    folder = ROOT / "tests/fixtures/release-621deb4/run/checkpoints/dqn"
    for path in (folder, folder / "000004-232"):
        assert re.findall(r"Policy '(\w+)'", explained(capsys, path, as_json=False)) == ["dqn"]


def test_what_is_not_a_run_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "missing", ROOT / "README.md"):
        with pytest.raises(SidelineError, match="is not a run's folder"):
            explain(path)
