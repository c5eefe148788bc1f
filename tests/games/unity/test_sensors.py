import io

import numpy as np
import pytest
from PIL import Image

from sideline_client import SidelineError, Space
from sideline_client.games.options import ImageOrder
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.sensors import find_sensors, read_column
from tests.games.unity.standin.sensors import buffer, float_image, png_image, pngs, vector

PACKAGES = ["1.0.8", "1.9.0", "2.3.0-exp.3", "3.0.0"]


def picture(channels=3, height=5, width=7):
    return np.random.default_rng(channels).integers(1, 256, (height, width, channels), np.uint8)


def decode(observation, package="3.0.0", order=ImageOrder.HWC):
    (sensor,) = find_sensors(unity.Record(observations=[observation]), int(package[0]))
    return read_column(sensor, [observation], order)[0]


def compressed(data, channels, channel_map=()):
    return unity.Observation(shape=[channels, 5, 7], sides=[1, 2, 2], pngs=data, channel_map=channel_map)


def test_sensors_keep_their_wire_order_and_an_empty_one_is_left_out():
    sent = [vector([1, 2], "z"), vector([], "empty"), buffer(np.zeros((4, 3)), "a"), png_image(picture())]
    sensors = find_sensors(unity.Record(observations=sent), 3)
    assert [sensor.index for sensor in sensors] == [0, 2, 3]
    assert [sensor.space for sensor in sensors] == [
        Space("box", (2,)),
        Space("box", (4, 3), layout="entities"),
        Space("box", (5, 7, 3), dtype="uint8", layout="image_hwc"),
    ]


@pytest.mark.parametrize("package", PACKAGES)
def test_an_image_is_the_same_in_every_package_as_png_or_floats(package):
    image = picture()
    from_png = decode(png_image(image, package), package)
    assert from_png.dtype == np.uint8
    np.testing.assert_array_equal(from_png, image)
    np.testing.assert_allclose(decode(float_image(image / 255, package), package), image / 255, rtol=1e-6)


@pytest.mark.parametrize(("layout", "package"), [("2.0.0", "3.0.0"), ("3.0.0", "2.0.0")])
def test_an_image_outranks_the_package_version_in_telling_its_layout(layout, package):
    assert decode(float_image(picture(), layout), package).shape == (5, 7, 3)
    unmarked = png_image(picture(), layout)
    unmarked.ClearField("sides")
    assert decode(unmarked, package).shape == (5, 7, 3)


def test_floats_that_are_truly_channels_first_can_be_read_so():
    observation = float_image(picture())
    observation.floats.data = picture().transpose(2, 0, 1).astype(np.float32).tobytes()
    np.testing.assert_array_equal(decode(observation, order=ImageOrder.CHW), picture())


def test_a_grid_drops_the_leftovers_in_its_padding_channels():
    np.testing.assert_array_equal(decode(png_image(picture(5))), picture(5))


def test_one_channel_is_the_mean_of_the_three():
    gray = decode(compressed(pngs(picture()), 1))
    np.testing.assert_allclose(gray[..., 0], picture().mean(axis=2), atol=0.5)


@pytest.mark.parametrize(("frames", "channel_map"), [(1, []), (2, [0, 0, 0, 1, 1, 1])])
def test_a_grid_with_one_tag_has_the_values_that_unity_gives_its_model(frames, channel_map):
    cells = (picture(frames) > 128) * np.uint8(255)
    reds = [np.pad(cells[..., [frame]], ((0, 0), (0, 0), (0, 2))) for frame in range(frames)]
    observation = compressed(b"".join(map(pngs, reds)), frames, channel_map)
    observation.name = "Food-OneHot"
    np.testing.assert_array_equal(decode(observation), cells)


def test_a_grid_with_several_tags_keeps_them_all():
    np.testing.assert_array_equal(decode(png_image(picture(5), name="Food-OneHot")), picture(5))


@pytest.mark.parametrize(("channels", "channel_map"), [(3, []), (4, []), (4, [0, 1, 2, 3])])
def test_alpha_is_a_channel_where_the_sensor_counts_it(channels, channel_map):
    Image.fromarray(picture(4)).save(data := io.BytesIO(), "PNG")
    decoded = decode(compressed(data.getvalue(), channels, channel_map))
    np.testing.assert_array_equal(decoded, picture(4)[..., :channels])


def test_a_channel_map_drops_averages_and_reorders():
    image = picture(6)
    decoded = decode(compressed(pngs(image), 3, [1, 1, 1, -1, 2, 0]))
    expected = np.stack([image[..., 5], image[..., :3].mean(axis=2), image[..., 4]], axis=2)
    np.testing.assert_allclose(decoded, expected, atol=0.5)
    np.testing.assert_array_equal(
        decode(compressed(pngs(image), 2, [-1, 1, -1, -1, 0, -1])), image[..., [4, 1]]
    )


def test_a_blank_frame_of_a_stack_may_be_a_single_png():
    frame, blank = picture(4), pngs(np.zeros((5, 7, 3)))
    channel_map = [target for start in (0, 4, 8) for target in (*range(start, start + 4), -1, -1)]
    decoded = decode(compressed(blank + blank + pngs(frame), 12, channel_map))
    np.testing.assert_array_equal(decoded, np.pad(frame, ((0, 0), (0, 0), (8, 0))))


def test_a_signature_inside_a_png_does_not_split_it():
    data = pngs(picture())
    private_chunk = (8).to_bytes(4, "big") + b"prVt" + data[:8] + bytes(4)
    np.testing.assert_array_equal(decode(compressed(data[:-12] + private_chunk + data[-12:], 3)), picture())


@pytest.mark.parametrize(
    ("observation", "fault"),
    [
        (compressed(b"", 3), "no signature"),
        (compressed(pngs(picture())[:-20], 3), "cut off"),
        (compressed(pngs(picture()) + b"tail", 3), "no signature"),
        (compressed(pngs(picture())[:41] + bytes(20) + pngs(picture())[61:], 3), "malformed PNG"),
        (compressed(pngs(picture(height=6)), 3), r"\(6, 7\), but declares \(5, 7\)"),
        (compressed(pngs(picture()), 4), "3 channels in all, but declares 4"),
        (compressed(pngs(picture()), 3, [0, 1, 5]), "channel map"),
        (compressed(pngs(picture()), 6, range(6)), "channel map"),
        (unity.Observation(shape=[3], floats={"data": bytes(8)}), "2 numbers"),
        (unity.Observation(shape=[3], floats={"data": bytes(13)}), "3.25 numbers"),
        (unity.Observation(shape=[3], pngs=pngs(picture())), "sent PNGs with shape"),
    ],
)
def test_a_malformed_observation_is_refused_with_its_fault(observation, fault):
    with pytest.raises(SidelineError, match=fault):
        decode(observation)
