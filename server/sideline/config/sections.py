"""What every part of the config is made of: a section, and the kinds of value that its keys take."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from sideline_client.paths import at_home


class Section(BaseModel):
    """A part of the config. An unknown key is an error, and a key with nothing after it is left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _skip_empty(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


def _number(value: Any) -> Any:
    """YAML reads 1e7 and 3e-4 as text."""
    if isinstance(value, bool):
        raise ValueError("expected a number")
    with contextlib.suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _check_path(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a null character. In double quotes, write each \\ twice")
    return at_home(path)


UserPath = Annotated[Path, AfterValidator(_check_path)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
CountOrZero = Annotated[int, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Amount = Annotated[float, Field(ge=0), BeforeValidator(_number)]
