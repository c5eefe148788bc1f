"""Plain nested settings, before they are checked: merging them, and explaining what is wrong with them."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sideline_client.protocol.errors import SidelineError

Document = dict[str, Any]
Model = TypeVar("Model", bound=BaseModel)
FAULTS_SHOWN = 20


def merge(base: Mapping[str, Any], *layers: Mapping[str, Any]) -> Document:
    """Later layers win, key by key and at any depth."""
    merged = dict(base)
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both else value
    return merged


def without(document: Mapping[str, Any], other: Mapping[str, Any]) -> Document:
    """What is left of a document when `other` wins over it."""
    return {
        key: without(value, other[key]) if key in other else value
        for key, value in document.items()
        if key not in other or (isinstance(value, Mapping) and isinstance(other[key], Mapping))
    }


def validate(model: type[Model], document: Mapping[str, Any], source: str, prefix: str = "") -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # A default that follows another key fails with it.
        details = [each for each in error.errors() if each["type"] != "default_factory_not_called"]
        faults = dict.fromkeys(_explain(model, detail, prefix) for detail in details[:FAULTS_SHOWN])
        raise SidelineError("\n".join(f"{source}: {fault}" for fault in faults)) from None


def hint(key: object, known: Iterable[str]) -> str:
    """What to write in place of an unknown key."""
    close = difflib.get_close_matches(str(key), known := list(known), n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The keys here are: {', '.join(known)}."


def _explain(model: type[BaseModel], detail: ErrorDetails, prefix: str) -> str:
    key = (prefix + ".".join(map(str, detail["loc"]))).rstrip(".")
    if detail["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"unknown key {key!r}. {hint(detail['loc'][-1], _keys_at(model, detail['loc'][:-1]))}"
    # Only pydantic's own first letter: one of our messages may start with a name.
    message = (detail["msg"][0].lower() + detail["msg"][1:]).removeprefix("value error, ")
    if detail["type"] in ("model_type", "dict_type", "dataclass_type"):
        message = "expected keys with values"
    if isinstance(detail["input"], Mapping):
        return f"{key}: {message}." if key else f"{message}."
    shown = repr(detail["input"])
    return f"{key} is {shown if len(shown) <= 200 else shown[:200] + '...'}: {message}."


def _keys_at(section: Any, path: tuple[int | str, ...]) -> list[str]:
    for part in path:
        section = _section_in(_fields(section).get(str(part), section))
    return list(_fields(section))


def _section_in(annotation: Any) -> Any:
    """Looks inside such types as `tuple[Rule, ...] | None`."""
    if _fields(annotation):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)


def _fields(section: Any) -> dict[str, Any]:
    if isinstance(section, type) and issubclass(section, BaseModel):
        return {name: field.annotation for name, field in section.model_fields.items()}
    return {name: field.type for name, field in getattr(section, "__dataclass_fields__", {}).items()}
