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

from sideline.config.sections import Amount, CountOrZero, Fraction, Section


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
    """The middle of the distribution."""
    deviation: Amount
    """Its standard deviation."""


class Value(Section):
    """A constant or a sampler. A plain number is a constant."""

    value: float | None = None
    """A constant. A plain number is short for this."""
    uniform: Range | None = None
    """`[LOW, HIGH]`: each read gives a number between the two."""
    ranges: tuple[Range, ...] | None = Field(None, min_length=1)
    """Several such ranges. Each read is drawn evenly over their whole length."""
    gaussian: Gaussian | None = None
    """Each read is drawn from a normal distribution."""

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
    """The lesson ends when the last `episodes` episodes average more than this."""
    progress: Fraction | None = None
    """It ends when more than this fraction of `stop_timesteps` has been played."""
    elo: float | None = None
    """It ends when the self-play rating is above this."""
    episodes: CountOrZero = 100
    """The lesson lasts at least this many of the policy's episodes."""
    policy: str | None = None
    """Whose measure counts. It must be named in `policies` or `mapping`. Default: any that trains."""

    @model_validator(mode="after")
    def _check(self) -> "Criterion":
        _one_of(self, ("reward", "progress", "elo"))
        return self


class Lesson(Value):
    name: str | None = None
    """A name, which is logged when the lesson begins."""
    until: Criterion | None = None
    """What ends the lesson: one of `reward`, `progress` and `elo`. Every lesson but the last needs it."""
    reset: bool | None = None
    """With `true`, Unity games are reset when the lesson ends, which cuts their open episodes."""


class Parameter(Value):
    lessons: tuple[Lesson, ...] | None = Field(None, min_length=1)
    """A curriculum: a list of lessons, counted from 0. Each is a constant or a sampler."""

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
