"""Recording a Python game as it is played."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from sideline.runs.files import writing_whole
from sideline_client.games import Games, check_game, game_name
from sideline_client.games.options import GameOptions
from sideline_client.protocol.columns import shown
from sideline_client.protocol.errors import SidelineError

log = logging.getLogger("sideline")

CODECS = {".mp4": ("libx264", "yuv420p"), ".webm": ("libvpx-vp9", "yuv420p"), ".gif": ("gif", "rgb8")}
USUAL_FPS = 30


@dataclasses.dataclass
class Video:
    path: Path
    is_paused: bool = False


@contextlib.contextmanager
def filmed_games(options: GameOptions, seed: int | None, video: Video) -> Iterator[Games]:
    """One copy of the game, with a frame after each reset and each step."""
    from sideline_client.games.environments import open_environments  # Gymnasium is slow to import

    check_game(options)
    path = video.path
    if options.engine or options.game:
        raise SidelineError(
            "--video is for Python games, since an engine does not send its screen. Use --render, and the "
            "engine's own recorder."
        )
    if options.render:
        raise SidelineError("A game draws either in a window or for --video, so leave out --render.")
    if path.suffix.lower() not in CODECS:
        raise SidelineError(f"--video is {path}, but must end in one of: {', '.join(CODECS)}.")
    options = dataclasses.replace(options, num_envs=None, render=True)
    with contextlib.closing(open_environments(options, seed, render_mode="rgb_array")) as games:
        env: Any = games.first
        fps = (getattr(env, "metadata", None) or {}).get("render_fps") or USUAL_FPS
        with _film(path, fps) as add:

            def filmed(method: Callable[..., Any]) -> Callable[..., Any]:
                def call(*arguments: Any, **keywords: Any) -> Any:
                    result = method(*arguments, **keywords)
                    frame = _frame(env, game_name(options))  # also in a pause, so that a fault shows at once
                    if not video.is_paused:
                        add(frame)
                    return result

                return call

            env.reset, env.step = filmed(env.reset), filmed(env.step)
            yield games
    log.info("Wrote %s.", path)


def _frame(env: Any, name: str) -> np.ndarray[Any, Any]:
    try:
        drawn = env.render()
    except Exception as error:  # the user's own method, or a library that it lacks
        raise SidelineError(f"--video needs {name} to draw itself, but render() raised {error!r}.") from None
    frame = np.asarray(drawn[0] if isinstance(drawn, tuple) else drawn)  # a vector environment gives several
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] not in (3, 4):
        raise SidelineError(
            f"--video needs the render() of {name} to give uint8 [height, width, 3]. It gave {shown(drawn)}."
        )
    return np.ascontiguousarray(frame[..., :3])


@contextlib.contextmanager
def _film(path: Path, fps: float) -> Iterator[Callable[[np.ndarray[Any, Any]], None]]:
    """Frames are encoded as they come, so a long video takes no more memory. Ctrl-C keeps those so far."""
    try:
        import av
    except ImportError:
        raise SidelineError("--video needs the extra `video`: pip install av") from None
    codec, pixels = CODECS[path.suffix.lower()]
    stopped = None
    with contextlib.ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(writing_whole(path))
        except OSError as error:
            raise SidelineError(f"Cannot write {path}: {error.strerror}.") from None
        container = stack.enter_context(av.open(file, "w", format=path.suffix.lower()[1:]))
        stream: Any = container.add_stream(codec, Fraction(fps).limit_denominator(1001), pix_fmt=pixels)

        def add(frame: np.ndarray[Any, Any]) -> None:
            if not stream.codec_context.is_open:  # colour is stored for each square of four pixels
                stream.height, stream.width = (side + side % 2 for side in frame.shape[:2])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))

        try:
            yield add
        except KeyboardInterrupt as interrupt:
            stopped = interrupt
        container.mux(stream.encode())
    if stopped:
        raise stopped
