"""HFGI (Wang et al. 2022): e4e and StyleGAN2, and two networks that give back the detail which the code cannot hold."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.errors import ModelError
from agefm_core.networks.checkpoint import Checkpoint, Network, read_state, reading
from agefm_core.networks.generators.e4e import E4e
from agefm_core.networks.generators.stylegan2 import GAIN, ROWS, WIDTH, Conditions, StyleGan2, equalised
from agefm_core.networks.layers import conv_of
from agefm_core.networks.recognisers.ir_resnet import Unit, stem

SIZE = 256


def _stage(weights: Checkpoint, name: str, widths: tuple[int, ...], stride: int = 1) -> nn.Module:
    shapes = enumerate(pairwise(widths))
    return nn.Sequential(*(Unit(weights, f"{name}.{i}", *pair, 1 if i else stride, gated=False) for i, pair in shapes))


class DistortionAlignment(nn.Module):
    """Moves a residual to where the edited picture needs it."""

    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.conv_layer1 = stem(weights, "conv_layer1", 6, 16)
        self.conv_layer2 = _stage(weights, "conv_layer2", (16, 32, 32, 32), stride=2)
        self.conv_layer3 = _stage(weights, "conv_layer3", (32, 48, 48, 48), stride=2)
        self.conv_layer4 = _stage(weights, "conv_layer4", (48, 64, 64, 64), stride=2)
        self.dconv_layer1 = _stage(weights, "dconv_layer1", (112, 64, 32, 32))
        self.dconv_layer2 = _stage(weights, "dconv_layer2", (64, 32, 16, 16))
        self.dconv_layer3 = _stage(weights, "dconv_layer3", (32, 16, 3, 3))

    def forward(self, pair: Tensor) -> Tensor:
        skips = [self.conv_layer1(pair)]
        for stage in (self.conv_layer2, self.conv_layer3, self.conv_layer4):
            skips.append(stage(skips[-1]))
        x = skips.pop()
        for stage in (self.dconv_layer1, self.dconv_layer2, self.dconv_layer3):
            x = stage(torch.cat([F.interpolate(x, scale_factor=2, mode="bilinear"), skips.pop()], dim=1))
        return x


def _condition(weights: Checkpoint, name: str) -> nn.Module:
    first = conv_of(*equalised(weights, f"{name}.0", WIDTH, 64, 3, 3), padding=1)
    weight, bias = equalised(weights, f"{name}.2", WIDTH, WIDTH, 3, 3)
    return nn.Sequential(first, nn.LeakyReLU(0.2), conv_of(GAIN * weight, bias, padding=1))


class ConsultationEncoder(nn.Module):
    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.conv_layer1 = stem(weights, "conv_layer1", 3, 32)
        self.conv_layer2 = _stage(weights, "conv_layer2", (32, 48, 48, 48), stride=2)
        self.conv_layer3 = _stage(weights, "conv_layer3", (48, 64, 64, 64), stride=2)
        self.scale, self.shift = _condition(weights, "condition_scale3"), _condition(weights, "condition_shift3")

    def forward(self, residual: Tensor) -> Conditions:
        features = self.conv_layer3(self.conv_layer2(self.conv_layer1(residual)))
        return self.scale(features), self.shift(features)


def reduced(image: Tensor) -> Tensor:
    """Without antialiasing, as in training."""
    return F.interpolate(image.clamp(-1, 1), SIZE, mode="bilinear")


class Hfgi(nn.Module):
    """Pictures are RGB from -1 to 1. Unless `consults`, it is plain e4e, and takes no residual."""

    def __init__(self, state: dict[str, Tensor], average: Tensor, consults: bool) -> None:
        super().__init__()

        def part(prefix: str, network: Callable[[Checkpoint], Network]) -> Network:
            entries = {key.removeprefix(prefix): state.pop(key) for key in list(state) if key.startswith(prefix)}
            if not entries:
                raise ModelError(f"it has no entries under {prefix}*")
            return Checkpoint(entries).build(network)

        self.average = nn.Parameter(average.float().expand(ROWS, WIDTH), requires_grad=False)
        self.encoder, self.decoder = part("encoder.", E4e), part("decoder.", StyleGan2)
        if consults:
            self.grid_align = part("grid_align.", DistortionAlignment)
            self.residue = part("residue.", ConsultationEncoder)

    def encode(self, image: Tensor) -> Tensor:
        return self.encoder(image) + self.average

    def residual(self, image: Tensor, code: Tensor) -> Tensor:
        return image - reduced(self.decoder(code))

    def forward(self, code: Tensor, residual: Tensor | None = None) -> Tensor:
        """At 1024 px, unclamped. The gradient runs through both of the generator's passes."""
        coarse = self.decoder(code)
        if residual is None:
            return coarse
        return self.decoder(code, self.residue(self.grid_align(torch.cat([residual, reduced(coarse)], dim=1))))


def load(path: Path, consults: bool) -> Hfgi:
    with reading(path, "HFGI" if consults else "e4e"):
        file = read_state(path)
        average = file["latent_avg"] if file["opts"]["start_from_latent_avg"] else torch.zeros(WIDTH)
        return Hfgi(file["state_dict"], average, consults).eval()
