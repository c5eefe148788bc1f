"""The pages that teach, followed as a reader would, with their own code and commands."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.games.godot.outside import GODOT_4, needs_godot4
from tests.processes import PATIENCE, ROOT

# What the tutorial's reader makes in the editor.
PROJECT = {
    "project.godot": 'config_version=5\n[application]\nrun/main_scene="res://main.tscn"\n',
    "main.tscn": '[gd_scene format=3]\n[ext_resource type="Script" path="res://main.gd" id="1"]\n'
    '[node name="Main" type="Node2D"]\nscript = ExtResource("1")\n',
}
# In place of pressing Play and looking.
WATCHER = """extends SceneTree
func _initialize():
	var main = load("res://main.tscn").instantiate()
	root.add_child(main)
	var moved := {}
	for frame in 30:
		await physics_frame
		for arena in main.get_children():
			if arena.velocity:
				moved[arena] = true
	print("Runners that moved: ", moved.size())
	quit()
"""


def commands(page, folder):
    """The words of each of a page's commands, once the files in `folder` are as the page has them by then."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S):
        if language == "sh":
            yield shlex.split(block)
        elif language != "text":
            name, code = block.removeprefix("# ").split("\n", 1)
            path = folder / name
            path.write_text(changed(path, code) if language == "diff" else code, encoding="utf-8")


def changed(path, diff):
    whole = path.read_text(encoding="utf-8")
    old, new = ("".join(f"{line[1:]}\n" for line in diff.splitlines() if line[:1] != sign) for sign in "+-")
    assert whole.count(old) == 1, f"{path.name} must hold this once:\n{old}"
    return whole.replace(old, new)


def run(sideline, words, is_short=True):
    """With no window and no fixed port. A short training has one iteration, so its score says nothing."""
    program, *arguments = (word for word in words if word not in ("--render", "--view"))
    assert program == "sideline"
    if arguments[0] == "train":
        arguments += ["--port", 0, "--seed", 1, *["--stop-iters", 1] * is_short]
    return sideline(*arguments).finish()


@needs_godot4
@pytest.mark.timeout(900)  # seven commands, one after another
def test_the_tutorial_leads_through_its_mistake_and_a_new_sensor_to_a_shipped_agent(
    sideline, tmp_path, monkeypatch
):
    monkeypatch.setenv("GODOT", str(GODOT_4))
    for name in ("DATA", "CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{name}_HOME", str(tmp_path))
    project = tmp_path / "coins"
    shutil.copytree(ROOT / "clients/godot/addons/sideline", project / "addons/sideline")
    for name, text in (PROJECT | {"watcher.gd": WATCHER}).items():
        (project / name).write_text(text, encoding="utf-8")

    # The first training is whole, since the mistake is named only after so many steps.
    steps = enumerate(commands("tutorial.md", project))
    _, mistake, _, greedy, handover, sensors, _ = (run(sideline, words, at > 0) for at, words in steps)

    assert "Warning (constant_observation)" in mistake
    assert "None of the 2 numbers of sensor 0 ('to_coin') has changed" in mistake
    assert re.search(r"Agent +\S+ +90 ", greedy), greedy
    assert re.search(r"kept +observation 'to_coin' \[2\].*new +observation 'lava' \[12\]", handover, re.S)
    assert re.search(r"to_coin +2 numbers +-\d.*\nlava +12 numbers +\S+ +(0\.\d|1)", sensors), sensors
    play = [GODOT_4, "--headless", "--fixed-fps", "60", "--path", project, "-s", "watcher.gd"]
    done = subprocess.run(play, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert "Runners that moved: 18" in done.stdout, done.stdout + done.stderr
    assert "SCRIPT ERROR" not in done.stderr, done.stderr


def test_the_first_steps_in_python_lead_to_a_policy_that_acts(sideline, tmp_path):
    train, (_, script) = commands("first-steps-python.md", tmp_path)
    run(sideline, train)
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.stdout in ("left\n", "right\n"), done.stderr
