"""A sensor, as a report shows it."""

import io
from typing import Literal

import numpy as np
from PIL import Image

from sideline.findings.evidence import by_number
from sideline.findings.report import Sensor
from sideline.findings.steps import MOST_NUMBERS
from sideline_client.protocol.spaces import Array, Space

LONGEST_SIDE = 256  # of a picture


def describe(index: int, leaf: Space, bounds: Array, reliance: float | None, latest: Array | None) -> Sensor:
    """bounds: [low and high, the leaf's width], which are infinite before the first batch."""
    low, high = by_number(bounds, leaf)[:, : MOST_NUMBERS if np.isfinite(bounds).all() else 0].tolist()
    kind: Literal["numbers", "choices", "camera", "entities"] = "numbers" if leaf.kind == "box" else "choices"
    return Sensor(
        name=leaf.name or f"{'camera' if leaf.is_image else 'sensor'} {index}",
        kind="camera" if leaf.is_image else "entities" if leaf.layout == "entities" else kind,
        shape=list(leaf.shape),
        low=low,
        high=high,
        reliance=reliance,
        picture=_picture(latest, leaf) if leaf.is_image and latest is not None else None,
    )


def _picture(observation: Array, leaf: Space) -> bytes:
    """The last three channels as colours. Of a stack of greys, the last one."""
    if leaf.layout == "image_hwc":
        observation = np.moveaxis(observation, -1, -3)
    channels = observation.reshape(leaf.channels_first)
    shown = channels[-1] if len(channels) % 3 else np.moveaxis(channels[-3:], 0, -1)
    image = Image.fromarray((shown * (255 / leaf.brightest)).clip(0, 255).astype(np.uint8))
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
