import pytest
import torch
from torch import nn

from agefm_core.networks import tuning
from agefm_core.networks.cpu_kernels import StridedDepthwise
from agefm_core.networks.tuning import tuned

SIDES = {"facenet": 160, "dlib": 150, "encoder": 64, "decoder": 64}
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"))


def output_and_gradient(network, x):
    x = x.clone().requires_grad_()
    output = network(x)
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(x.device)
    return output.detach().cpu(), torch.autograd.grad(output, x, direction)[0].cpu()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize(("bfloat16", "floors"), [(False, (0.99999, 0.999)), (True, (0.998, 0.95))])
def test_tuned_agrees_with_plain_in_output_and_gradient(name, network, face, device, bfloat16, floors):
    image = face(SIDES.get(name, 112))
    x = network("encoder")(image) if name == "decoder" else image if name == "encoder" else 2 * image - 1
    fast = output_and_gradient(tuned(network(name), device, bfloat16), x.to(device))
    for actual, expected, floor in zip(fast, output_and_gradient(network(name), x), floors, strict=True):
        assert actual.dtype == expected.dtype == torch.float32
        assert torch.cosine_similarity(actual.flatten(), expected.flatten(), dim=0) > floor
        assert actual.norm().item() == pytest.approx(expected.norm().item(), rel=0.05)


@pytest.mark.parametrize("size", [(8, 8), (7, 10), (1, 2)])
def test_the_strided_depthwise_gradient_is_exact(size):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv2d(4, 4, 3, stride=2, padding=1, groups=4)).requires_grad_(False)
    fast, x = tuned(plain, "cpu", False), torch.randn(2, 4, *size)
    assert isinstance(fast.network[0], StridedDepthwise)
    torch.testing.assert_close(output_and_gradient(fast, x), output_and_gradient(plain, x))


@pytest.mark.parametrize("preferred", [False, True])
@pytest.mark.parametrize("supported", [False, True])
def test_bfloat16_needs_both_the_wish_and_the_hardware(monkeypatch, preferred, supported):
    monkeypatch.setattr(tuning, "has_bfloat16", lambda _: supported)
    plain = nn.Conv2d(3, 4, 1)
    weight = next(tuned(plain, "cpu", preferred).parameters())
    assert weight.dtype == (torch.bfloat16 if preferred and supported else torch.float32)
    assert (plain.weight.dtype, plain.dilation) == (torch.float32, (1, 1))
