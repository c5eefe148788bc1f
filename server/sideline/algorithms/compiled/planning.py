"""Which of a recording's operations a replay needs, and in what memory."""

from collections import defaultdict

import torch
from torch import UntypedStorage

from sideline.algorithms.compiled.recording import Operation, Table

Storages = set[UntypedStorage]


def varying(operations: list[Operation], given: Storages) -> list[Operation]:
    """Without those that give the same every time. Their results stay as they were recorded."""
    changed = given | {written for each in operations if each.is_in_place for written in each.writes}
    kept = []
    for operation in operations:
        from_table = any(isinstance(argument, Table) for argument in operation.args)
        if from_table or operation.is_random or changed.intersection(operation.reads + operation.writes):
            changed.update(operation.writes)
            kept.append(operation)
    return kept


def needed(operations: list[Operation], wanted: Storages) -> list[Operation]:
    """Without those whose results go unused. A random one stays, so a seed draws what it does in torch."""
    wanted, kept = set(wanted), []
    for operation in reversed(operations):
        if operation.is_random or any(written.nbytes() and written in wanted for written in operation.writes):
            wanted.update(operation.reads)
            kept.append(operation)
    return kept[::-1]


def homes(operations: list[Operation], kept: Storages) -> dict[UntypedStorage, UntypedStorage]:
    """The memory for each result that is not `kept`. It is used over and over, so it stays in the cache."""
    last_use = {storage: each for each in operations for storage in each.reads + each.writes}
    home: dict[UntypedStorage, UntypedStorage] = {}
    vacant: dict[int, list[UntypedStorage]] = defaultdict(list)
    for operation in operations:
        used = dict.fromkeys(operation.reads + operation.writes)
        done = [storage for storage in used if last_use[storage] is operation]
        for result in operation.writes:
            if result in home or result in kept:
                continue
            if spent := [each for each in done if each in home and _may_overwrite(operation, each)]:
                home[result] = home[spent[0]]
                done.remove(spent[0])
            else:
                free = vacant[result.nbytes()]
                home[result] = free.pop() if free else result
        for storage in done:
            if storage in home:
                vacant[storage.nbytes()].append(home[storage])
    return home


def _may_overwrite(operation: Operation, storage: UntypedStorage) -> bool:
    """Whether each number of the result would take the place of the one that it is made from."""
    result, *others = operation.results
    if others or not result or torch.Tag.pointwise not in operation.function.tags:
        return False
    views = (view for view in operation.inputs if view.storage is storage)
    return storage.nbytes() == result.storage.nbytes() and all(
        (view.layout, view.dtype) == (result.layout, result.dtype) for view in views
    )
