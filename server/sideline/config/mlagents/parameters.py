"""Translates a trainer file's `environment_parameters`: constants, samplers and curricula."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from sideline.config.documents import Document, validate
from sideline.config.mlagents.trainer_file import Lenient, Unused, unused_settings
from sideline.config.parameters import Range
from sideline.config.sections import Amount, CountOrZero, Section
from sideline_client.protocol.errors import SidelineError


class _Seeded(Section):
    seed: Annotated[int, Unused("each game draws with a seed of its own")] = -1

    @abstractmethod
    def translated(self) -> Document: ...


class Constant(_Seeded):
    value: float = 0.0

    def translated(self) -> Document:
        return {"value": self.value}


class Uniform(_Seeded):
    min_value: float = 0.0
    max_value: float = 1.0

    def translated(self) -> Document:
        return {"uniform": [self.min_value, self.max_value]}


class Gaussian(_Seeded):
    mean: float = 1.0
    st_dev: Amount = 1.0

    def translated(self) -> Document:
        return {"gaussian": {"mean": self.mean, "deviation": self.st_dev}}


class MultiRange(_Seeded):
    intervals: tuple[Range, ...] = Field(((0.0, 1.0),), min_length=1)

    def translated(self) -> Document:
        return {"ranges": self.intervals}


_SAMPLERS: dict[str, type[_Seeded]] = {
    "constant": Constant,
    "uniform": Uniform,
    "gaussian": Gaussian,
    "multirangeuniform": MultiRange,
}


class Sampler(Lenient):
    sampler_type: Literal["constant", "uniform", "gaussian", "multirangeuniform"]
    sampler_parameters: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _constant(cls, data: Any) -> Any:
        constant = {"sampler_type": "constant", "sampler_parameters": {"value": data}}
        return data if isinstance(data, Mapping) else constant


class Completion(Lenient):
    behavior: str
    measure: Literal["reward", "progress", "Elo"] = "reward"
    threshold: float = 0.0
    min_lesson_length: CountOrZero = 0
    require_reset: bool = False
    signal_smoothing: Annotated[bool, Unused("a lesson is judged once an iteration, on a plain mean")] = False


class Lesson(Section):
    value: Sampler
    name: str | None = None
    completion_criteria: Completion | None = None


class Curriculum(Section):
    curriculum: tuple[Lesson, ...] = Field(min_length=1)


def translate_parameters(written: Mapping[str, Any], source: str) -> tuple[Document, list[str]]:
    """Our `parameters`, and a warning for each setting that has no effect."""
    parameters: Document = {}
    warnings: list[str] = []

    def value(sampler: Sampler, prefix: str) -> Document:
        model = _SAMPLERS[sampler.sampler_type]
        given = validate(model, sampler.sampler_parameters, source, f"{prefix}sampler_parameters.")
        warnings.extend([*unused_settings(sampler, prefix), *unused_settings(given, "sampler_parameters.")])
        return given.translated()

    def lessons(given: tuple[Lesson, ...], prefix: str) -> Iterator[Document]:
        for number, lesson in enumerate(given):
            ours = value(lesson.value, f"{prefix}{number}.value.") | {"name": lesson.name}
            if (criteria := lesson.completion_criteria) and lesson is not given[-1]:
                warnings.extend(unused_settings(criteria, "completion_criteria."))
                ours |= {"until": _until(criteria), "reset": criteria.require_reset or None}
            elif criteria:
                warnings.append("completion_criteria has no effect in a last lesson.")
            elif lesson is not given[-1]:
                raise SidelineError(
                    f"{source}: {prefix}{number} is not last, so it needs completion_criteria."
                )
            yield ours

    for name, entry in written.items():
        prefix = f"environment_parameters.{name}."
        if isinstance(entry, Mapping) and "curriculum" in entry:
            curriculum = validate(Curriculum, entry, source, prefix).curriculum
            parameters[name] = {"lessons": list(lessons(curriculum, f"{prefix}curriculum."))}
        else:
            parameters[name] = value(validate(Sampler, entry, source, prefix), prefix)
    return parameters, warnings


def _until(criteria: Completion) -> Document:
    measure = {criteria.measure.lower(): criteria.threshold}
    return measure | {"episodes": criteria.min_lesson_length, "policy": criteria.behavior}
