"""The e4e encoder (Tov et al. 2021): a 256 px FFHQ crop in, StyleGAN2's code, less the average one, out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.networks.checkpoint import Checkpoint
from agefm_core.networks.generators.stylegan2 import WIDTH, equalised
from agefm_core.networks.layers import linear_of
from agefm_core.networks.recognisers import ir_resnet

_LEVELS = (0,) * 3 + (1,) * 4 + (2,) * 11  # the map that each row's head reads: 16, 32 or 64 px


def _head(weights: Checkpoint, name: str, convs: int) -> nn.Module:
    head = nn.Sequential()
    for index in range(convs):
        head.append(weights.conv(f"{name}.convs.{2 * index}", WIDTH, WIDTH, 3, stride=2, padding=1, bias=True))
        head.append(nn.LeakyReLU(0.01))
    return head.append(nn.Flatten()).append(linear_of(*equalised(weights, f"{name}.linear", WIDTH, WIDTH)))


class E4e(nn.Module):
    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.input_layer = ir_resnet.stem(weights, "input_layer", 3, 64)
        self.body = ir_resnet.body(weights, "body", ir_resnet.DEPTH_50, gated=True)
        self.latlayer1 = weights.conv("latlayer1", 256, WIDTH, 1, bias=True)
        self.latlayer2 = weights.conv("latlayer2", 128, WIDTH, 1, bias=True)
        self.styles = nn.ModuleList(_head(weights, f"styles.{row}", 4 + level) for row, level in enumerate(_LEVELS))

    def forward(self, x: Tensor) -> Tensor:
        fine = self.body[:7](self.input_layer(x))
        middle = self.body[7:21](fine)
        maps = [self.body[21:](middle)]
        for lateral in (self.latlayer1(middle), self.latlayer2(fine)):
            maps.append(lateral + F.interpolate(maps[-1], lateral.shape[2:], mode="bilinear", align_corners=True))
        first, *offsets = (head(maps[level]) for head, level in zip(self.styles, _LEVELS, strict=True))
        return torch.stack([first, *(first + offset for offset in offsets)], dim=1)
