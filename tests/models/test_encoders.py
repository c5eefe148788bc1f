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


@pytest.mark.parametrize(("encoder", "activation"), [("match3", "leaky_relu"), ("resnet", "swish")])
def test_an_encoder_of_another_size_and_activation_acts_alike_in_unity(tmp_path, encoder, activation):
    image = Space("box", (15, 17, 3), dtype="uint8", layout="image_hwc")
    network = {"encoder": encoder, "encoder_size": 24, "encoder_activation": activation}
    crafted = craft(image, ACTION, network=network)
    assert crafted.network.sensors.size == 24
    assert export(save(crafted, tmp_path), "unity", tmp_path)


@pytest.mark.parametrize("others", [(), (Space("box", (3,)),)])
def test_joint_entities_share_one_attention_and_act_alike_in_unity(tmp_path, others):
    lists = (Space("box", (4, 2), layout="entities"), Space("box", (3, 5), layout="entities"))
    crafted = craft(Space("tuple", parts=lists + others), ACTION, network={"entities": "joint"})
    assert crafted.network.sensors.size == 128 + 3 * len(others)
    assert export(save(crafted, tmp_path), "unity", tmp_path)
