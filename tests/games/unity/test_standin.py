import numpy as np
import onnxruntime

from sideline.config.loading import load_config
from tests.games.unity.outside import UNITY_FILES, needs_unity_files
from tests.games.unity.standin.ball import TRAINER_FILE, mean_return


@needs_unity_files
def test_unitys_own_policy_plays_the_stand_in_3dball():
    onnxruntime.set_seed(0)
    model = onnxruntime.InferenceSession(UNITY_FILES / "models" / "3DBall.onnx")
    assert mean_return(lambda seen: model.run(["continuous_actions"], {"obs_0": seen})[0], episodes=300) >= 95


@needs_unity_files
def test_the_benchmark_trains_with_unitys_own_settings():
    assert load_config(TRAINER_FILE).policies == load_config(UNITY_FILES / "configs/ppo/3DBall.yaml").policies


def test_random_play_soon_drops_the_ball():
    rng = np.random.default_rng(0)
    assert mean_return(lambda seen: rng.uniform(-1, 1, (len(seen), 2))) < 3
