"""Observations, written as Unity's sensors write them. Images are given as [height, width, channels]."""

import io
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from sideline_client.games.unity import communicator_pb2 as unity


def vector(values: ArrayLike, name: str = "VectorSensor") -> unity.Observation:
    return _floats(values, shape=np.shape(values), sides=[1], name=name)


def buffer(entities: ArrayLike, name: str = "BufferSensor") -> unity.Observation:
    return _floats(entities, shape=np.shape(entities), sides=[4, 1], name=name)


def float_image(image: NDArray[Any], package: str = "3.0.0", name: str = "CameraSensor") -> unity.Observation:
    values = image.transpose(2, 0, 1) if package > "4.0.0" else image
    return _floats(values, name=name, **_layout(image, package))


def png_image(image: NDArray[Any], package: str = "3.0.0", name: str = "CameraSensor") -> unity.Observation:
    return unity.Observation(compression=1, pngs=pngs(image), name=name, **_layout(image, package))


def pngs(image: NDArray[Any]) -> bytes:
    """One PNG for every three channels. The last is padded with leftovers, as a grid sensor's is."""
    padded = np.pad(image, ((0, 0), (0, 0), (0, -image.shape[2] % 3)), constant_values=77)
    data = io.BytesIO()
    for rgb in np.split(padded.astype(np.uint8), padded.shape[2] // 3, axis=2):
        Image.fromarray(rgb).save(data, "PNG")
    return data.getvalue()


def _layout(image: NDArray[Any], package: str) -> dict[str, Any]:
    height, width, channels = image.shape
    if package >= "3":
        return {"shape": [channels, height, width], "sides": [1, 2, 2]}
    return {"shape": [height, width, channels], "sides": [2, 2, 1] if package >= "1.9" else []}


def _floats(values: ArrayLike, **fields: Any) -> unity.Observation:
    return unity.Observation(floats={"data": np.asarray(values, np.float32).tobytes()}, **fields)
