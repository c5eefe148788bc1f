"""What differs between the versions of ML-Agents' package."""

import numpy as np
import pytest

from tests.games.unity.standin.sensors import buffer, float_image, vector
from tests.games.watching import WatchedClient, watch

PICTURE = np.random.default_rng(0).random((5, 7, 3), np.float32)


def first_step(address, behavior, package, observations, **options):
    with watch(address, engine="unity", game_port=0, **options) as editor:
        game, client = editor.press_play(package=package)
        game.subscribe(behavior, continuous=1)
        game.put(behavior, 0, observations)
        game.exchange()
    return client.ticks[0][behavior, 0]


@pytest.mark.parametrize("package", ["2.0.1", "3.0.0-exp.1", "4.0.0", "4.0.1", "4.1.0", "5.0.0-pre.1"])
def test_an_uncompressed_image_is_read_in_the_order_that_its_package_writes(address, package):
    tick = first_step(address, "Seer", package, [float_image(PICTURE, package)])
    np.testing.assert_array_equal(tick.observations[0], PICTURE)


@pytest.mark.parametrize(("package", "order", "like"), [("4.0.0", "chw", "4.0.1"), ("4.0.1", "hwc", "4.0.0")])
def test_image_order_outranks_the_package(address, package, order, like):
    tick = first_step(address, "Seer", package, [float_image(PICTURE, like)], image_order=order)
    np.testing.assert_array_equal(tick.observations[0], PICTURE)


@pytest.mark.parametrize(
    ("package", "sensor", "expected"),
    [
        ("2.0.1", buffer(np.ones((4, 3))), "unity-barracuda"),
        ("3.0.0-exp.1", buffer(np.ones((4, 3))), "unity"),
        ("2.0.1", vector([1]), "unity"),
    ],
)
def test_a_game_asks_for_the_model_that_its_package_can_run(address, monkeypatch, package, sensor, expected):
    asked, declare = [], WatchedClient.declare

    def noting(self, *arguments, engine, **options):
        asked.append(engine)
        return declare(self, *arguments, engine=engine, **options)

    monkeypatch.setattr(WatchedClient, "declare", noting)
    first_step(address, f"Sorter{len(sensor.shape)}", package, [sensor])
    assert asked == [expected]


@pytest.mark.parametrize(("package", "warned"), [("1.9.1", True), ("2.0.0", False)])
def test_a_package_that_cannot_load_the_model_is_told_before_it_trains(address, caplog, package, warned):
    first_step(address, "Old", package, [vector([1])])
    assert ("needs 2.0 or later to load" in caplog.text) == warned


@pytest.mark.parametrize(("sizes", "warned"), [((0, 1), True), ((1, 0), False)])
def test_an_empty_sensor_that_would_shift_the_models_inputs_is_named(address, caplog, sizes, warned):
    first_step(address, "Gap", "3.0.0", [vector([1] * size) for size in sizes])
    assert ("sensor 0 has the size 0" in caplog.text) == warned
