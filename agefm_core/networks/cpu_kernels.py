"""Rewrites the layers for which PyTorch picks a slow CPU kernel. What they compute does not change."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class _GradientAtStrideOne(torch.autograd.Function):
    """A strided depthwise convolution whose input gradient is a stride-1 one of the spread-out output gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, conv: nn.Conv2d) -> Tensor:
        ctx.shape, ctx.conv = x.shape, conv
        return conv(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        conv = ctx.conv
        spread = torch.empty(ctx.shape, dtype=gradient.dtype, memory_format=torch.channels_last).zero_()
        spread[:, :, :: conv.stride[0], :: conv.stride[1]] = gradient
        return F.conv2d(
            spread, conv.weight.flip(2, 3).to(gradient.dtype), padding=conv.padding, groups=conv.groups
        ), None


class StridedDepthwise(nn.Module):
    """oneDNN has only an unvectorised input gradient for this layer, which took half of MobileFaceNet's time."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    @staticmethod
    def fits(conv: nn.Conv2d) -> bool:
        depthwise = conv.groups == conv.in_channels == conv.out_channels
        return (
            depthwise
            and conv.stride == (2, 2)
            and conv.kernel_size == (3, 3)
            and conv.padding == conv.dilation == (1, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        return _GradientAtStrideOne.apply(x, self.conv)


class _InputGradientOnly(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(x, slope)
        return F.prelu(x, slope)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        x, slope = ctx.saved_tensors
        slope = slope.view(-1, *[1] * (x.ndim - 2))
        return torch.ops.aten.threshold_backward(gradient, x, 0).lerp_(gradient, slope), None


class FrozenPrelu(nn.Module):
    """PyTorch's gradient is not vectorised, and includes the slopes' own. It took half of SFace's time."""

    def __init__(self, layer: nn.PReLU) -> None:
        super().__init__()
        self.weight = layer.weight

    def forward(self, x: Tensor) -> Tensor:
        return _InputGradientOnly.apply(x, self.weight)


def avoid_slow_kernels(network: nn.Module, dtype: torch.dtype) -> None:
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.PReLU):
            network.set_submodule(name, FrozenPrelu(layer))
        if not isinstance(layer, nn.Conv2d):
            continue
        if StridedDepthwise.fits(layer):
            network.set_submodule(name, StridedDepthwise(layer))
        elif layer.kernel_size == (1, 1) and dtype == torch.float32:
            # Dilation means nothing to a 1x1 kernel, but without it one thread bypasses oneDNN and takes twice as long.
            layer.dilation = (2, 2)
