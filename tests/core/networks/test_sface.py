import onnx
import torch

from agefm_core.models import catalogue
from agefm_core.models.recogniser import normalised
from agefm_core.models.specs import RECOGNISERS
from agefm_core.models.weights import locate
from agefm_core.networks.cpu_kernels import FrozenPrelu
from agefm_core.networks.onnx_session import session_of
from agefm_core.networks.recognisers import sface


def test_sface_computes_what_onnxruntime_does(model_dir):
    path, image = locate(catalogue.SFACE_INT8), torch.rand(1, 3, 112, 112, generator=torch.Generator().manual_seed(0))
    model = onnx.load(path)
    del model.graph.input[1:]  # it also lists the weights that it no longer has
    (expected,) = session_of(model.SerializeToString(), 1).run(None, {"data": 255 * image.numpy()})
    actual = sface.load(path)(normalised(RECOGNISERS["sface-int8"], image))
    torch.testing.assert_close(actual, torch.from_numpy(expected), atol=1e-4, rtol=0)


def test_the_quick_prelu_has_pytorchs_gradient():
    torch.manual_seed(0)
    layer, x, pull = torch.nn.PReLU(3), torch.randn(2, 3, 4, 4, requires_grad=True), torch.randn(2, 3, 4, 4)
    layer.weight.data = torch.tensor([-0.5, 0.2, 1.5])
    torch.testing.assert_close(*(torch.autograd.grad(one(x), x, pull) for one in (FrozenPrelu(layer), layer)))
