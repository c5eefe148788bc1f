"""Which of a game's observations and actions an older policy had, and where. It needs no torch."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sideline.config.policy import InitMatch, Origin
from sideline_client.protocol import sideline_pb2 as pb
from sideline_client.protocol.errors import Mismatch
from sideline_client.protocol.spaces import Array, Space, Spaces

NEW = -1  # in an array of old places: there is none
Frames = Callable[[int, int], bool | None]
"""Whether the old observation with this number looked like so many stacked frames, if that can be told."""


@dataclass(frozen=True)
class Part:
    """A leaf of an observation, a box of continuous actions, or one branch."""

    role: str  # observation or action
    number: int
    name: str
    unit: str  # what its places are. Only parts with the same can match
    shape: tuple[int, ...]
    labels: Sequence[Hashable] = field(compare=False, repr=False)
    """One for each place. Unless a key says otherwise, a place comes from the old one with its label."""
    is_label: bool = False
    """Its name is no key of a dict, and may differ for the same sensor, as between Unity's teams."""

    @property
    def key(self) -> str:
        return self.name or str(self.number)

    def __str__(self) -> str:
        return f"{self.role} {self.name!r}" if self.name else f"{self.role} {self.number}"


@dataclass(frozen=True)
class Pairing:
    new: Part
    old: Part | None
    places: Array  # for each of the new part's places, the old one's, or NEW


@dataclass(frozen=True)
class Match:
    observations: list[Pairing]
    actions: list[Pairing]
    old_observations: list[Part]
    old_actions: list[Part]
    doubts: list[str]
    """A sentence for each guess that could as well have been another, with the key that settles it."""

    @property
    def changes_nothing(self) -> bool:
        pairings, old = [*self.observations, *self.actions], [*self.old_observations, *self.old_actions]
        return [pairing.old for pairing in pairings] == old and all(
            np.array_equal(pairing.places, np.arange(len(part.labels)))
            for pairing, part in zip(pairings, old, strict=True)
        )

    @property
    def encoded(self) -> Array:
        """The old places of an action's continuous numbers, and then of all its choices."""
        sizes = {part.number: len(part.labels) for part in _numbers_first(self.old_actions)}
        starts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        pairings = (
            self.actions[part.number] for part in _numbers_first([pairing.new for pairing in self.actions])
        )
        return np.concatenate(
            [
                shifted(pairing.places, starts[pairing.old.number] if pairing.old else 0)
                for pairing in pairings
            ]
        )


def named_spaces(declare: pb.Declare) -> Spaces:
    """With the sensors' names in them, which so reach the checkpoints."""
    spaces, names = Spaces.from_proto(declare.spaces), declare.sensor_names
    whole, usable = spaces.observation, set(filter(str.isprintable, names))
    if whole.kind != "tuple" or not len(whole.parts) == len(names) == len(usable):
        return spaces
    parts = tuple(replace(part, name=name) for part, name in zip(whole.parts, names, strict=True))
    return replace(spaces, observation=replace(whole, parts=parts))


def shifted(places: Array, by: int) -> Array:
    return np.where(places == NEW, NEW, places + by)


def match_spaces(new: Spaces, old: Spaces, keys: InitMatch, frames: Frames) -> Match:
    doubts: list[str] = []
    observed, acted = _observation_parts(old.observation), _action_parts(old.action)
    observations = []
    for part, source, origin in _find_sources(
        _observation_parts(new.observation), observed, keys.observations, doubts
    ):
        if source and origin.places is None and origin.stack is None:
            origin = _guess_stack(part, source, origin, frames, doubts)
        observations.append(_pairing(part, source, origin, doubts))
    actions = [
        _pairing(*pair, doubts)
        for pair in _find_sources(_action_parts(new.action), acted, keys.actions, doubts)
    ]
    return Match(observations, actions, observed, acted, doubts)


def _numbers_first(actions: Sequence[Part]) -> list[Part]:
    return sorted(actions, key=lambda part: part.unit == "choices")


def _named_leaves(space: Space, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Space]]:
    """A leaf's name is its path from the outermost name on, as in arm/0/angle."""
    if not space.parts:
        yield "/".join(path) or space.name, space
    for index, part in enumerate(space.parts):
        yield from _named_leaves(part, (*path, part.name or str(index)) if path or part.name else ())


def _observation_parts(space: Space) -> list[Part]:
    parts = []
    for number, (name, leaf) in enumerate(_named_leaves(space)):
        labels: Sequence[Hashable]
        if leaf.kind not in ("box", "multi_binary"):
            choices = enumerate(zip(*leaf.choices, strict=True))
            labels = [(i, value) for i, (start, size) in choices for value in range(start, start + size)]
            unit, shape = "values", leaf.sizes
        elif leaf.is_image:
            unit, shape, labels = "channels", leaf.channels_first, range(leaf.channels_first[0])
        elif leaf.layout == "entities":
            unit, shape, labels = "features", leaf.shape, range(leaf.shape[1])
        else:
            unit, shape, labels = "numbers", leaf.shape, range(leaf.width)
        is_label = space.kind == "tuple" and leaf in space.parts
        parts.append(Part("observation", number, name, unit, shape, labels, is_label))
    return parts


def _action_parts(space: Space) -> list[Part]:
    parts: list[Part] = []
    for name, leaf in _named_leaves(space):
        if leaf.kind == "box":
            parts.append(Part("action", len(parts), name, "numbers", leaf.shape, range(leaf.width)))
            continue
        for index, (start, size) in enumerate(zip(*leaf.choices, strict=True)):
            own = f"{name}/{index}" if name and index else name
            parts.append(Part("action", len(parts), own, "choices", (int(size),), range(start, start + size)))
    return parts


def _find_sources(
    new: list[Part], old: list[Part], keys: Mapping[str, Origin], doubts: list[str]
) -> list[tuple[Part, Part | None, Origin]]:
    """By the keys, then by name, then by order and shape."""
    origins = {_find(new, key, "the game"): origin for key, origin in keys.items()}
    sources: dict[Part, Part | None] = {}
    for part, origin in origins.items():
        if origin.was is not None:
            source = sources[part] = None if origin.was == "new" else _find(old, origin.was, "the old policy")
            if source and source.unit != part.unit:
                raise Mismatch(f"{_key(part)}: it has {part.unit}, but the old {source} has {source.unit}.")
    by_name = {(part.name, part.unit): part for part in old if part.name and part not in sources.values()}
    for part in new:
        if part not in sources and (source := by_name.get((part.name, part.unit))):
            sources[part] = source
    for unit in dict.fromkeys(part.unit for part in new):
        ours = [part for part in new if part.unit == unit and part not in sources]
        theirs = [part for part in old if part.unit == unit and part not in sources.values()]
        sources |= _by_order_and_shape(ours, theirs, doubts)
    return [(part, sources.get(part), origins.get(part, Origin())) for part in new]


def _by_order_and_shape(new: list[Part], old: list[Part], doubts: list[str]) -> dict[Part, Part]:
    pairs: dict[Part, Part] = {}
    # With as many as before and none smaller, one may have grown to another's old size.
    in_order = len(new) == len(old) and all(a.shape >= b.shape for a, b in zip(new, old, strict=True))
    for any_shape in (True,) if in_order else (False, True):
        for source, part in itertools.product(old, new):
            is_free = part not in pairs and source not in pairs.values()
            are_keys = all(each.name and not each.is_label for each in (part, source))
            if is_free and not are_keys and (any_shape or part.shape == source.shape):
                pairs[part] = source
    added, dropped = [p for p in new if p not in pairs], [p for p in old if p not in pairs.values()]
    for part, source in pairs.items():
        is_resized = part.shape != source.shape
        others = [p for p in dropped if is_resized or p.shape == part.shape]
        others += [p for p in old if is_resized and p.shape == part.shape]
        rivals = [f"it may be the old {p}" for p in others]
        rivals += [f"that may be {p}" for p in added if is_resized or p.shape == source.shape]
        rivals += ["it may be new"] if part.name and source.name else []
        if rivals:
            doubts.append(f"{part} is taken for the old {source}, but {rivals[0]}. See {_key(part)}.was.")
    for part in added:
        if twin := next((source for source in dropped if source.shape == part.shape), None):
            doubts.append(f"{part} is taken for new. If it was renamed, set {_key(part)}.was={twin.key}.")
    return pairs


def _guess_stack(new: Part, old: Part, origin: Origin, frames: Frames, doubts: list[str]) -> Origin:
    """A stacked vector grows in each of its frames, and not at its end."""
    if new.unit != "numbers" or new.shape == old.shape or len(new.shape) != 1 or len(old.shape) != 1:
        return origin
    (size,), (before,) = new.shape, old.shape
    counts = [count for count in range(math.gcd(size, before), 1, -1) if not (size % count or before % count)]
    if count := next((count for count in counts if frames(old.number, count)), None):
        doubts.append(
            f"{new} is taken for {count} stacked frames, as the old statistics repeat. "
            f"If it is one, set {_key(new)}.stack=1."
        )
        return origin.model_copy(update={"stack": (count, count)})
    if size > before > 1 and size % before == 0:
        doubts.append(
            f"{new} is taken to have new numbers at its end. If it is a stack of the old one, set "
            f"{_key(new)}.stack=[1,{size // before}]."
        )
    elif counts and frames(old.number, counts[0]) is None:
        doubts.append(f"{new} is taken to have changed at its end. If it is stacked, set {_key(new)}.stack.")
    return origin


def _pairing(new: Part, old: Part | None, origin: Origin, doubts: list[str]) -> Pairing:
    size = len(new.labels)
    if old is None:
        return Pairing(new, None, np.full(size, NEW))
    before, (frames_before, frames) = len(old.labels), origin.stack or (1, 1)
    if before % frames_before or size % frames:
        raise Mismatch(
            f"{_key(new)}.stack: {before} {new.unit} before and {size} now do not divide into "
            f"{frames_before} and {frames} frames."
        )
    if origin.places is None and size // frames < before // frames_before:
        doubts.append(f"{new} is taken to have lost its last {new.unit}. If others, set {_key(new)}.places.")
    if origin.places is None and origin.stack is None:
        return Pairing(new, old, _by_label(new, old))
    size, before = size // frames, before // frames_before
    frame = np.full(size, NEW)
    listed = range(min(size, before)) if origin.places is None else _listed(origin.places, new, size, before)
    frame[: len(listed)] = listed
    earlier = range(frames_before - frames, frames_before)
    return Pairing(
        new,
        old,
        np.concatenate([shifted(frame, i * before) if i >= 0 else np.full(size, NEW) for i in earlier]),
    )


def _by_label(new: Part, old: Part) -> Array:
    if new.unit == "numbers" and len(new.shape) == len(old.shape) > 1:  # a table keeps its rows and columns
        places, shared = np.full(new.shape, NEW), tuple(map(slice, map(min, new.shape, old.shape)))
        places[shared] = np.arange(len(old.labels)).reshape(old.shape)[shared]
        return places.ravel()
    known = {label: place for place, label in enumerate(old.labels)}
    return np.array([known.get(label, NEW) for label in new.labels])


def _listed(words: Sequence[str], part: Part, size: int, before: int) -> list[int]:
    places: list[int] = []
    for word in words:
        first, _, last = word.partition("-")
        if word != "new" and not int(first) <= int(last or first) < before:
            raise Mismatch(f"{_key(part)}.places has {word}, but the old places are 0-{before - 1}.")
        places += [NEW] if word == "new" else range(int(first), int(last or first) + 1)
    kept = [place for place in places if place != NEW]
    if len(places) > size or len(set(kept)) < len(kept):
        raise Mismatch(f"{_key(part)}.places must list at most {size} {part.unit}, and no old one twice.")
    return places


def _find(parts: list[Part], key: str, owner: str) -> Part:
    if part := ({str(each.number): each for each in parts} | {each.key: each for each in parts}).get(key):
        return part
    known = ", ".join(part.key for part in parts)
    raise Mismatch(f"init_match names the {parts[0].role} {key!r}, but {owner} has only: {known}.")


def _key(part: Part) -> str:
    return f"init_match.{part.role}s.{part.key}"
