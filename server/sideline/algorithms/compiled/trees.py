"""Tensors that are nested in tuples, lists, dicts and dataclasses."""

from collections.abc import Callable
from typing import Any


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, tuple | list):
        return [leaf for branch in tree for leaf in leaves(branch)]
    if isinstance(tree, dict):
        return leaves(list(tree.values()))
    return leaves(vars(tree)) if hasattr(tree, "__dataclass_fields__") else [tree]


def swap(tree: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """A copy in which each leaf of this kind is changed."""
    if isinstance(tree, kind):
        return change(tree)
    if isinstance(tree, tuple | list):
        return getattr(tree, "_make", type(tree))([swap(branch, kind, change) for branch in tree])
    if isinstance(tree, dict):
        return {key: swap(branch, kind, change) for key, branch in tree.items()}
    return type(tree)(**swap(vars(tree), kind, change)) if hasattr(tree, "__dataclass_fields__") else tree
