"""A run that cannot resume says how to keep what it has learned."""

import shlex

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from sideline.adapt.advice import how_to_inherit, with_command
from sideline_client import SidelineError
from tests.adapt.heirs import start
from tests.crafted import craft, save
from tests.toys import NUMBER


@pytest.mark.parametrize(
    ("space", "settings", "cause"),
    [
        (Box(-np.inf, np.inf, (2,)), {}, r"shape \[2\]"),
        (NUMBER, {"network": {"hidden": [5]}}, "its model has changed"),
    ],
)
def test_a_refusal_to_resume_gives_the_flags_that_keep_the_skill(tmp_path, space, settings, cause):
    save(craft(NUMBER, Discrete(2), network={"hidden": [2]}), run := tmp_path / "my run")
    run.with_name("my run-2").mkdir()
    with pytest.raises(SidelineError, match=cause) as refusal:
        start(run, space, Discrete(2), **{"network": {"hidden": [2]}} | settings)
    assert shlex.split(str(refusal.value).splitlines()[-1]) == [
        "--init-from",
        str(run),
        "--run-dir",
        f"{run}-3",
    ]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("train --run-dir old --game 'My Game' --init-from=older", "train --game 'My Game' {}"),
        ("train a.yaml --run-id=old --resume --results-dir r --seed 1", "train a.yaml --seed 1 {}"),
        ("train --env Build --env-args --resume x", "train --env Build {} --env-args --resume x"),
    ],
)
def test_the_command_is_the_users_own_without_what_names_the_old_run(tmp_path, typed, expected):
    run = tmp_path / "old"
    advice = with_command(f"Changed. {how_to_inherit(run)}", shlex.split(typed))
    flags = shlex.join(["--init-from", str(run), "--run-dir", f"{run}-2"])
    assert advice == f"Changed. To keep what it has learned, run:\n  sideline {expected.format(flags)}"


def test_the_command_that_a_refusal_prints_starts_from_the_old_run(sideline, tmp_path):
    save(craft(NUMBER, Discrete(2)), tmp_path / "old")
    refusal = sideline("train", "--env", "CartPole-v1", "--run-dir", "old", "--port", "0").finish(1)
    program, *arguments = shlex.split(refusal.splitlines()[-1])
    assert program == "sideline"
    assert "new      observation 0: numbers 1-3" in sideline(*arguments, "--dry-run").finish()
