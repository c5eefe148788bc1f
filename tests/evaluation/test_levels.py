import numpy as np
import pytest

from sideline.cli.export import export
from sideline.evaluation.levels import candidates, choose_levels
from sideline_client import SidelineError
from tests.crafted import OnnxFile
from tests.evaluation.bids import Bids, Uneven, arena, save_bidders
from tests.evaluation.echo import Echo


def levels(run, game, bids, count):
    saved, stage = save_bidders(run, *bids), arena(run, game)
    chosen = stage.run(choose_levels(stage, candidates(saved[-1], count), count, 40, explore=False))
    return [bids[level.checkpoint.iteration - 1] for level in chosen], chosen[-1].strength


def test_levels_are_evenly_spaced_by_their_returns_whatever_their_age(tmp_path):
    save_bidders(tmp_path / "run", 3, 4, 0, 2, 1)
    game = {"env_fn": "tests.evaluation.echo:Echo"}
    export.__wrapped__(game, tmp_path / "run", "onnx", tmp_path / "bots/bot.onnx", levels=3)
    files = [OnnxFile(tmp_path / f"bots/bot-{level}.onnx") for level in (1, 2, 3)]
    inputs = {"observation": np.float32([[0.5]]), "mask": np.ones((1, 5), bool)}
    assert [file(inputs)[file.outputs[0]].item() for file in files] == [0, 2, 4]


def test_in_a_duel_each_level_beats_the_one_below_though_every_return_is_zero(tmp_path):
    bids, strength = levels(tmp_path, Bids, [2, 4, 4, 0], 3)
    assert bids == [0, 2, 4] and "won 40, drew 0 and lost 0" in strength


def test_a_run_that_cannot_give_so_many_levels_says_how_many_it_can(tmp_path):
    with pytest.raises(SidelineError, match=r"cannot give 3 levels.* only 2 .* wins 60%"):
        levels(tmp_path / "duel", Uneven, [4, 0, 4], 3)
    with pytest.raises(SidelineError, match=r"cannot give 2 levels.* only 1 .* return clearly above"):
        levels(tmp_path / "alone", Echo, [1, 1], 2)


def test_too_few_checkpoints_are_refused_before_any_game(tmp_path):
    with pytest.raises(SidelineError, match=r"3 levels need as many checkpoints.* has 2"):
        candidates(save_bidders(tmp_path, 0, 1)[-1], 3)
