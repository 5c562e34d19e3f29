"""AMT-GAN's MobileFace, which is not foamliu's MobileFaceNet: a 112 px crop in, 512 values out."""

from pathlib import Path

from torch import nn

from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.layers import Residual, linear_of, scaled


def _block(
    weights: Checkpoint, name: str, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    conv = weights.conv(
        f"{name}.conv", inputs, outputs, kernel, stride=stride, padding=kernel // 2, groups=groups, norm=f"{name}.bn"
    )
    return nn.Sequential(conv, weights.prelu(f"{name}.prelu", outputs))


def _unit(weights: Checkpoint, name: str, inputs: int, wide: int, outputs: int, stride: int) -> nn.Module:
    return (Residual if stride == 1 else nn.Sequential)(
        _block(weights, f"{name}.conv", inputs, wide, 1),
        _block(weights, f"{name}.conv_dw", wide, wide, 3, stride, groups=wide),
        weights.conv(f"{name}.project.conv", wide, outputs, 1, norm=f"{name}.project.bn"),
    )


def _repeat(weights: Checkpoint, name: str, count: int, width: int) -> nn.Module:
    return nn.Sequential(*(_unit(weights, f"{name}.model.{i}", width, 2 * width, width, 1) for i in range(count)))


class MobileFace(nn.Sequential):
    """Layers run in the order in which they are assigned. The embedding is not scaled to unit length."""

    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.conv1 = _block(weights, "conv1", 3, 64, 3, stride=2)
        self.conv2_dw = _block(weights, "conv2_dw", 64, 64, 3, groups=64)
        self.conv_23 = _unit(weights, "conv_23", 64, 128, 64, stride=2)
        self.conv_3 = _repeat(weights, "conv_3", 4, 64)
        self.conv_34 = _unit(weights, "conv_34", 64, 256, 128, stride=2)
        self.conv_4 = _repeat(weights, "conv_4", 6, 128)
        self.conv_45 = _unit(weights, "conv_45", 128, 512, 128, stride=2)
        self.conv_5 = _repeat(weights, "conv_5", 2, 128)
        self.conv_6_sep = _block(weights, "conv_6_sep", 128, 512, 1)
        self.conv_6_dw = weights.conv("conv_6_dw.conv", 512, 512, 7, groups=512, norm="conv_6_dw.bn")
        self.flatten = nn.Flatten()
        self.bn = scaled(linear_of(weights.take("linear.weight", 512, 512)), *weights.batch_norm("bn", 512))


def load(path: Path) -> nn.Module:
    with reading(path, "MobileFace"):
        return Checkpoint(read_state(path)).build(MobileFace)
