import json
import shutil

import pytest

from sideline.cli.comparison import compare as command
from sideline.config.algorithms import SETTINGS
from sideline.evaluation.comparison import compare
from sideline_client import SidelineError
from tests.processes import ROOT

RELEASED = ROOT / "tests/fixtures/format-1/run"


@pytest.fixture
def make_run(tmp_path):
    """A run of the first release, with these scores at 100 steps, 100 episodes and a second apart."""

    def make(name, scores, iterations=None, episodes=100, **settings):
        run = shutil.copytree(RELEASED, tmp_path / name)
        (record,) = run.glob("checkpoints/*/*/checkpoint.json")
        if settings:
            saved = SETTINGS[settings.get("algo", "ppo")](**settings).model_dump(mode="json")
            record.write_text(json.dumps(json.loads(record.read_text()) | {"settings": saved}))
        with (run / "metrics.jsonl").open("w") as file:
            for at, score in zip(iterations or range(1, 99), scores, strict=False):
                counts = {"iteration": at, "env_steps": 100 * at, "seconds": at, "episodes": episodes * at}
                print(json.dumps({"policy": "default", "episode_return_mean": score} | counts), file=file)
        return run

    return make


def groups(*runs, goal=None):
    return compare(runs, goal)["policies"][0]["groups"]


def test_seeds_are_grouped_and_only_the_settings_that_differ_are_shown(make_run, tmp_path):
    make_run("a", [1, 10], gamma=0.9)
    make_run("b", [1, 12], gamma=0.9, checkpoint_freq=1)
    make_run("c", [1, 11], gamma=0.9, learning_rate=0.5)
    make_run("d", [1, 11], gamma=0.9, algo="dqn")
    found = groups(tmp_path, tmp_path / "a")
    assert [len(group["runs"]) for group in found] == [2, 1, 1]
    assert found[1]["settings"] == {"algo": "ppo", "learning_rate": 0.5}
    assert found[0]["final_return"] == pytest.approx({"mean": 11, "low": -1.706, "high": 23.706}, abs=2e-3)
    assert found[1]["against_first"]["final_return"]["verdict"] == "too few seeds"


def test_folders_of_runs_are_kept_apart_though_their_settings_agree(make_run, tmp_path):
    for name in ("old/1", "old/2", "new/1"):
        make_run(name, [1])
    found = groups(tmp_path / "old", tmp_path / "new")
    assert [(group["settings"], len(group["runs"])) for group in found] == [
        ({"folder": str(tmp_path / "old")}, 2),
        ({"folder": str(tmp_path / "new")}, 1),
    ]


def test_a_run_that_was_steered_is_no_seed_of_one_that_was_not(make_run):
    runs = [make_run(name, [1]) for name in "abcd"]
    orders = [{"policy": "default", "value": 0.5}] * 2 + [{"parameter": "wind", "value": 3}]
    for step, (run, order) in enumerate(zip(runs[1:], orders, strict=True)):
        change = order | {"configured": None, "env_steps": {"default": step}}
        (run / "steering.json").write_text(json.dumps([change]))
    assert [(group["settings"], len(group["runs"])) for group in groups(*runs)] == [
        ({}, 1),
        ({"steered.learning_rate": [0.5]}, 2),
        ({"steered.parameters.wind": [3]}, 1),
    ]


def test_where_a_game_logs_or_listens_makes_no_other_group(make_run):
    runs = [make_run(name, [1]) for name in "ab"]
    game = {"env": "CartPole-v1", "game_port": 5005, "game_logs": "b", "wrapper": []}
    (runs[1] / "games.json").write_text(json.dumps({"game": game}))
    assert len(groups(*runs)) == 1


def test_a_change_to_the_policies_beside_it_is_a_change_for_a_policy(make_run):
    runs = [make_run(name, [1], gamma=0.9) for name in ("same", "changed", "borrowed")]
    for run, gamma in zip(runs, (0.9, 0.5), strict=False):
        (make_run(f"{run.name}-rival", [1], gamma=gamma) / "checkpoints/default").rename(
            run / "checkpoints/b"
        )
        lines = (run / "metrics.jsonl").read_text()
        (run / "metrics.jsonl").write_text(lines + lines.replace('"default"', '"b"'))
    game = {"game": {"env": "CartPole-v1"}, "policies": {"b": {"checkpoint": "../same"}}}
    (runs[2] / "games.json").write_text(json.dumps(game))
    assert [group["settings"] for group in groups(*runs)] == [
        {},
        {"policies.b.gamma": 0.5},
        {"policies.b.checkpoint": str(runs[0].resolve())},
    ]


def test_a_difference_is_called_only_when_it_is_beyond_the_noise(make_run):
    slow = [make_run(f"slow{seed}", [0] * (9 + seed) + [10 + seed], gamma=0.9) for seed in range(3)]
    fast = [make_run(f"fast{seed}", [0] * seed + [11 + seed], gamma=0.8) for seed in range(3)]
    held = groups(*slow, *fast)[1]["against_first"]
    assert [each["verdict"] for each in held.values()] == ["within the noise", "better", "better"]
    assert groups(*fast)[0]["steps_to_goal"]["low"] == 0  # not 200 - 248
    assert held["steps_to_goal"]["difference"]["mean"] == -900
    assert groups(*fast, *slow)[1]["against_first"]["seconds_to_goal"]["verdict"] == "worse"


def test_a_group_gains_nothing_by_its_runs_that_failed(make_run):
    steady = [make_run(f"a{seed}", [0, 0, 9], gamma=0.9, stop_reward=9) for seed in range(3)]
    risky = [make_run(f"b{seed}", [score], stop_reward=9) for seed, score in enumerate([9, 9, 0])]
    found = groups(*steady, *risky)[1]
    assert (found["reached"], found["against_first"]["steps_to_goal"]["verdict"]) == (2, "not reached by all")


def test_neither_a_few_lucky_episodes_nor_what_a_crash_took_back_reach_the_goal(make_run):
    run = make_run("a", [9, 0, 9, 9, 0, 9], iterations=[1, 2, 3, 4, 3, 4], episodes=50, gamma=0.9)
    with (run / "metrics.jsonl").open("a") as file:
        file.write('{"policy": "def')
    assert groups(run, goal=9)[0]["steps_to_goal"]["mean"] == 400


def test_a_run_of_the_first_release_is_a_seed_of_the_same_settings_today(make_run):
    (record,) = RELEASED.glob("checkpoints/*/*/checkpoint.json")
    today = make_run("today", [5], **json.loads(record.read_text())["settings"])
    assert [len(group["runs"]) for group in groups(RELEASED, today)] == [2]


def test_the_table_names_every_run_and_keeps_its_name_as_text(make_run, tmp_path, capsys):
    runs = [make_run("[red]a", [1], gamma=0.5), make_run("b", [2], gamma=0.9), make_run("young", [None])]
    shutil.rmtree(make_run("unsaved", [3]) / "checkpoints")
    command([*runs, tmp_path / "unsaved"])
    printed = capsys.readouterr().out
    for text in ("[red]a", "gamma: 0.5", "final return: too few seeds, +1", "Group 3", "young is left out"):
        assert text in printed
    command([runs[0], make_run("seed", [2], gamma=0.5)])
    assert "No setting differs" in capsys.readouterr().out and "No setting differs" not in printed


def test_what_is_no_run_is_refused(tmp_path):
    with pytest.raises(SidelineError, match="neither a run nor a folder of runs"):
        compare([tmp_path / "absent"])
