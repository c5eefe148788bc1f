import sys

import numpy as np
import pytest

from sideline_client import SidelineError
from sideline_client.acting.checkpoints import find_checkpoint
from sideline_client.games import open_games
from sideline_client.games.atari import make_atari
from sideline_client.games.options import GameOptions
from tests.processes import read_metrics

PACMAN = "ALE/MsPacman-v5"


def test_a_step_is_four_frames_and_adds_one_picture_to_the_end_of_the_stack():
    game = make_atari(PACMAN)
    game.reset(seed=0)
    (before, *_, earlier), (after, *_, later) = [game.step(2) for _ in range(90)][-2:]
    assert later["frame_number"] - earlier["frame_number"] == 4
    assert np.array_equal(after[:-1], before[1:])
    assert not np.array_equal(after[-1], before[-1])


def test_the_preset_trains_dqn_on_four_stacked_frames(sideline, tmp_path):
    brief = ["--num-envs=1", "--stop-iters=1", "--set=defaults.batch_size=32", "--set=defaults.warmup=0"]
    sideline("train", "--env", PACMAN, "--preset", "atari", "--port=0", "--run-dir=run", *brief).finish()
    (line,) = read_metrics(tmp_path / "run")
    assert line["gradient_steps"] >= 4
    assert line["value_loss"] > 0
    screen = find_checkpoint(tmp_path / "run").spaces.observation
    assert (screen.shape, screen.dtype, screen.layout) == ((4, 84, 84), "uint8", "image_chw")


@pytest.mark.parametrize("module", ["ale_py", "cv2"])
def test_without_the_extra_the_error_says_how_to_install_it(monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SidelineError, match=r"pip install '\.\[atari\]'"):
        open_games(GameOptions(env=PACMAN), seed=None)


def test_a_misspelt_game_is_named():
    with pytest.raises(SidelineError, match=r"Cannot make the environment 'ALE/MsPacmen-v5'.*MsPacman"):
        open_games(GameOptions(env="ALE/MsPacmen-v5"), seed=None)
