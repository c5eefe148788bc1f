"""A policy at a glance: whether it is learning, how fast it plays, and when it will finish."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from sideline.view.history import Line

SCORE = "episode_return_mean"
STOPS = {"env_steps": "stop_timesteps", "iteration": "stop_iters", SCORE: "stop_reward"}  # by their metric
LEAST_POINTS = 6
ELO_ERROR = 10.0  # how far a rating wanders between equal players
PACE_POINTS = 12

Trend = Literal["early", "rising", "level", "fallen", "flat"]


class Outlook(NamedTuple):
    measure: str
    """The metric that is judged. In self-play the opponent improves too, so it is the rating."""
    trend: Trend
    steps_per_second: float | None
    seconds_left: float | None
    """To the nearest stop condition, at the present pace."""


def outlook(
    lines: Sequence[Line], settings: Mapping[str, Any], returns: Sequence[float], changed_at: int = 0
) -> Outlook:
    """`returns` are of single recent episodes, whose spread says how far their mean can stray by luck.

    `changed_at` is the step of the last change to one of the game's parameters.
    """
    if not lines:
        return Outlook(SCORE, "early", None, None)
    last, measure = lines[-1], "elo" if "elo" in lines[-1] else SCORE
    error = ELO_ERROR if measure == "elo" else np.std(returns) / len(returns) ** 0.5 if returns else 0
    judged = trend([line[measure] for line in lines if measure in line], float(error))
    later = lines[len(lines) // 2 :]
    lesson_began = max((b["env_steps"] for a, b in pairwise(lines) if _lessons(b) > _lessons(a)), default=0)
    if lesson_began > later[0]["env_steps"]:
        judged = "rising"
    elif judged == "fallen" and (changed_at := max(changed_at, lesson_began)):
        # A harder game lowers the return, so only episodes of the present one are held against each other.
        settled = changed_at + settings.get("return_window", 0) * last.get("episode_length_mean", 0)
        since = [line[measure] for line in lines if measure in line and line["env_steps"] >= settled]
        judged = "level" if (anew := trend(since, float(error))) == "flat" else anew
    paces = {key: _pace(lines[-PACE_POINTS:], key) for key in ("env_steps", "iteration")}
    if judged == "rising" and (scored := [line for line in later if SCORE in line]):
        paces[SCORE] = _pace([scored[0], scored[-1]], SCORE)
    left = [
        max(goal - last[key], 0) / pace
        for key, pace in paces.items()
        if (goal := settings.get(STOPS[key])) is not None and key in last and pace and pace > 0
    ]
    return Outlook(measure, judged, paces["env_steps"], min(left, default=None))


def trend(scores: Sequence[float], error: float) -> Trend:
    """From the means of the run's tenths. A difference counts only if it stands out of the noise."""
    if len(scores) < LEAST_POINTS:
        return "early"
    parts = np.array_split(np.array(scores, float), min(len(scores), 10))
    means = np.array([part.mean() for part in parts])
    span, now, halfway = np.ptp(means), means[-1], means[len(means) // 2 - 1 :][:2].mean()
    wobble = max(np.median([part.std() for part in parts]), np.median(np.abs(np.diff(scores, 2))))
    noise = max(4 * error, 3 * wobble, 0.05 * span)
    if means.max() - now > max(1.5 * noise, span / 4):
        return "fallen"
    if now - halfway > noise and now - means[-3] > noise / 3:
        return "rising"
    return "level" if now - means[0] > noise else "flat"


def _lessons(line: Line) -> int:
    return sum(value for key, value in line.items() if key.startswith("lesson/"))


def _pace(lines: Sequence[Line], key: str) -> float | None:
    """For each second. It is a median, so that an hour with no game does not count."""
    spans = ((b[key] - a[key], b["seconds"] - a["seconds"]) for a, b in pairwise(lines))
    paces = [gain / seconds for gain, seconds in spans if seconds > 0]
    return float(np.median(paces)) if paces else None
