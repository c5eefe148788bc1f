"""Compressed observations: RGB images sent back to back, whose channels make up one observation."""

import io
from collections.abc import Sequence

import numpy as np

from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_RGBA = b"\x06"  # as the header's colour type
_CHUNK_FRAME = 12  # length, type and checksum


def png_size(data: bytes) -> tuple[int, int]:
    """The height and width in the first image's header."""
    return int.from_bytes(data[20:24], "big"), int.from_bytes(data[16:20], "big")


def decode_pngs(data: bytes, shape: tuple[int, ...], channel_map: Sequence[int]) -> Array:
    """uint8 [height, width, channels], which is `shape`."""
    height, width, channels = shape
    pngs = _split(data)
    # A sensor of the user's own may fill the alpha too. It shows in a count that RGB does not reach.
    needs_alpha = (len(channel_map) or channels) > 3 * len(pngs)
    mode = "RGBA" if needs_alpha and all(map(_has_alpha, pngs)) else "RGB"
    images = [_decode(png, height, width, mode) for png in pngs]
    if mode == "RGB" and not images[0].any():
        # Before ML-Agents 4.1, each blank frame of a stack is one PNG, however many a real frame takes.
        # The oldest frames come first, so the missing images are the leading ones.
        images = [images[0]] * (len(channel_map) // 3 - len(images)) + images
    sent = np.concatenate(images, axis=2)
    if channel_map:
        return _apply_map(sent, np.array(channel_map), channels)
    if channels == 1:
        return _mean(sent)[..., None]
    if sent.shape[2] < channels:
        raise SidelineError(f"sent PNGs with {sent.shape[2]} channels in all, but declares {channels}.")
    return sent[..., :channels]  # the rest is padding, which may hold leftovers


def _split(data: bytes) -> list[bytes]:
    """Walks the chunks, since a signature can also occur inside an image's data."""
    pngs: list[bytes] = []
    start = 0
    while start < len(data) or not pngs:
        if not data.startswith(_SIGNATURE, start):
            raise SidelineError(f"sent a malformed PNG: there is no signature at byte {start}.")
        end, kind = start + len(_SIGNATURE), b""
        while kind != b"IEND":
            kind = data[end + 4 : end + 8]
            end += _CHUNK_FRAME + int.from_bytes(data[end : end + 4], "big")
            if end > len(data):
                raise SidelineError("sent a malformed PNG: it is cut off.")
        pngs.append(data[start:end])
        start = end
    return pngs


def _has_alpha(png: bytes) -> bool:
    return png[25:26] == _RGBA


def _decode(png: bytes, height: int, width: int, mode: str) -> Array:
    from PIL import Image, UnidentifiedImageError  # late, since every learner imports this for .demo files

    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            if (size := (image.height, image.width)) == (height, width):
                return np.asarray(image.convert(mode))
    except UnidentifiedImageError:
        raise SidelineError("sent a malformed PNG: a chunk before its pixels is damaged.") from None
    except Exception as error:  # Pillow lets through whatever the parser of a chunk happens to raise
        raise SidelineError(f"sent a malformed PNG: {error}.") from None
    raise SidelineError(f"sent a PNG whose height and width are {size}, but declares {height, width}.")


def _apply_map(sent: Array, targets: Array, channels: int) -> Array:
    kept = targets >= 0
    filled = set(targets[kept].tolist())
    if len(targets) != sent.shape[2] or len(filled) != channels or max(filled) >= channels:
        raise SidelineError(
            f"sent the channel map {targets.tolist()}, which does not turn the {sent.shape[2]} channels of "
            f"its PNGs into the {channels} that it declares."
        )
    if np.count_nonzero(kept) == channels:
        return sent[..., np.argsort(targets)[-channels:]]
    return np.stack([_mean(sent[..., targets == channel]) for channel in range(channels)], axis=2)


def _mean(channels: Array) -> Array:
    return np.rint(channels.mean(axis=2, dtype=np.float32)).astype(np.uint8)
