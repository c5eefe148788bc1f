import torch

from sideline.models.layers import Tanh


def test_a_large_batch_has_the_values_and_gradients_of_torchs_own_tanh():
    x = torch.linspace(-60, 60, Tanh.WORTH_IT, requires_grad=True)
    ours, theirs = Tanh()(x), x.tanh()
    assert ours.grad_fn.name() != theirs.grad_fn.name()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=3e-7)
    gradients = [torch.autograd.grad((y * x.detach().cos()).sum(), x)[0] for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=0, atol=1e-6)
