from functools import partial

import av
import numpy as np
import pytest

from sideline.evaluation.lineup import Lineup
from sideline.evaluation.playing import play
from sideline.evaluation.scorecard import Scorecard, ScoredClient
from sideline.evaluation.video import Video, filmed_games
from sideline_client import SidelineError
from sideline_client.games.options import GameOptions
from tests.evaluation.bids import save_bidders

LIT = GameOptions(env_fn="tests.evaluation.echo:Lit", num_envs=8)


def brightness(path):
    with av.open(path) as video:
        return [round(np.median(frame.to_ndarray(format="rgb24")[..., 1]) / 50) for frame in video.decode()]


def test_a_video_shows_each_episode_that_was_scored_from_its_start_to_its_end(tmp_path):
    save_bidders(tmp_path, 3)
    lineup = Lineup(tmp_path)
    play(
        lineup,
        LIT,
        partial(ScoredClient, Scorecard(2, lineup.policy_for, 9), False),
        Video(tmp_path / "a/b.mp4"),
    )
    assert brightness(tmp_path / "a/b.mp4") == [0, 3, 0, 3]


@pytest.mark.parametrize("name", ["film.webm", "film.GIF"])
def test_ctrl_c_keeps_what_was_recorded(name, tmp_path):
    with pytest.raises(KeyboardInterrupt), filmed_games(LIT, 0, Video(tmp_path / name)) as games:
        games.first.reset()
        games.first.step(5)
        raise KeyboardInterrupt
    assert brightness(tmp_path / name) == [0, 5]


@pytest.mark.parametrize(
    ("game", "name", "refusal"),
    [
        (LIT, "film.txt", "must end in one of"),
        (GameOptions(game="Build"), "film.mp4", "is for Python games"),
        (GameOptions(env_fn="tests.toys:Signs"), "film.mp4", "--video needs .* `render_mode`"),
        (GameOptions(env_fn="tests.evaluation.echo:Echo"), "film.mp4", "raised NotImplementedError"),
    ],
)
def test_what_cannot_be_filmed_is_refused_and_an_earlier_video_stays(game, name, refusal, tmp_path):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(SidelineError, match=refusal), filmed_games(game, 0, Video(tmp_path / name)) as games:
        games.first.reset()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
