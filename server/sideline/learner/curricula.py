"""Moving each curriculum on when a policy has met its lesson's criterion."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from sideline.config.parameters import Criterion
from sideline.config.schema import Config
from sideline.experience.scores import Score
from sideline.policies.lessons import lessons_reached
from sideline.policies.policy import Policy

log = logging.getLogger("sideline")


class _Exam(NamedTuple):
    """One policy's returns in one lesson.

    It opens an iteration into the lesson, since games play a batch ahead of the learner. So no episode of an
    easier lesson can pass a harder one.
    """

    lesson: int
    score: Score


class Curricula:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._exams: dict[tuple[str, str], _Exam] = {}  # by policy and parameter

    def judge(self, policy: Policy, everyone: Iterable[Policy]) -> dict[str, int]:
        """Call it between an update and its publication. Returns each curriculum's lesson, as metrics."""
        lessons = lessons_reached(self._config, [each.publication for each in everyone])
        with policy.lock:
            for name, lesson in lessons.items():
                if self._passes(policy, name, lesson):
                    lessons[name] = lesson + 1
                    title = (self._config.parameters[name].lessons or ())[lesson + 1].name
                    log.info(
                        "Parameter %r is now at lesson %d%s.", name, lesson + 1, f", {title}" * bool(title)
                    )
            policy.publication.lessons.update(lessons)
        return {f"lesson/{name}": lesson for name, lesson in lessons.items()}

    def _passes(self, policy: Policy, name: str, lesson: int) -> bool:
        criteria = self._config.parameters[name].criteria
        if lesson == len(criteria) or (criterion := criteria[lesson]).policy not in (None, policy.name):
            return False
        exam, intake = self._exams.get((policy.name, name)), policy.intake
        if exam is None or exam.lesson != lesson:
            if exam:
                intake.scores.remove(exam.score)
            exam = _Exam(lesson, Score(max(criterion.episodes, 1), "training", since=intake.episodes.begun))
            self._exams[policy.name, name] = exam
            intake.scores.append(exam.score)
        return (exam.score.is_full or not criterion.episodes) and _is_met(criterion, policy, exam.score.mean)


def _is_met(criterion: Criterion, policy: Policy, score: float | None) -> bool:
    if criterion.reward is not None:
        return score is not None and score > criterion.reward
    if criterion.progress is not None and policy.settings.stop_timesteps:
        return policy.intake.env_steps / policy.settings.stop_timesteps > criterion.progress
    return (
        criterion.elo is not None and policy.side is not None and policy.side.pool.newest.elo > criterion.elo
    )
