"""The view's routes, as a script calls them."""

import http.client
import json
import os
import sys
from urllib.parse import urlencode

import psutil
import pytest

from sideline.evaluation.comparison import compare
from sideline.export.formats import FORMATS
from sideline.export.suffixes import SUFFIXES
from sideline.runs import presence
from sideline.view.app import listen
from sideline_client import SidelineError
from tests.processes import children_with, eventually
from tests.view.folders import append, copy_old_run, metrics_lines, viewing


def call(view, path, body=None, headers=None, **query):
    """The status, and the answer if it is JSON."""
    connection = http.client.HTTPConnection(view.removeprefix("http://"))
    headers = {"Content-Type": "application/json"} | (headers or {})
    connection.request(
        "POST" if body else "GET", f"{path}?{urlencode(query, True)}", body and json.dumps(body), headers
    )
    with connection.getresponse() as response:
        data, is_json = response.read(), response.headers["Content-Type"] == "application/json"
    connection.close()
    return response.status, json.loads(data) if is_json else data


def states(view):
    return {run["name"]: run["state"] for run in call(view, "/api/runs")[1]["runs"]}


@pytest.fixture
def folder(tmp_path):
    return append(tmp_path / "runs/a", metrics_lines([1, 2, 3])).parent


@pytest.fixture
def view(folder):
    with viewing(folder) as address:
        yield address


def test_the_formats_are_those_of_export():
    assert list(SUFFIXES) == list(FORMATS)


def test_evaluations_are_charted_at_their_iterations_in_whatever_order_they_came(view, folder):
    ((policy, _),) = call(view, "/api/curves", run="a")[1].items()
    lines = [{"policy": policy, "iteration": at, "evaluation_return_mean": at * 10} for at in (3, 1)]
    (folder / "a/evaluations.jsonl").write_text("\n".join(map(json.dumps, lines)) + '\n{"policy"')
    assert call(view, "/api/curves", run="a")[1][policy]["evaluation_return_mean"] == [10, None, 30]


def test_a_run_of_the_first_release_is_shown_whole_and_left_untouched(view, folder):
    run = copy_old_run(folder / "sweep/old")
    before = sorted(run.rglob("*"))
    assert "elo" in call(view, "/api/curves", run="sweep/old")[1]["ppo_duel"]
    listed = {each["name"] for each in call(view, "/api/run", run="sweep/old")[1]["checkpoints"]}
    assert listed == {
        path.relative_to(run / "checkpoints").as_posix() for path in run.glob("checkpoints/*/*-*")
    }
    assert call(view, "/api/findings", run="sweep/old")[0] == 200
    assert sorted(run.rglob("*")) == before


def test_a_comparison_has_the_figures_of_the_command(view, folder):
    runs = [copy_old_run(folder / name, gamma=gamma) for name, gamma in (("x", 0.9), ("y", 0.9), ("z", 0.5))]
    expected = json.dumps(compare(runs, goal=0)).replace(json.dumps(f"{folder}{os.sep}")[1:-1], "")
    assert call(view, "/api/compare", run=["x", "y", "z"], goal=0) == (200, json.loads(expected))


def test_only_a_server_that_is_alive_here_is_called(view, folder):
    here = presence.Presence.of_this_process("127.0.0.1:1", folder / "a", {})
    for change, state in [
        ({"started": here.started - 3600}, "killed"),  # another process has its number
        ({"folder": "file:///the/original"}, "killed"),
        ({"machine": "elsewhere"}, "live"),
        ({"ending": "finished"}, "finished"),
    ]:
        (folder / "a" / presence.FILE).write_text(here.model_copy(update=change).model_dump_json())
        assert states(view) == {"a": state}
        status, answer = call(view, "/api/command", {"save": {}}, run="a")
        assert (status, answer["detail"]) == (409, "No server on this machine is training a.")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        (
            {"Host": "localhost:1", "Origin": "http://localhost:1"},
            409,
        ),  # through a tunnel, and to no live run
        ({"Host": "[::1]:1"}, 409),
    ],
)
def test_another_site_cannot_work_the_controls(view, headers, status):
    assert call(view, "/api/command", {"stop": {}}, headers, run="a")[0] == status


def test_beyond_loopback_it_needs_a_token_and_with_one_every_call_does(folder):
    with pytest.raises(SidelineError, match="Set a token"):
        listen("0.0.0.0", 0, None)
    with viewing(folder, "secret") as view:
        shown = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer secret", "Host": "trainer"}]
        assert [call(view, "/api/runs", headers=headers)[0] for headers in shown] == [401, 401, 200]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets few users make links")
def test_no_path_outside_the_folder_is_read(view, folder):
    outside = copy_old_run(folder.parent / "outside")
    (folder / "link").symlink_to(outside)
    (folder / "file").mkdir()
    (folder / "file/metrics.jsonl").symlink_to(outside / "metrics.jsonl")
    (folder / "a/checkpoints").symlink_to(outside / "checkpoints")
    assert states(view) == {"a": "unreadable", "file": "unreadable"}
    for path in ("/api/run", "/api/curves", "/api/findings", "/api/compare"):
        names = ("../outside", str(outside), "link", "file", "a")
        assert [call(view, path, run=name)[0] for name in names] == [404, 404, 404, 409, 409]
    assert call(view, "/../app.py")[0] == 404


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/api/command", {"explode": {}}, "not a command"),
        ("/api/command", {"set_learning_rate": {"value": "fast"}}, "not a command"),
        ("/api/export", {"checkpoint": "../..", "format": "onnx"}, "has no checkpoint"),
        ("/api/export", {"checkpoint": "P/1-1", "format": "--help"}, "must be one of: onnx"),
    ],
)
def test_a_bad_call_is_told_its_cause(view, path, body, cause):
    assert cause in call(view, path, body, run="a")[1]["detail"]


def test_an_export_that_cannot_work_says_why(view, folder):
    run = copy_old_run(folder / "old")
    name = next(each["name"] for each in call(view, "/api/run", run="old")[1]["checkpoints"])
    (run / "checkpoints" / name / "state.safetensors").write_bytes(b"cut")
    status, answer = call(view, "/api/export", {"checkpoint": name, "format": "onnx"}, run="old")
    assert status == 409
    assert f"The checkpoint {name} is damaged" in answer["detail"]


def test_the_view_of_a_server_is_a_process_without_torch_that_ends_with_it(sideline, tmp_path):
    serve = sideline("serve", "--port", 0, "--run-dir", "runs/one", "--view")
    view = serve.expect(r"The view is at (\S+)/\n")[1]
    assert states(view) == {"one": "live"}
    (process,) = children_with(serve.process, "view")
    assert sys.platform != "linux" or not any("libtorch" in each.path for each in process.memory_maps())
    serve.process.kill()

    def has_ended():
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)
    with viewing(tmp_path / "runs") as view:
        eventually(lambda: states(view) == {"one": "killed"})
