"""The addon and its examples, in the real Godot 4. They share one file, since importing a project is slow."""

import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from sideline_client import SidelineError, Status
from sideline_client.conformance.__main__ import find_fault
from sideline_client.conformance.rules import RULES
from sideline_client.games.godot.addon.finding import game_command
from sideline_client.protocol import sideline_pb2 as pb
from tests.games.godot.outside import GODOT_4, needs_godot4, needs_xvfb
from tests.games.watching import watch
from tests.processes import PATIENCE, ROOT, Command, eventually, free_port, policy_status, read_metrics

pytestmark = needs_godot4
VECTORS = ROOT / "clients" / "vectors"
FIRST, RUNNING = Status.FIRST, Status.RUNNING
COMPLAINT = "SCRIPT ERROR|ERROR: Sideline"  # and not Godot's own, of a handshake that a stop cut short
PRESET = """[preset.0]
name="Linux"
platform="Linux"
export_filter="all_resources"
include_filter=""
exclude_filter=""
[preset.0.options]
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The examples' project, with the tests' games in it, imported as a command would."""
    home = tmp_path_factory.mktemp("godot")
    ignore = shutil.ignore_patterns(".godot")
    folder = shutil.copytree(ROOT / "clients" / "godot", home / "my $game", ignore=ignore)
    shutil.copytree(Path(__file__).with_name("games"), folder / "games")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("DATA", "CONFIG", "CACHE"):
            patch.setenv(f"XDG_{name}_HOME", str(home))
        patch.setenv("GODOT", str(GODOT_4))
        game_command(str(folder))
        yield folder


def godot(project, script, *arguments, pace=("--fixed-fps", "60")):
    return [GODOT_4, "--headless", *pace, "--path", project, "-s", f"res://games/{script}.gd", *arguments]


def output_of(command):
    words = list(map(str, command))
    done = subprocess.run(words, input="", capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert "SCRIPT ERROR" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def report_in(output):
    return json.loads(re.search(r"Report: (.*)", output)[1])


def url_of(server):
    return f"ws://{server.http_address}/v1/play"


@pytest.mark.parametrize("rule", RULES)
def test_the_addon_keeps_the_contracts_rule(project, rule):
    launch = 'SIDELINE_TOKEN=$3 exec "$0" --headless --fixed-fps 60 --path "$1" -s games/echo.gd '
    launch += '--sideline-inference=remote --sideline-url="$2"'
    assert find_fault(RULES[rule], ["sh", "-c", launch, str(GODOT_4), str(project)], websocket=True) is None


@pytest.fixture(scope="module")
def vectors(project):
    return report_in(output_of(godot(project, "vectors", "--", *VECTORS.rglob("*.plain"))))


@pytest.mark.parametrize("path", sorted(VECTORS.glob("*.plain")), ids=lambda path: path.stem)
def test_a_plain_actor_computes_what_onnx_runtime_does(vectors, path):
    found, expected = (np.array(vectors[str(path)][key], float) for key in ("found", "expected"))
    assert len(expected)
    assert (np.abs(found - expected) <= 1e-4 * np.maximum(1, np.abs(expected))).all()


def test_every_damaged_actor_is_refused(vectors):
    faults = {path.stem: vectors[str(path)] for path in VECTORS.glob("damaged/*.plain")}
    assert faults.pop("newer-format") == "has a format that needs a newer addon"
    assert all(isinstance(fault, str) for fault in faults.values()), faults


@pytest.mark.parametrize("message", [pb.GameMessage, pb.ServerMessage])
def test_the_addons_fields_are_the_contracts(vectors, message):
    def check(schema, descriptor):
        for name, (number, kind, *repeated) in schema.items():
            field = descriptor.fields_by_name[name]
            assert (number, bool(repeated)) == (field.number, field.is_repeated), field.full_name
            if isinstance(kind, dict):
                check(kind, field.message_type)
            else:  # Godot's numbers for float, String, PackedByteArray and int
                kinds = {field.TYPE_DOUBLE: 3, field.TYPE_STRING: 4, field.TYPE_BYTES: 29}
                assert kind == kinds.get(field.type, 2), field.full_name

    check(vectors[message.__name__], message.DESCRIPTOR)


@pytest.fixture(scope="module")
def server(start_shared_server):
    return start_shared_server(parameters={"wind": {"uniform": [2, 3]}})


@pytest.fixture(scope="module")
def zoo(project, server):
    """The first ticks of the zoo, launched as by a command."""
    with watch(
        server.address, game=str(project), game_args="-s games/zoo.gd", game_logs=str(project)
    ) as games:
        eventually(lambda: games.playing.done() or any(len(each.ticks) > 20 for each in games.clients))
        assert not games.playing.done(), games.playing.exception()
    return games.clients[0]


def rows_of(zoo, behavior, team=0):
    """Each row's agent, status, reward and observed age."""
    ticks = [tick[behavior, team] for tick in zoo.ticks if (behavior, team) in tick]
    columns = [(tick.agents, tick.status, tick.rewards, tick.observations["age"][:, 0]) for tick in ticks]
    return [row for parts in columns for row in zip(*(part.tolist() for part in parts), strict=True)]


def test_a_time_limit_truncates_with_the_final_observation(zoo):
    rows = rows_of(zoo, "Walker")
    own = [row[1:] for row in rows if row[0] == rows[0][0]]
    assert own[:5] == [
        (FIRST, 0, 0),
        (RUNNING, 1, 1),
        (RUNNING, 1, 2),
        (Status.TRUNCATED, 1, 3),
        (FIRST, 0, 0),
    ]


def test_agents_come_and_go_and_only_a_death_is_a_true_ending(zoo):
    agents, statuses, rewards, _ = zip(*rows_of(zoo, "Mayfly")[:6], strict=True)
    assert statuses == (FIRST, RUNNING, Status.TERMINATED, FIRST, RUNNING, Status.TRUNCATED_UNSEEN)
    assert rewards == (0, 1, 1) * 2
    assert len(set(agents[:3])) == 1 < len(set(agents))


def test_an_agent_decides_when_it_asks_to_and_at_no_other_time(zoo):
    deciding = [
        at
        for at, tick in enumerate(zoo.ticks[:20])  # how many more there are depends on the machine
        if ("Thinker", 0) in tick and tick["Thinker", 0].status[-1] <= FIRST
    ]
    assert deciding == [0, 3, 7, 10, 14, 17]  # one in three, and after each time limit a tick of its own


def test_masks_teams_groups_parameters_and_stats_cross_the_bridge(zoo):
    second = [tick for tick in zoo.ticks if ("Walker", 0) in tick][1]
    ours, theirs = second["Walker", 0], second["Walker", 1]
    assert ours.masks.tolist() == [[1, 0, 1]] * 2
    assert ours.group_rewards.tolist() == theirs.group_rewards.tolist() == [0.5, 0.5]
    assert 0 != ours.groups[0] == ours.groups[1] != theirs.groups[0] == theirs.groups[1]
    winds = ours.observations["wind"].ravel()
    assert 2 <= winds.min() < winds.max() <= 3
    assert set(zoo.stats) == {("trespasses", 0, "sum")}


def test_a_player_takes_over_and_hands_back_within_one_episode(zoo):
    ticks = [tick["Pupil", 0] for tick in zoo.ticks if ("Pupil", 0) in tick][:4]
    assert [tick.actions is not None for tick in ticks] == [False, True, False, True]
    assert (ticks[1].actions["turn"].tolist(), ticks[1].actions["pick"].tolist()) == ([[1.0]], [2])
    assert len({tick.agents[0] for tick in ticks}) == 1


def test_the_zoo_trains_on_actors_that_run_in_the_game(project, start_server, tmp_path):
    walker = {"memory": {"kind": "lstm", "size": 8, "sequence_length": 2}, "self_play": {"team_change": 100}}
    defaults = {"batch_size": 64, "epochs": 1, "network": {"hidden": [8]}, "stop_timesteps": 400}
    named = {"Walker": walker, "Thinker": {"stop_timesteps": 100}, "Pupil": {}, "Mayfly": {}}
    server = start_server(http_port=0, defaults=defaults, policies=named)
    with Command(
        *godot(project, "zoo", f"--sideline-url={url_of(server)}"), cwd=tmp_path, program=[]
    ) as game:
        # Not for the game's end, since one that is slow to hear that the run has finished dials again.
        eventually(lambda: server.wait(0) or game.process.poll(), lambda: game.output)
        assert not game.process.poll() and not re.search(COMPLAINT, game.output), game.output
    policies = {each["policy"]: each for each in server.status()["policies"]}
    returns = {name: each["episode_return_mean"] for name, each in policies.items()}
    assert returns == pytest.approx({"Walker": 4.5, "Thinker": 2, "Pupil": 4, "Mayfly": 2})
    assert policies["Walker"]["rows"]["not_for_training"] > 0  # the snapshots'
    trespasses = [
        value for line in read_metrics(server.run_dir) for key, value in line.items() if "trespass" in key
    ]
    assert set(trespasses) == {0}


def test_shipped_games_play_on_through_a_restart_of_the_server(project, start_server, tmp_path):
    def both_play(server):
        games = server.status()["games"]
        return {game["inference_mode"] for game in games if game["steps"]} == {"local", "remote"}

    config = {"http_port": free_port(), "defaults": {"batch_size": 64, "epochs": 1}}
    first = start_server(**config)
    with contextlib.ExitStack() as stack:
        commands = [
            godot(project, "hover", "--", url_of(first), mode, pace=()) for mode in ("local", "remote")
        ]
        games = [stack.enter_context(Command(*each, cwd=tmp_path, program=[])) for each in commands]
        eventually(lambda: both_play(first))
        policy_status(first, "Drone", lambda status: status["iteration"])
        first.stop()
        for game in games:
            game.expect(r"(?s)Lost the server.*Closeness \S+, with a server: false")
        second = start_server(**config)
        resumed = policy_status(second, "Drone")["iteration"]
        eventually(lambda: both_play(second))
        policy_status(second, "Drone", lambda status: status["iteration"] > resumed)
        for game in games:
            assert not re.search(COMPLAINT, game.output), game.output


@pytest.mark.parametrize(("flags", "url"), [([], ""), (["--debug"], "ws://127.0.0.1:9901/v1/play")])
def test_only_a_game_under_the_debugger_looks_for_a_server_unasked(project, flags, url):
    assert report_in(output_of(godot(project, "launch", *flags))) == {"url": url, "quits": False}


def test_each_mistake_names_its_node_and_stops_that_agent_alone(project):
    output = output_of(godot(project, "mistakes"))
    said = dict(re.findall(r"ERROR: Sideline: /root/(\w+) (.*)", output))
    expected = {
        "Grows": "observes 'rays' (3 numbers), but began with 'rays' (2 numbers).",
        "Differs": "observes 'rays' (3 numbers), but /root/Fine has 'rays' (2 numbers).",
        "Blind": "observes nothing.",
        "Unreal": "has nan in the observation 'rays'",
        "Wordy": "has a value of the type String in the observation 'rays'",
        "Idle": "has no actions.",
        "Listed": "must return a Dictionary from _actions(), but gave Array.",
        "Vague": "must give the action 'push' as continuous(N) or discrete(N)",
        "Stuck": "forbids every choice of 'pick'.",
        "Misspelt": "forbids choices of 'pock', which is not one of its discrete actions.",
        "Wild": "has a player who chose 2 in 'pick', but that must be an int from 0 to 1.",
        "Greedy": "was given a reward of inf",
        "Empty": "has Model as its controller, but no model.",
        "Foreign": "has the model 'res://examples/hover/drone.plain', which was trained to observe 'to_b",
        "Cut": "has the model '', which is cut off or damaged.",
    }
    assert {name: text[: len(expected[name])] for name, text in said.items()} == expected
    assert output.count("ERROR: ") == len(expected)
    assert "Fine has played on." in output


def test_a_mistake_in_a_launched_game_stops_the_command_at_once(project, server):
    options = {"game_args": "-s games/mistakes.gd -- Grows", "game_logs": str(project)}
    with (
        watch(server.address, game=str(project), **options) as games,
        pytest.raises(SidelineError) as stopped,
    ):
        games.playing.result(PATIENCE)
    assert "/root/Grows observes 'rays' (3 numbers), but began with" in str(stopped.value)
    assert len(games.clients) == 1


@pytest.mark.parametrize(
    ("agent", "error"),
    [("Bodiless", r"on a null value.* res://games/mistakes.gd:\d+"), ("Moody", "The stat 'mood' is nan")],
)
def test_an_error_that_the_game_plays_through_is_warned_of(project, server, caplog, agent, error):
    options = {"game_args": f"-s games/mistakes.gd -- {agent}", "game_logs": str(project)}
    with watch(server.address, game=str(project), **options) as games:
        eventually(lambda: games.playing.done() or "its scripts have errors" in caplog.text)
    assert re.search(error, caplog.text)


def test_rays_and_grids_see_from_their_carrier_and_a_headless_camera_says_that_it_cannot(project):
    output = output_of(godot(project, "sensors"))
    seen = report_in(output)
    for rays in (seen["rays_2d"], seen["rays_3d"]):  # to the left, ahead, and to the right
        assert rays == pytest.approx([0, 0, 1 / 2, 1, 5 / 6, 0], abs=1e-3)
    assert np.argwhere(np.reshape(seen["grid_2d"], (3, 5, 2))).tolist() == [[1, 4, 0], [1, 4, 1], [2, 2, 0]]
    assert np.argwhere(np.reshape(seen["grid_3d"], (5, 3, 2))).tolist() == [[0, 1, 0], [0, 1, 1], [2, 2, 0]]
    assert "/root/StaticBody3D/camera_3d is a camera, but a headless game draws nothing." in output


@needs_xvfb
def test_cameras_see_from_their_carrier(project):
    program, _, *arguments = godot(project, "sensors", "--audio-driver", "Dummy", "--resolution", "64x64")
    seen = report_in(output_of(["xvfb-run", "-a", program, *arguments]))
    flat, solid = np.reshape(seen["camera_2d"], (6, 10, 3)), np.reshape(seen["camera_3d"], (7, 9, 3))
    assert np.argwhere(flat[..., 0] > 200).tolist() == [[2, 8], [2, 9], [3, 8], [3, 9]]
    assert np.argwhere(flat[..., 2] > 200).tolist() == [[4, 4], [4, 5], [5, 4], [5, 5]]
    assert solid[3, 4, 0] > 200 > solid[3, 0, 0]


def test_hover_is_learned_from_its_scene_alone(project, sideline, tmp_path):
    game = ["--game", project / "examples" / "hover" / "drones.tscn", "--game-logs", tmp_path]
    stops = ["--stop-reward", 10, "--stop-timesteps", 150_000, "--as-test"]  # random play earns 5
    sideline("train", *game, *stops, "--port", 0, "--seed", 1).finish()
    returns = (line["episode_return_mean"] for line in read_metrics(tmp_path / "runs/drones-ppo", "Drone"))
    assert next(filter(None, returns)) < 10  # so it is not the scene's own model that earns it
    assert not re.search(COMPLAINT, (tmp_path / "drones-0-launch-1.out").read_text(encoding="utf-8"))


def test_an_export_holds_its_models_and_plays_them_with_no_server(project, server, tmp_path):
    (project / "export_presets.cfg").write_text(PRESET)
    pack = tmp_path / "Examples.pck"
    output_of([GODOT_4, "--headless", "--path", project, "--export-pack", "Linux", pack])
    shipped = [GODOT_4, "--headless", "--fixed-fps", 60, "--main-pack", pack, "--quit-after", 201]
    shipped.append("--sideline-seed=1")
    assert "ERROR" not in output_of(shipped)  # Hockey
    closeness = re.search(
        r"(?s).*Closeness (\S+), with a server: false", output_of([*shipped, "-s", "games/hover.gd"])
    )
    assert float(closeness[1]) > 0.7

    # Debian has no export templates, so a script stands for the program beside the pack.
    (build := tmp_path / "Examples.x86_64").write_text(
        f'#!/bin/sh\nexec "$GODOT" --main-pack "{pack}" "$@"\n'
    )
    build.chmod(0o755)
    with watch(server.address, game=str(build), game_logs=str(tmp_path)) as games:
        eventually(lambda: games.playing.done() or any(each.ticks for each in games.clients))
    assert list(games.clients[0].ticks[0]) == [("Mallet", 0)]  # the person's, since the other plays a model
