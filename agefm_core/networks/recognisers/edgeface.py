"""EdgeFace, an EdgeNeXt: a 112 px crop in, 512 values out. Channels come last throughout."""

from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.networks.checkpoint import Checkpoint, read_state, reading
from agefm_core.networks.layers import Residual, linear_of, scaled

# The width and the number of blocks of each stage.
XS, XXS = ((32, 3), (64, 3), (100, 9), (192, 3)), ((24, 2), (48, 2), (88, 6), (168, 2))
_HEADS, _PLACED_SIDE, _WAVES = 4, 14, 16
PACKED = "._packed_params._packed_params"
QUANTISER_SETTINGS = (".scale", ".zero_point", "._packed_params.dtype")


def dequantised(state: dict[str, Any]) -> dict[str, Tensor]:
    """The file's int8 linear layers as floats, which have gradients, under timm's keys."""
    plain: dict[str, Tensor] = {}
    for key, value in state.items():
        key = key.removeprefix("model.")
        if key.endswith(PACKED):
            layer = key.removesuffix(PACKED)
            plain |= {f"{layer}.weight": value[0].dequantize(), f"{layer}.bias": value[1]}
        elif not key.endswith(QUANTISER_SETTINGS):
            plain[key] = value
    return plain


class _OnPlanes(nn.Module):
    """A convolution of a tensor whose channels come last."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def _depthwise(weights: Checkpoint, name: str, width: int, kernel: int) -> nn.Module:
    return _OnPlanes(weights.conv(name, width, width, kernel, padding=kernel // 2, groups=width, bias=True))


def _norm(weights: Checkpoint, name: str, width: int) -> nn.LayerNorm:
    norm = nn.LayerNorm(width, 1e-6)
    norm.load_state_dict({part: weights.take(f"{name}.{part}", width) for part in ("weight", "bias")})
    return norm


def _linear(weights: Checkpoint, name: str, inputs: int, outputs: int) -> nn.Linear:
    return linear_of(weights.take(f"{name}.weight", outputs, inputs), weights.take(f"{name}.bias", outputs))


def _perceptron(weights: Checkpoint, name: str, width: int) -> list[nn.Module]:
    last = scaled(_linear(weights, f"{name}.mlp.fc2", 4 * width, width), weights.take(f"{name}.gamma", width))
    return [
        _norm(weights, f"{name}.norm", width),
        _linear(weights, f"{name}.mlp.fc1", width, 4 * width),
        nn.GELU(),
        last,
    ]


def _places(weights: Checkpoint, name: str, width: int) -> Tensor:
    """What the Fourier encoding of each pixel's place adds."""
    turns = torch.arange(1, _PLACED_SIDE + 1) * 2 * torch.pi / _PLACED_SIDE
    angles = turns[:, None] / 10_000 ** (torch.arange(_WAVES) / _WAVES)
    waves = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    both = torch.cat(torch.broadcast_tensors(waves[:, None], waves[None]), -1)
    matrix = weights.take(f"{name}.weight", width, 4 * _WAVES, 1, 1).flatten(1)
    return F.linear(both, matrix, weights.take(f"{name}.bias", width))


class _ChannelAttention(nn.Module):
    """Filters slices of the channels in a chain, and then lets the channels attend to each other."""

    def __init__(self, weights: Checkpoint, name: str, width: int, stage: int) -> None:
        super().__init__()
        self.slice = -(-width // (stage + 1))
        self.filters = nn.ModuleList(_depthwise(weights, f"{name}.convs.{at}", self.slice, 3) for at in range(stage))
        placed = _places(weights, f"{name}.pos_embd.token_projection", width) if stage == 1 else torch.zeros(())
        self.places = nn.Parameter(placed)
        self.norm = _norm(weights, f"{name}.norm_xca", width)
        self.spread = _linear(weights, f"{name}.xca.qkv", width, 3 * width)
        self.temperature = nn.Parameter(weights.take(f"{name}.xca.temperature", _HEADS, 1, 1))
        self.out = scaled(_linear(weights, f"{name}.xca.proj", width, width), weights.take(f"{name}.gamma_xca", width))

    def forward(self, x: Tensor) -> Tensor:
        slices = list(x.split(self.slice, -1))
        for at, layer in enumerate(self.filters):
            slices[at] = layer(slices[at] + slices[at - 1] if at else slices[at].contiguous())
        x = torch.cat(slices, -1) + self.places
        spread = self.spread(self.norm(x)).flatten(1, 2).mT.contiguous()
        queries, keys, values = spread.unflatten(1, (3, _HEADS, -1)).unbind(1)
        attention = F.normalize(queries, dim=-1) @ F.normalize(keys, dim=-1).mT * self.temperature
        return x + self.out((attention.softmax(-1) @ values).flatten(1, 2).mT).view(x.shape)


class _EdgeFace(nn.Module):
    def __init__(self, stages: tuple[tuple[int, int], ...], weights: Checkpoint) -> None:
        super().__init__()
        last = stages[0][0]
        layers = [_OnPlanes(weights.conv("stem.0", 3, last, 4, stride=4, bias=True)), _norm(weights, "stem.1", last)]
        for stage, (width, depth) in enumerate(stages):
            if stage:
                halving = weights.conv(f"stages.{stage}.downsample.1", last, width, 2, stride=2, bias=True)
                layers += [_norm(weights, f"stages.{stage}.downsample.0", last), _OnPlanes(halving)]
            for name in (f"stages.{stage}.blocks.{block}" for block in range(depth)):
                if stage and name.endswith(f".{depth - 1}"):
                    mixing: nn.Module = _ChannelAttention(weights, name, width, stage)
                else:
                    mixing = _depthwise(weights, f"{name}.conv_dw", width, 3 + 2 * stage)
                layers.append(Residual(mixing, *_perceptron(weights, name, width)))
            last = width
        self.body = nn.Sequential(*layers)
        self.head = nn.Sequential(_norm(weights, "head.norm", last), _linear(weights, "head.fc", last, 512))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x.permute(0, 2, 3, 1)).mean((1, 2)))


def _load(path: Path, name: str, stages: tuple[tuple[int, int], ...]) -> nn.Module:
    with reading(path, name):
        return Checkpoint(dequantised(read_state(path))).build(partial(_EdgeFace, stages))


def load_xs(path: Path) -> nn.Module:
    return _load(path, "EdgeFace-XS", XS)


def load_xxs(path: Path) -> nn.Module:
    return _load(path, "EdgeFace-XXS", XXS)
