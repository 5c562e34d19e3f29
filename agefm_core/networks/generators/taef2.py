"""The TAEF2 autoencoder: RGB in [0, 1] to 32 channels at an eighth of the side, and back."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.layers import Residual


class SoftLimit(nn.Module):
    def forward(self, latent: Tensor) -> Tensor:
        return 3 * torch.tanh(latent / 3)


def _conv(weights: Checkpoint, name: int | str, inputs: int = 64, outputs: int = 64) -> nn.Conv2d:
    return weights.conv(str(name), inputs, outputs, 3, padding=1, bias=True)


def _block(weights: Checkpoint, index: int) -> nn.Module:
    first, second, third = (_conv(weights, f"{index}.conv.{i}") for i in (0, 2, 4))
    return nn.Sequential(Residual(first, nn.ReLU(), second, nn.ReLU(), third), nn.ReLU())


def _norm_block(weights: Checkpoint, index: int) -> nn.Module:
    norm = nn.GroupNorm(4, 256)
    norm.load_state_dict({part: weights.take(f"{index}.pool.1.{part}", 256) for part in ("weight", "bias")})
    widen, narrow = weights.conv(f"{index}.pool.0", 64, 256, 1), weights.conv(f"{index}.pool.3", 256, 64, 1)
    return nn.Sequential(Residual(widen, norm, nn.ReLU(), narrow), _block(weights, index))


def _halve(weights: Checkpoint, index: int) -> nn.Module:
    return weights.conv(str(index), 64, 64, 3, stride=2, padding=1)


def _double(weights: Checkpoint, index: int) -> nn.Module:
    """Nearest upsampling and a 3x3 convolution as one transposed 4x4 convolution: the same result for 4/9 of the work.

    Each input pixel stands for a 2x2 block, so the kernel that spreads it is the 3x3 one summed over 2x2 windows.
    """
    kernel = weights.take(f"{index}.weight", 64, 64, 3, 3).flip(2, 3).transpose(0, 1)
    conv = nn.ConvTranspose2d(64, 64, 4, stride=2, padding=1, bias=False)
    conv.load_state_dict({"weight": F.avg_pool2d(kernel, 2, stride=1, padding=1, divisor_override=1)})
    return conv


def _encoder(weights: Checkpoint) -> nn.Module:
    return nn.Sequential(
        _conv(weights, 0, inputs=3),
        _block(weights, 1),
        _halve(weights, 2),
        *(_block(weights, index) for index in (3, 4, 5)),
        _halve(weights, 6),
        *(_block(weights, index) for index in (7, 8, 9)),
        _halve(weights, 10),
        *(_norm_block(weights, index) for index in (11, 12, 13)),
        _conv(weights, 14, outputs=32),
    )


def _decoder(weights: Checkpoint) -> nn.Module:
    return nn.Sequential(
        SoftLimit(),
        _conv(weights, 1, inputs=32),
        nn.ReLU(),
        *(_norm_block(weights, index) for index in (3, 4, 5)),
        _double(weights, 7),
        *(_block(weights, index) for index in (8, 9, 10)),
        _double(weights, 12),
        *(_block(weights, index) for index in (13, 14, 15)),
        _double(weights, 17),
        _block(weights, 18),
        _conv(weights, 19, outputs=3),
    )


def load_encoder(path: Path) -> nn.Module:
    with reading(path, "the TAEF2 encoder"):
        return Checkpoint(read_state(path)).build(_encoder)


def load_decoder(path: Path) -> nn.Module:
    """The output is not clamped to [0, 1]."""
    with reading(path, "the TAEF2 decoder"):
        return Checkpoint(read_state(path)).build(_decoder)
