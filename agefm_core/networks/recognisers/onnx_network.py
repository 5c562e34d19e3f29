"""An ONNX recogniser as a module. Verdicts come from onnxruntime, and gradients from a copy that onnx2torch makes."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn

from agefm_core.errors import ModelError
from agefm_core.models.onnx_model import OnnxModel, read_graph
from agefm_core.networks.checkpoint import frozen
from agefm_core.networks.cpu_kernels import avoid_slow_kernels

NEWEST_OPSET = 18  # that onnx2torch knows
AGREEMENT = {np.float64: 1e-3, np.float32: 1e-3, np.float16: 3e-2}  # the copy's largest error, over the largest value


class OnnxNetwork(nn.Module):
    def __init__(self, model: OnnxModel, bgr: bool, samples: Tensor) -> None:
        """`samples` are faces as `forward` takes them, on which the copy is held against onnxruntime."""
        super().__init__()
        self._model, self._bgr, self._samples = model, bgr, samples
        self._converted: tuple[nn.Module, bool] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad:
            return self._run(*self.converted(), x)
        return torch.from_numpy(self._model((x.flip(1) if self._bgr else x).cpu().numpy())).to(x.device)

    def _run(self, copy: nn.Module, takes_any_batch: bool, x: Tensor) -> Tensor:
        x = (x.flip(1) if self._bgr else x).contiguous(memory_format=torch.channels_last)
        x = x.permute(0, 2, 3, 1) if self._model.channels_last else x
        if takes_any_batch:
            return _rows(copy, x)
        return torch.cat([_rows(copy, one.expand(self._model.batch or 1, -1, -1, -1))[:1] for one in x.split(1)])

    def converted(self) -> tuple[nn.Module, bool]:
        """The copy, and whether it takes whole batches, as many do whatever their file declares."""
        self._converted = self._converted or self._convert()
        return self._converted

    def _convert(self) -> tuple[nn.Module, bool]:
        from onnx.version_converter import convert_version
        from onnx2torch import convert

        try:
            graph = read_graph(self._model.path)
            if any(not one.domain and one.version > NEWEST_OPSET for one in graph.opset_import):
                graph = convert_version(graph, NEWEST_OPSET)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about the converter's own use of PyTorch
                copy = frozen(convert(graph)).to(self._samples.device)
            if self._samples.device.type == "cpu":
                avoid_slow_kernels(copy, torch.float32)
            try:
                self._verify(copy, takes_any_batch=True)
            except Exception:
                self._verify(copy, takes_any_batch=False)
                return copy, False
        except Exception as error:
            raise ModelError(
                f"{self._model.path} cannot be a surrogate, because it could not be converted to PyTorch ({error}): "
                'give it the role "checker" or "held_out", which need no gradients.'
            ) from error
        return copy, True

    @torch.enable_grad()
    def _verify(self, copy: nn.Module, takes_any_batch: bool) -> None:
        x, expected = self._samples.clone().requires_grad_(), self(self._samples)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            actual = self._run(copy, takes_any_batch, x)
        limit = AGREEMENT[self._model.dtype] * expected.abs().max()
        if actual.shape != expected.shape or not (actual - expected).abs().max() <= limit:
            raise ValueError("the copy does not compute what onnxruntime does")
        (gradient,) = torch.autograd.grad(actual, x, expected.roll(1, 0))
        if not (gradient.isfinite().all() and gradient.any()):
            raise ValueError("the copy gives no gradient")


def _rows(copy: nn.Module, x: Tensor) -> Tensor:
    output = copy(x)
    return (output if isinstance(output, Tensor) else output[0]).reshape(len(x), -1).float()
