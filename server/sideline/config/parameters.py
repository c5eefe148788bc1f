"""Values for the games' own code: constants, samplers, and curricula that move from one to the next."""

from statistics import fmean
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from sideline.config.policy import Amount, CountOrZero, Fraction, Section


def _in_order(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] > ends[1]:
        raise ValueError("the low end must come first")
    return ends


def _one_of(section: Section, keys: tuple[str, ...]) -> None:
    if sum(getattr(section, key) is not None for key in keys) != 1:
        raise ValueError(f"give exactly one of: {', '.join(keys)}")


Range = Annotated[tuple[float, float], AfterValidator(_in_order)]


class Gaussian(Section):
    mean: float
    deviation: Amount


class Value(Section):
    """A constant or a sampler. A plain number is a constant."""

    value: float | None = None
    uniform: Range | None = None
    ranges: tuple[Range, ...] | None = Field(None, min_length=1)
    gaussian: Gaussian | None = None

    @model_validator(mode="before")
    @classmethod
    def _constant(cls, data: Any) -> Any:
        return data if isinstance(data, dict | Value) else {"value": data}

    @model_validator(mode="after")
    def _check_kind(self) -> "Value":
        _one_of(self, self._kinds())
        return self

    @model_serializer(mode="wrap")
    def _as_written(self, dump: SerializerFunctionWrapHandler) -> Any:
        written = {key: value for key, value in dump(self).items() if value is not None}
        return self.value if written.keys() == {"value"} else written

    @classmethod
    def _kinds(cls) -> tuple[str, ...]:
        return tuple(Value.model_fields)

    @property
    def intervals(self) -> tuple[tuple[float, float], ...]:
        return (self.uniform,) if self.uniform else self.ranges or ()

    @property
    def typical(self) -> float:
        """A value that it may take, for a game that cannot draw."""
        if self.value is not None:
            return self.value
        return self.gaussian.mean if self.gaussian else fmean(self.intervals[0])


class Criterion(Section):
    """A lesson ends once one measure is above its threshold."""

    reward: float | None = None
    progress: Fraction | None = None
    elo: float | None = None
    episodes: CountOrZero = 100
    """The least that the lesson lasts, and how many returns `reward` averages."""
    policy: str | None = None
    """Whose measure counts. By default, any that trains."""

    @model_validator(mode="after")
    def _check(self) -> "Criterion":
        _one_of(self, ("reward", "progress", "elo"))
        return self


class Lesson(Value):
    name: str | None = None
    until: Criterion | None = None
    reset: bool | None = None
    """Whether a Unity game is reset when this lesson ends."""


class Parameter(Value):
    lessons: tuple[Lesson, ...] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _check_lessons(self) -> "Parameter":
        if self.lessons and (self.lessons[-1].until or len(self.criteria) < len(self.lessons) - 1):
            raise ValueError("every lesson needs an `until`, except the last, which can have none")
        return self

    @classmethod
    def _kinds(cls) -> tuple[str, ...]:
        return tuple(cls.model_fields)

    @property
    def criteria(self) -> list[Criterion]:
        """For each lesson but the last."""
        return [lesson.until for lesson in self.lessons or () if lesson.until]

    def at(self, lesson: int) -> Value:
        return self.lessons[lesson] if self.lessons else self
