"""What was kept of an old policy, what is new and what was dropped, in words."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from sideline.adapt.matching import NEW, Match, Pairing, Part
from sideline_client.protocol.spaces import Array

RANGES_SHOWN = 6


def report(match: Match, changes: Iterable[str], parts: Mapping[str, bool]) -> list[str]:
    """`changes` are those of the network's settings, and `parts` says which of the others were kept."""
    lines = [
        *_of_parts(match.observations, match.old_observations),
        *_of_parts(match.actions, match.old_actions),
    ]
    lines += [("changed", change) for change in changes]
    lines += [("kept" if is_kept else "new", name) for name, is_kept in parts.items()]
    order = ["kept", "changed", "new", "dropped"]
    return [f"  {verdict:8} {text}" for verdict, text in sorted(lines, key=lambda line: order.index(line[0]))]


def _of_parts(pairings: list[Pairing], old: list[Part]) -> Iterator[tuple[str, str]]:
    for pairing in pairings:
        new, is_new = pairing.new, pairing.places == NEW
        if pairing.old is None or is_new.all():
            yield "new", _described(new)
            continue
        before = [str(pairing.old)] * (pairing.old.key != new.key)
        before += [str(list(pairing.old.shape))] * (pairing.old.shape != new.shape)
        yield "kept", _described(new) + (f", which was {' '.join(before)}" if before else "")
        if is_new.any():
            yield "new", f"{new}: {new.unit} {_ranges(is_new)}"
    for part in old:
        used = [pairing.places for pairing in pairings if pairing.old == part]
        is_dropped = ~np.isin(np.arange(len(part.labels)), np.concatenate([[NEW], *used]))
        if is_dropped.all():
            yield "dropped", f"old {_described(part)}"
        elif is_dropped.any():
            yield "dropped", f"old {part}: {part.unit} {_ranges(is_dropped)}"


def _described(part: Part) -> str:
    return f"{part} {list(part.shape)}"


def _ranges(flags: Array) -> str:
    """As in 0-3, 7."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    words = [f"{start}-{end - 1}" if end - start > 1 else str(start) for start, end in edges[:RANGES_SHOWN]]
    return ", ".join(words + ["..."] * (len(edges) > RANGES_SHOWN))
