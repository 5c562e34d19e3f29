"""The improved residual ("IR") units of ArcFace, and the recognisers IRSE50 and IR152: 112 px in, 512 values out."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.layers import linear_of, scaled

DEPTH_50, DEPTH_152 = (3, 4, 14, 3), (3, 8, 36, 3)  # units in each stage
_WIDTHS = (64, 128, 256, 512)


class _Norm(nn.Module):
    """A batch norm that cannot be folded away, because the convolution after it pads with zeros."""

    def __init__(self, multiplier: Tensor, offset: Tensor) -> None:
        super().__init__()
        self.multiplier, self.offset = (nn.Parameter(values[:, None, None]) for values in (multiplier, offset))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.offset, x, self.multiplier)


class Gate(nn.Sequential):
    """Weights each channel by what its layers make of the channels' means."""

    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x.mean((2, 3), keepdim=True)).sigmoid()


class Unit(nn.Module):
    def __init__(self, weights: Checkpoint, name: str, inputs: int, outputs: int, stride: int, gated: bool) -> None:
        super().__init__()
        key, side = f"{name}.res_layer", f"{name}.shortcut_layer"
        self.path = nn.Sequential(
            _Norm(*weights.batch_norm(f"{key}.0", inputs)),
            weights.conv(f"{key}.1", inputs, outputs, 3, padding=1),
            weights.prelu(f"{key}.2", outputs),
            weights.conv(f"{key}.3", outputs, outputs, 3, stride=stride, padding=1, norm=f"{key}.4"),
        )
        if gated:
            squeeze = weights.conv(f"{key}.5.fc1", outputs, outputs // 16, 1)
            self.path.append(Gate(squeeze, nn.ReLU(), weights.conv(f"{key}.5.fc2", outputs // 16, outputs, 1)))
        self.stride, self.shortcut = stride, None
        if inputs != outputs:
            self.shortcut = weights.conv(f"{side}.0", inputs, outputs, 1, norm=f"{side}.1")

    def forward(self, x: Tensor) -> Tensor:
        kept = x[:, :, :: self.stride, :: self.stride]
        return self.path(x) + (self.shortcut(kept) if self.shortcut else kept)


def stem(weights: Checkpoint, name: str, inputs: int, outputs: int) -> nn.Module:
    conv = weights.conv(f"{name}.0", inputs, outputs, 3, padding=1, norm=f"{name}.1")
    return nn.Sequential(conv, weights.prelu(f"{name}.2", outputs))


def body(weights: Checkpoint, name: str, depths: tuple[int, ...], gated: bool) -> nn.Sequential:
    units, inputs = nn.Sequential(), _WIDTHS[0]
    for width, depth in zip(_WIDTHS, depths, strict=True):
        for index in range(depth):
            units.append(Unit(weights, f"{name}.{len(units)}", inputs, width, 1 if index else 2, gated))
            inputs = width
    return units


class IrRecogniser(nn.Sequential):
    """The embedding is not scaled to unit length."""

    def __init__(self, weights: Checkpoint, depths: tuple[int, ...], gated: bool) -> None:
        super().__init__()
        self.input_layer = stem(weights, "input_layer", 3, 64)
        self.body = body(weights, "body", depths, gated)
        linear = linear_of(weights.take("output_layer.3.weight", 512, 25088), weights.take("output_layer.3.bias", 512))
        self.output_layer = nn.Sequential(
            _Norm(*weights.batch_norm("output_layer.0", 512)),
            nn.Flatten(),
            scaled(linear, *weights.batch_norm("output_layer.4", 512)),
        )


def _load(network: str, depths: tuple[int, ...], gated: bool, path: Path) -> nn.Module:
    with reading(path, network):
        return Checkpoint(read_state(path)).build(lambda weights: IrRecogniser(weights, depths, gated))


load_irse50 = partial(_load, "IRSE50", DEPTH_50, True)
load_ir152 = partial(_load, "IR152", DEPTH_152, False)
