"""Unity's own trainer files that use groups, imitation, curiosity or another encoder, put to work."""

import numpy as np
import pytest
from gymnasium.spaces import Discrete

from sideline.algorithms.assembly import examples_of
from sideline.config.documents import merge
from sideline.config.loading import load_config
from sideline.config.resolving import policy_document
from sideline.demonstrations.reading import read_demonstrations
from sideline_client import Space
from tests.games.unity.outside import UNITY_FILES, needs_unity_files
from tests.models.test_parity import play_at_random
from tests.rehearsal import Rehearsal

BOARD = Space("box", (6, 6, 2), layout="image_hwc"), Discrete(5)


@needs_unity_files
@pytest.mark.parametrize(
    ("name", "demo", "losses"),
    [
        ("imitation/Crawler", "Expert3DBall", "gail cloning"),  # its own recording is not at hand
        ("imitation/Hallway", "ExpertHallway", "gail"),
        ("imitation/PushBlock", "ExpertPushBlock", "gail cloning"),
        ("imitation/Pyramids", "ExpertPyramid", "gail curiosity cloning"),
        ("sac/Pyramids", "ExpertPyramid", "gail"),
        ("ppo/Pyramids", None, "curiosity"),
        ("ppo/PyramidsRND", None, "rnd"),
        ("ppo/Match3", None, ""),
        ("poca/DungeonEscape", None, ""),
    ],
)
def test_a_file_trains_all_that_it_names(name, demo, losses):
    config = load_config(UNITY_FILES / "configs" / f"{name}.yaml")
    settings = policy_document(config, next(iter(config.policies)))
    smaller = {"warmup": 0, "replay_ratio": 8} if settings["algo"] == "sac" else {"horizon": 1}
    smaller |= {"cloning": {"epochs": 1, "steps_per_epoch": 1}} if "cloning" in settings else {}
    smaller |= {"batch_size": 8, "network": {"hidden": [16]}}
    recording = demo and read_demonstrations(UNITY_FILES / "demos" / f"{demo}.demo")
    spaces = (recording.spaces.observation, recording.spaces.action) if demo else BOARD
    rehearsal = Rehearsal(*spaces, **merge(settings, smaller))
    rehearsal.intake.watchers.clear()  # so that only the recording can be what it imitates
    for examples in examples_of(rehearsal.algorithm):
        examples.add_recording(recording.shown)
    playing, random = set(), np.random.default_rng(0)
    while not (metrics := rehearsal.learn()):
        play_at_random(rehearsal, 20, playing, random)
    assert {key.removesuffix("_loss") for key in metrics if "_loss" in key} == {
        "policy",
        "value",
        *losses.split(),
    }
    assert np.isfinite(list(metrics.values())).all()
