"""An ML-Agents model as a checkpoint, which then plays, trains and exports like any other."""

import hashlib
from pathlib import Path

import safetensors.torch

from sideline.adapt.mlagents.imported import Imported, Unusable, in_brief
from sideline.adapt.mlagents.layers import features_of, network_tensors, settings_of, trainer_tensors
from sideline.adapt.mlagents.reading import Model, Shapes, read_model
from sideline.adapt.mlagents.spaces import likely_shapes, spaces_of
from sideline.adapt.mlagents.verifying import verify
from sideline.algorithms.assembly import assemble
from sideline.algorithms.sizing import Sketch
from sideline.config.algorithms import SETTINGS
from sideline.config.policy import PolicySettings
from sideline.config.schema import Limits
from sideline.export.actor import actor_graph, actor_weights
from sideline_client.acting.actor import Actor
from sideline_client.acting.checkpoints import ACTOR, STATE
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Spaces


def as_checkpoint(path: Path, behavior: str, game: Spaces | None) -> Imported:
    """It has the spaces that the model was trained on. The `game`'s fill in what the file does not tell."""
    model = read_model(path)
    try:
        return _convert(model, behavior, game)
    except Unusable:
        raise
    except Exception as error:  # a damaged graph fails in torch, NumPy or ONNX Runtime, with any kind
        raise Unusable(path, f"its layers make no network that Sideline knows ({in_brief(error)})") from None


def _convert(model: Model, behavior: str, game: Spaces | None) -> Imported:
    written = settings_of(model)
    settings = SETTINGS[written["algo"]].model_validate(written)
    shapes = _fitting_shapes(model, settings, game)
    spaces = spaces_of(model, shapes, game)
    algorithm = assemble(spaces, settings)
    network = algorithm.network
    network.load_state_dict(network_tensors(model, list(shapes)))
    algorithm.load_state_dict(trainer_tensors(model), strict=False)
    actor = actor_graph(network) + actor_weights(network)
    if model.shapes is not None:
        verify(model, list(shapes), network, Actor(actor))
    state = {name: tensor.clone().contiguous() for name, tensor in algorithm.state_dict().items()}
    return Imported(
        model.path,
        policy=behavior,
        iteration=0,
        env_steps=model.steps,
        seconds=0.0,
        # The same at every import, since an opponent's rating goes by it, and below any from the clock.
        version=int.from_bytes(hashlib.sha256(model.data).digest()[:6]),
        episode_return_mean=None,
        returns=[],
        settings=settings.model_dump(mode="json"),
        spaces=spaces,
        logged_state_size=network.state_size,
        sha256={},
        files={STATE: safetensors.torch.save(state), ACTOR: actor},
    )


def _fitting_shapes(model: Model, settings: PolicySettings, game: Spaces | None) -> Shapes:
    for shapes in likely_shapes(model, game):
        if not (misfit := _misfit(model, shapes, settings)):
            return shapes
        if model.shapes is not None:
            raise Unusable(model.path, f"its layers make no network that Sideline knows: {misfit}")
    tried = f"the game's {game.observation} does not fit its weights" if game else "no game has told them"
    raise Unusable(
        model.path,
        f"a .pt does not record its sensors' shapes, and {tried}. Its sensors give {features_of(model)} "
        "features. Keep the .onnx that mlagents-learn wrote beside it, or name that instead",
    )


def _misfit(model: Model, shapes: Shapes, settings: PolicySettings) -> str | None:
    """The first way in which the model is not a network for these sensors. Nothing is allocated to tell."""
    spaces, limits = spaces_of(model, shapes, None), Limits()
    if not 0 < spaces.observation.width <= limits.observation_size:
        return f"it would observe {spaces.observation.width:,} numbers"
    try:
        with Sketch(model.path.name, limits):
            ours = assemble(spaces, settings).network.state_dict()
    except SidelineError as error:
        return str(error).rstrip(".")
    theirs = network_tensors(model, list(shapes))
    for name in sorted(ours.keys() | theirs.keys()):
        has, needs = (list(each[name].shape) if name in each else "none" for each in (theirs, ours))
        if has != needs:
            return f"for {name} it has {has}, where {needs} would fit"
    return None
