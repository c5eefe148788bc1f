"""Atari games, seen as Mnih et al. (2015) saw them: four stacked grey frames of 84 by 84."""

from typing import Any

import gymnasium
from gymnasium.wrappers import AtariPreprocessing, FrameStackObservation

from sideline_client.protocol.errors import SidelineError

NAMESPACE = "ALE/"


def make_atari(name: str, **options: Any) -> gymnasium.Env[Any, Any]:
    """An episode is a whole game, and rewards are its score."""
    try:
        import ale_py
        import cv2
    except ImportError as error:
        raise SidelineError(
            f"{name} needs the `atari` extra ({error}). In Sideline's folder, run: pip install '.[atari]'"
        ) from None
    cv2.setNumThreads(1)  # its pool costs more than it saves on frames this small
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or each copy prints a banner
    # The wrapper skips frames itself, as it needs the last two of them to undo flicker.
    env = gymnasium.make(name, frameskip=1, disable_env_checker=True, **options)
    return FrameStackObservation(AtariPreprocessing(env), 4)
