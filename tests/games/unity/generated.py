"""Generated input for the decoders, and messages as Unity declares them: with numbers where we have bytes."""

import io
import zlib

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from hypothesis import settings
from hypothesis import strategies as st
from PIL import Image

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)

_DECLARED = {
    "Floats": {1: "data float[]"},
    "Observation": {
        1: "shape int32[]",
        3: "pngs bytes",
        4: "floats Floats",
        5: "channel_map int32[]",
        6: "sides int32[]",
    },
    "Record": {
        7: "reward float",
        8: "done bool",
        9: "interrupted bool",
        10: "agent int32",
        11: "forbidden bool[]",
        13: "observations Observation[]",
        14: "group int32",
        15: "group_reward float",
    },
    "Action": {1: "old_values float[]", 6: "continuous float[]", 7: "discrete int32[]"},
    "Pair": {1: "record Record", 2: "action Action"},
}


def _declare():
    file = descriptor_pb2.FileDescriptorProto(name="theirs.proto", syntax="proto3")
    for name, fields in _DECLARED.items():
        message = file.message_type.add(name=name)
        for number, text in fields.items():
            field, kind = text.removesuffix("[]").split()
            typed = {"type_name": kind} if kind in _DECLARED else {"type": f"TYPE_{kind.upper()}"}
            label = "LABEL_REPEATED" if text.endswith("[]") else "LABEL_OPTIONAL"
            message.field.add(name=field, number=number, label=label, **typed)
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


THEIRS = _declare()


def as_ours(ours, name, fields):
    """Protobuf writes the fields as Unity would, and our stubs read them."""
    return ours.FromString(THEIRS[name](**fields).SerializeToString())


REALS = st.floats(-(2**20), 2**20, width=32)
INT32 = st.integers(-(2**31), 2**31 - 1)
SIZES = st.sampled_from([0, 1, 2, 3, 4, -1, -3, 2**16, 2**31 - 1, -(2**31)])
RANDOMS = st.integers(0, 2**32).map(np.random.default_rng)


def exactly(count, values):
    return st.lists(values, min_size=count, max_size=count)


def png(pixels):
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, "PNG")
    return data.getvalue()


def chunk(kind, data):
    return len(data).to_bytes(4, "big") + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")


def png_header(height, width):
    return chunk(b"IHDR", width.to_bytes(4, "big") + height.to_bytes(4, "big") + b"\x08\x02\0\0\0")


@st.composite
def garbled(draw, data):
    """With a few bytes changed, added or taken out."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        new = draw(st.binary(max_size=4))
        data = data[:at] + new + data[at + draw(st.sampled_from([len(new), len(new), 0, 5])) :]
    return data
