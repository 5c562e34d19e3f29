"""foamliu's MobileFaceNet: a 112 px crop in, 128 values out."""

from pathlib import Path

from torch import nn

from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.layers import Residual

# Expansion, output channels and stride of each inverted unit.
UNITS = [(2, 64, 2), *[(2, 64, 1)] * 4, (4, 128, 2), *[(2, 128, 1)] * 6, (4, 128, 2), *[(2, 128, 1)] * 2]


def _block(
    weights: Checkpoint, name: str, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    conv = weights.conv(
        f"{name}.0", inputs, outputs, kernel, stride=stride, padding=kernel // 2, groups=groups, norm=f"{name}.1"
    )
    return nn.Sequential(conv, nn.ReLU6(inplace=True))


def _unit(weights: Checkpoint, name: str, inputs: int, expansion: int, outputs: int, stride: int) -> nn.Module:
    wide = inputs * expansion
    return (Residual if stride == 1 else nn.Sequential)(
        _block(weights, f"{name}.0", inputs, wide, 1),
        _block(weights, f"{name}.1", wide, wide, 3, stride, groups=wide),
        weights.conv(f"{name}.2", wide, outputs, 1, norm=f"{name}.3"),
    )


def _network(weights: Checkpoint) -> nn.Module:
    widths = [64, *(outputs for _, outputs, _ in UNITS)]
    return nn.Sequential(
        _block(weights, "conv1", 3, 64, 3, stride=2),
        weights.conv("dw_conv.depthwise", 64, 64, 3, padding=1, groups=64, norm="dw_conv.bn1"),
        nn.ReLU(inplace=True),
        weights.conv("dw_conv.pointwise", 64, 64, 1, norm="dw_conv.bn2"),
        nn.ReLU(inplace=True),
        *(_unit(weights, f"features.{i}.conv", widths[i], *unit) for i, unit in enumerate(UNITS)),
        _block(weights, "conv2", 128, 512, 1),
        weights.conv("gdconv.depthwise", 512, 512, 7, groups=512, norm="gdconv.bn"),
        weights.conv("conv3", 512, 128, 1, bias=True, norm="bn"),
        nn.Flatten(),
    )


def load(path: Path) -> nn.Module:
    with reading(path, "MobileFaceNet"):
        return Checkpoint(read_state(path)).build(_network)
