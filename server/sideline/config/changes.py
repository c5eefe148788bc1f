"""What differs between the settings that a run had and those that it is resumed with."""

from collections.abc import Mapping
from typing import Any


def changes(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Each change in words, by its dotted key. A key that only `now` has came with a later release."""
    found: dict[str, str] = {}
    for key in (key for key in now if key in before and before[key] != now[key]):
        old, new, name = before[key], now[key], prefix + key
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            found |= changes(old, new, f"{name}.")
        elif isinstance(old, Mapping) or isinstance(new, Mapping):
            found[name] = f"{name} {'dropped' if new is None else 'added'}"
        else:
            found[name] = f"{name} from {'none' if old is None else old} to {'none' if new is None else new}"
    return found
