import pytest
import torch

from sideline.models import sensors
from sideline.models.layers import Tanh
from sideline_client import Space


def test_a_large_batch_has_the_values_and_gradients_of_torchs_own_tanh():
    x = torch.linspace(-60, 60, Tanh.WORTH_IT, requires_grad=True)
    ours, theirs = Tanh()(x), x.tanh()
    assert ours.grad_fn.name() != theirs.grad_fn.name()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=3e-7)
    gradients = [torch.autograd.grad((y * x.detach().cos()).sum(), x)[0] for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-6)


@pytest.mark.parametrize("shape", [(36, 40, 3), (3, 36, 40)])
def test_a_camera_has_the_same_features_and_gradients_with_its_channels_last_in_memory(shape, monkeypatch):
    torch.manual_seed(0)
    layout = "image_hwc" if shape[2] == 3 else "image_chw"
    camera = sensors.Image(Space("box", shape, layout=layout, low=(0,), high=(255,)), "small")
    images = torch.randint(256, (32, *shape)).float()

    def read():
        features = camera(images)
        return features, torch.autograd.grad(features.square().mean(), list(camera.parameters()))

    fast = read()
    monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
    torch.testing.assert_close(fast, read(), rtol=1e-4, atol=1e-5)
