"""From YAML to plain settings, of a bounded size."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from sideline.config.documents import Document
from sideline_client.paths import at_home
from sideline_client.protocol.errors import SidelineError

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000
MAX_DEPTH = 32


def read_document(path: Path) -> Document:
    try:
        with at_home(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SidelineError(f"Cannot read {path}: {error.strerror}.") from None
    document = _parse(data, str(path))
    if not isinstance(document, dict | None):
        raise SidelineError(f"{path} should hold keys with values, such as `port: 9900`.")
    return document or {}


def read_assignment(text: str) -> Document:
    key, equals, written = text.partition("=")
    if not equals or not key:
        raise SidelineError(f"--set takes KEY=VALUE, such as defaults.gamma=0.9. Got {text!r}.")
    value = _parse(written, f"The value in --set {key}")
    for part in reversed(key.split(".")):
        value = {part: value}
    check_bounds(value, "--set")
    return value


def check_bounds(document: Any, source: str) -> None:
    """A part counts as often as it is referred to, since merging and checking will copy it so often."""
    characters = 0
    for count, (value, depth) in enumerate(_walk(document), 1):
        characters += len(value) if isinstance(value, str | bytes) else 0
        _check(source, characters, count, depth)


def _walk(value: Any, depth: int = 0) -> Iterator[tuple[Any, int]]:
    """Every key and value, of Python's containers or of YAML's nodes."""
    parts: Iterable[Any] = ()
    if isinstance(value, yaml.MappingNode):
        parts = chain.from_iterable(value.value)
    elif isinstance(value, yaml.Node):
        value = value.value
    if isinstance(value, Mapping):
        parts = chain.from_iterable(value.items())
    elif isinstance(value, Sequence | Set) and not isinstance(value, str | bytes):
        parts = value
    yield value, depth
    for part in parts:
        yield from _walk(part, depth + 1)


def _check(source: str, size: int = 0, values: int = 0, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise SidelineError(f"{source} contains itself, or is nested more than {MAX_DEPTH} deep.")
    if size > MAX_BYTES or values > MAX_VALUES:
        raise SidelineError(
            f"{source} is too large for a config, which may have {MAX_BYTES >> 20} MiB and "
            f"{MAX_VALUES:,} keys and values. An alias counts as all that it stands for."
        )


def _parse(text: bytes | str, source: str) -> Any:
    _check(source, size=len(text))
    try:
        loader = _Loader(text, source)
        root = loader.get_single_node()
        check_bounds(root, source)  # first, since constructing copies whatever `<<` refers to
        return root and loader.construct_document(root)
    except yaml.reader.ReaderError as error:
        raise SidelineError(
            f"{source} is not text in UTF-8: {error.reason}, at position {error.position}."
        ) from None
    except (yaml.YAMLError, ValueError, LookupError) as error:  # the last two, for such as `!!int a`
        raise SidelineError(f"{source} is not valid YAML: {error}") from None


class _Loader(yaml.SafeLoader):
    def __init__(self, text: bytes | str, source: str) -> None:
        super().__init__(text)
        self.name, self._values, self._depth = source, 0, 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Gives up early, since PyYAML is slow and recurses."""
        self._values += 1
        _check(self.name, values=self._values, depth=self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML would keep the last of two equal keys, and so ignore a setting in silence."""
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"found the key {key.value!r} twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return node


# No setting is a date, but a run may be named after one.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
