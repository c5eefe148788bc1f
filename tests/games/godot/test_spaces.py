import numpy as np
import pytest

from sideline_client import SidelineError
from sideline_client.games.godot.spaces import find_sensors, read_column
from sideline_client.games.options import ImageOrder

PIXELS = np.random.default_rng(0).integers(256, size=(36, 40, 3), dtype=np.uint8)
REPEATED = {"space": "repeated", "subspace": "box", "size": [2], "max_length": 3}


def read(key, entry, value, order=ImageOrder.HWC):
    (sensor,) = find_sensors({key: entry}, order)
    return sensor.space, read_column(sensor, [{key: value}], [0])[0]


@pytest.mark.parametrize("size", [[3, 36, 40], [36, 40, 3]])
@pytest.mark.parametrize("data", [PIXELS, (PIXELS / 255).astype("<f2")], ids=["bytes", "float16"])
def test_every_plugins_image_comes_out_the_same(size, data):
    space, image = read("camera_2d", {"space": "box", "size": size}, data.tobytes().hex())
    assert (space.layout, space.dtype) == ("image_hwc", "uint8")
    np.testing.assert_array_equal(image, PIXELS)


def test_an_image_is_read_as_declared_on_request():
    planes = PIXELS.transpose(2, 0, 1)
    space, image = read(
        "map_2d", {"space": "box", "size": [3, 36, 40]}, planes.tobytes().hex(), ImageOrder.CHW
    )
    assert space.layout == "image_chw"
    np.testing.assert_array_equal(image, planes)


def test_alpha_that_was_not_declared_is_dropped():
    rgba = np.dstack([PIXELS, np.full((36, 40), 255, np.uint8)])
    _, image = read("camera_2d", {"space": "box", "size": [3, 36, 40]}, rgba.tobytes().hex())
    np.testing.assert_array_equal(image, PIXELS)


@pytest.mark.parametrize(
    ("size", "shape", "layout"),
    [
        ([36, 40], (36, 40), "image_chw"),
        ([1, 36, 40], (36, 40, 1), "image_hwc"),
        ([6, 36, 40], (6, 36, 40), "image_chw"),
        ([36, 40, 6], (36, 40, 6), "image_hwc"),
    ],
)
def test_grey_and_stacked_frames_are_pictures(size, shape, layout):
    pixels = np.resize(PIXELS, shape)
    space, image = read("camera_2d", {"space": "box", "size": size}, pixels.tobytes().hex())
    assert space.layout == layout
    np.testing.assert_array_equal(image, pixels)


def test_numbers_may_be_nested_in_any_way():
    assert read("obs", {"space": "box", "size": [4]}, [1, [True, 0.5], [2]])[1].tolist() == [1, 1, 0.5, 2]
    assert read("gear", {"space": "discrete", "size": 4}, [2.0])[1] == 2


def test_numbers_under_an_images_key_are_explained():
    with pytest.raises(SidelineError, match="a key that contains '2d' is an image"):
        read("position_2d", {"space": "box", "size": [2]}, [0.5, 1])


def test_a_repeated_box_is_padded_entities():
    space, entities = read("foes", REPEATED, [[1, True]])
    assert (space.layout, entities.tolist()) == ("entities", [[1, 1], [0, 0], [0, 0]])
    assert not read("foes", REPEATED, [])[1].any()


@pytest.mark.parametrize(
    ("key", "entry", "value"),
    [
        ("camera_2d", {"space": "box", "size": [3, 36, 40]}, "00ff"),
        ("obs", {"space": "box", "size": [2]}, ["(1.0, 2.0)"]),
        ("foes", REPEATED, [[0, 0]] * 4),
        ("foes", REPEATED, 7),
        ("obs", {"space": "box", "size": [2]}, [1, 2, 3]),
        ("obs", {"space": "box", "size": [2]}, {"x": 1, "y": 2}),
    ],
)
def test_a_value_that_is_not_as_declared_is_named(key, entry, value):
    with pytest.raises(SidelineError, match=f"Observation '{key}' of agent 0 is not the declared"):
        read(key, entry, value)
