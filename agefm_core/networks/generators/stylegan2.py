"""StyleGAN2 (Karras et al. 2020), config f with its stored noise: 18 x 512 values in, a 1024 px picture out."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.networks.checkpoint import Checkpoint
from agefm_core.networks.layers import linear_of

ROWS, WIDTH = 18, 512
GAIN = math.sqrt(2)  # follows each LeakyReLU(0.2)
_CHANNELS = (512, 512, 512, 512, 512, 256, 128, 64, 32)  # at 4, 8, ... 1024 px
_CONDITIONED = 3  # the level that reaches 64 px

Conditions = tuple[Tensor, Tensor]  # HFGI's scale and shift


def equalised(weights: Checkpoint, name: str, *shape: int) -> tuple[Tensor, Tensor]:
    """A weight that is stored unscaled, as it is used, and its bias."""
    weight = weights.take(f"{name}.weight", *shape) / math.sqrt(math.prod(shape[1:]))
    return weight, weights.take(f"{name}.bias", shape[0])


def _filtered(x: Tensor, kernel: Tensor) -> Tensor:
    """Each channel on its own. Padded by 1, a 4x4 kernel takes a pixel off the side."""
    return F.conv2d(x, kernel.flip(0, 1).repeat(x.shape[1], 1, 1, 1), padding=1, groups=x.shape[1])


class _Modulated(nn.Module):
    def __init__(self, weights: Checkpoint, name: str, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        weight = weights.take(f"{name}.conv.weight", 1, outputs, inputs, side, side)[0]
        self.weight = nn.Parameter(weight / math.sqrt(inputs * side * side))
        self.modulation = linear_of(*equalised(weights, f"{name}.conv.modulation", inputs, WIDTH))


class _StyledConv(_Modulated):
    """The style scales the input and the output, not the kernel, so that no kernel needs a gradient."""

    def __init__(self, weights: Checkpoint, name: str, number: int, inputs: int, outputs: int) -> None:
        super().__init__(weights, name, inputs, outputs, 3)
        side = 2 ** ((number + 5) // 2)
        noise = weights.take(f"noises.noise_{number}", 1, 1, side, side) * weights.take(f"{name}.noise.weight", 1)
        # The gain can go before the LeakyReLU, where it costs no pass over the picture.
        self.noise = nn.Parameter(GAIN * noise)
        self.bias = nn.Parameter(GAIN * weights.take(f"{name}.activate.bias", outputs)[:, None, None])
        self.energy = nn.Parameter(self.weight.square().sum((2, 3)))
        self.blur = nn.Parameter(weights.take(f"{name}.conv.blur.kernel", 4, 4)) if number % 2 else None

    def forward(self, x: Tensor, row: Tensor) -> Tensor:
        style = self.modulation(row)
        x = x * style[..., None, None]
        if self.blur is None:
            x = F.conv2d(x, self.weight, padding=1)
        else:
            x = _filtered(F.conv_transpose2d(x, self.weight.transpose(0, 1), stride=2), self.blur)
        scale = GAIN * (F.linear(style.square(), self.energy) + 1e-8).rsqrt()
        return F.leaky_relu_((x * scale[..., None, None]).add_(self.noise).add_(self.bias), 0.2)


class _ToRgb(_Modulated):
    def __init__(self, weights: Checkpoint, name: str, inputs: int, first: bool = False) -> None:
        super().__init__(weights, name, inputs, 3, 1)
        self.bias = nn.Parameter(weights.take(f"{name}.bias", 1, 3, 1, 1))
        self.blur = None if first else nn.Parameter(weights.take(f"{name}.upsample.kernel", 4, 4).repeat(3, 1, 1, 1))

    def forward(self, x: Tensor, row: Tensor, coarser: Tensor | None = None) -> Tensor:
        kernels = self.weight.flatten(1) * self.modulation(row)[:, None]
        rgb = (x.flatten(2).mT @ kernels.mT).mT.unflatten(2, x.shape[2:]) + self.bias
        if coarser is None or self.blur is None:
            return rgb
        return rgb + F.conv_transpose2d(coarser, self.blur, stride=2, padding=1, groups=3)


class _Mapping(nn.ModuleList):
    def __init__(self, weights: Checkpoint) -> None:
        layers = (equalised(weights, f"style.{number}", WIDTH, WIDTH) for number in range(1, 9))
        super().__init__(linear_of(weight * 0.01, bias * 0.01) for weight, bias in layers)

    def forward(self, z: Tensor) -> Tensor:
        z = z * (z.square().mean(1, keepdim=True) + 1e-8).rsqrt()
        for layer in self:
            z = GAIN * F.leaky_relu(layer(z), 0.2)
        return z


class StyleGan2(nn.Module):
    def __init__(self, weights: Checkpoint) -> None:
        super().__init__()
        self.style = _Mapping(weights)  # from a random z to a row of a code
        self.constant = nn.Parameter(weights.take("input.input", 1, WIDTH, 4, 4))
        self.conv1 = _StyledConv(weights, "conv1", 0, WIDTH, WIDTH)
        self.to_rgb1 = _ToRgb(weights, "to_rgb1", WIDTH, first=True)
        self.convs = nn.ModuleList(
            _StyledConv(weights, f"convs.{i}", i + 1, _CHANNELS[(i + 1) // 2], _CHANNELS[i // 2 + 1]) for i in range(16)
        )
        self.to_rgbs = nn.ModuleList(_ToRgb(weights, f"to_rgbs.{i}", width) for i, width in enumerate(_CHANNELS[1:]))

    def forward(self, code: Tensor, conditions: Conditions | None = None) -> Tensor:
        """RGB around -1 to 1, unclamped."""
        x = self.conv1(self.constant, code[:, 0]).contiguous(memory_format=torch.channels_last)
        rgb = self.to_rgb1(x, code[:, 1])
        for level, to_rgb in enumerate(self.to_rgbs):
            x = self.convs[2 * level](x, code[:, 2 * level + 1])
            if conditions and level == _CONDITIONED:
                x = x * (1 + conditions[0]) + conditions[1]
            x = self.convs[2 * level + 1](x, code[:, 2 * level + 2])
            rgb = to_rgb(x, code[:, 2 * level + 3], rgb)
        return rgb
