"""Small parts that several networks share."""

from typing import TypeVar

import torch
from torch import Tensor, nn

Pair = int | tuple[int, int]
Affine = TypeVar("Affine", nn.Conv2d, nn.Linear)


def conv_of(weight: Tensor, bias: Tensor | None, stride: int = 1, padding: Pair = 0, groups: int = 1) -> nn.Conv2d:
    outputs, inputs, rows, columns = weight.shape
    conv = nn.Conv2d(inputs * groups, outputs, (rows, columns), stride, padding, groups=groups, device="meta")
    return _holding(conv, weight, bias)


def linear_of(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    return _holding(nn.Linear(weight.shape[1], weight.shape[0], device="meta"), weight, bias)


def scaled(layer: Affine, multiplier: Tensor, offset: Tensor | float = 0.0) -> Affine:
    """Changes `layer` to compute multiplier * layer(x) + offset, per output channel, at no extra cost."""
    bias = torch.zeros_like(multiplier) if layer.bias is None else layer.bias
    weight = layer.weight * multiplier.reshape(-1, *[1] * (layer.weight.ndim - 1))
    return _holding(layer, weight, bias * multiplier + offset)


def _holding(layer: Affine, weight: Tensor, bias: Tensor | None) -> Affine:
    layer.weight = nn.Parameter(weight.contiguous(), requires_grad=False)
    layer.register_parameter("bias", None if bias is None else nn.Parameter(bias, requires_grad=False))
    return layer


class Residual(nn.Sequential):
    """Adds its input to what its layers make of it."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) + x
