import numpy as np
import onnxruntime

from tests.games.unity.outside import UNITY_FILES, needs_unity_files
from tests.games.unity.standin.ball import mean_return


@needs_unity_files
def test_unitys_own_policy_plays_the_stand_in_3dball():
    onnxruntime.set_seed(0)
    model = onnxruntime.InferenceSession(UNITY_FILES / "models" / "3DBall.onnx")
    assert mean_return(lambda seen: model.run(["continuous_actions"], {"obs_0": seen})[0], episodes=300) >= 95


def test_random_play_soon_drops_the_ball():
    rng = np.random.default_rng(0)
    assert mean_return(lambda seen: rng.uniform(-1, 1, (len(seen), 2))) < 3
