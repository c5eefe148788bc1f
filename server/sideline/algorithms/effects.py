"""Settings that do nothing for a game's spaces. config/unused.py names those that others outweigh."""

from collections.abc import Iterator

from sideline.config.algorithms import SacSettings
from sideline.config.policy import NetworkSettings, PolicySettings, SignalSettings
from sideline.models.sensors import encoder_for
from sideline_client.protocol.spaces import Spaces, observation_label


def without_effect(spaces: Spaces, settings: PolicySettings) -> Iterator[str]:
    """A sentence for each. A setting that has its default was not asked for, and is passed over."""
    yield from _of_encoder("network.encoder", spaces, settings.network)
    for name, signal in settings.rewards:
        if isinstance(signal, SignalSettings):
            yield from _of_encoder(f"rewards.{name}.network.encoder", spaces, signal.network)
    if isinstance(settings, SacSettings):
        for kind, has in (("continuous", spaces.continuous), ("discrete", spaces.branches)):
            key = f"{kind}_entropy"
            if not has and getattr(settings, key) != type(settings).model_fields[key].default:
                yield f"{key} has no effect without {kind} actions."


def _of_encoder(key: str, spaces: Spaces, network: NetworkSettings) -> Iterator[str]:
    wanted, leaves = network.encoder, spaces.observation.leaves
    if wanted == NetworkSettings().encoder and "encoder" not in network.model_fields_set:
        return
    if wanted != NetworkSettings().encoder and not any(leaf.is_image for leaf in leaves):
        yield (
            f"{key} is {wanted}, but has no effect, as no observation is declared as an image. "
            "All are read without convolutions."
        )
    for index, leaf in enumerate(leaves):
        if leaf.is_image and (used := encoder_for(leaf, wanted)) != wanted:
            yield (
                f"{key} is {wanted}, but {observation_label(index, leaf)} is too small an image for it, at "
                f"{list(leaf.shape)}. It is read {f'by the encoder {used}' if used else 'as a vector'}."
            )
