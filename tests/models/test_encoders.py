import pytest
from gymnasium.spaces import Discrete
from torch import nn

from sideline_client import Space
from tests.crafted import craft, export, save

ACTION = Discrete(3)


@pytest.mark.parametrize(
    ("encoder", "side", "convolutions"), [("match3", 5, 2), ("resnet", 15, 15), ("fully_connected", 2, 0)]
)
def test_an_encoder_reads_the_smallest_image_it_can_and_acts_alike_in_unity(
    tmp_path, encoder, side, convolutions
):
    image = Space("box", (side, side + 2, 3), dtype="uint8", layout="image_hwc")
    crafted = craft(image, ACTION, network={"encoder": encoder})
    (sensor,) = crafted.network.sensors.parts
    assert sum(isinstance(layer, nn.Conv2d) for layer in sensor.modules()) == convolutions
    assert isinstance(sensor.output, nn.Linear)
    assert export(
        save(crafted, tmp_path), "unity", tmp_path
    )  # which it is only if it chooses as the actor does
