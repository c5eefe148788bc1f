"""The spaces that a model was trained on, as the Unity bridge would declare them."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace

from sideline.adapt.mlagents.imported import Unusable
from sideline.adapt.mlagents.layers import actions_of, features_of, normalized_sizes
from sideline.adapt.mlagents.reading import Model, Shapes, read_model
from sideline.config.mlagents.results import exports_beside
from sideline.export.unity import shape_in_unity
from sideline_client.games.unity.behaviors import ActionSpec, action_space, as_one_space
from sideline_client.protocol.spaces import Space, Spaces


def likely_shapes(model: Model, game: Spaces | None) -> Iterator[Shapes]:
    """The surest first. The game may have changed since, so for a .pt it is asked only after the files."""
    if model.shapes is not None:
        yield {index: shape for index, shape in model.shapes.items() if math.prod(shape)}
        return
    for export in exports_beside(model.path):
        with contextlib.suppress(Unusable):
            yield from likely_shapes(read_model(export), game)
    if game:
        yield dict(enumerate(map(shape_in_unity, game.observation.leaves)))
    if sizes := normalized_sizes(model):
        yield {index: (size,) for index, size in sizes.items() if size}
    if game and len(game.observation.leaves) == 1:
        yield {0: (features_of(model),)}


def spaces_of(model: Model, shapes: Shapes, game: Spaces | None) -> Spaces:
    """Only a game knows what its sensors are called, and whether an image comes as bytes."""
    action = action_space(ActionSpec(*actions_of(model)))
    leaves, declared = list(map(_leaf, shapes.values())), game.observation.leaves if game else ()
    if game and list(map(_form, leaves)) == list(map(_form, declared)):
        return Spaces(game.observation, action)
    for place, leaf in enumerate(leaves):
        nearest_first = [*declared[place : place + 1], *declared]
        if twin := next((each for each in nearest_first if _form(each) == _form(leaf)), None):
            leaves[place] = replace(twin, name="")
    return Spaces(as_one_space(leaves), action)


def _leaf(shape: tuple[int, ...]) -> Space:
    if len(shape) == 3:
        return Space("box", (*shape[1:], shape[0]), dtype="uint8", layout="image_hwc")
    return Space("box", shape, layout="entities" if len(shape) == 2 else "flat")


def _form(leaf: Space) -> tuple[object, ...]:
    return leaf.kind, leaf.layout, leaf.shape
