"""AttGAN's generator (He, Zuo, Kan, Shan and Chen 2019), with the keys of its PyTorch release. STGAN builds on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from agefm_core.networks.checkpoint import Checkpoint, read_state, reading

_WIDEST = 1024


class Layout(NamedTuple):
    attributes: int = 13
    shortcuts: int = 1  # decoder layers, deepest first, whose output is joined by the encoder's
    injections: int = 1  # and by the attributes
    encoder_width: int = 64
    decoder_width: int = 64
    depth: int = 5

    def widths(self, first: int) -> list[int]:
        return [min(first << level, _WIDEST) for level in range(self.depth)]


def upsampling(
    checkpoint: Checkpoint, name: str, inputs: int, outputs: int, norm: str | None = None
) -> nn.ConvTranspose2d:
    """Doubles the side. It has either a bias or the batch norm `norm`, which is folded in."""
    layer = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, device="meta")
    weight = checkpoint.take(f"{name}.weight", inputs, outputs, 4, 4)
    if norm:
        multiplier, bias = checkpoint.batch_norm(norm, outputs)
        weight = weight * multiplier.view(-1, 1, 1)
    else:
        bias = checkpoint.take(f"{name}.bias", outputs)
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer


def with_attributes(features: Tensor, attributes: Tensor) -> Tensor:
    tiled = attributes[..., None, None].expand(-1, -1, *features.shape[2:])
    return torch.cat([features, tiled.contiguous(memory_format=torch.channels_last)], 1)


class AttGAN(nn.Module):
    """RGB from -1 to 1, in and out. One encoding serves any number of edits."""

    slope = 0.01

    def __init__(self, checkpoint: Checkpoint, layout: Layout) -> None:
        super().__init__()
        self.layout = layout
        self.enc_layers, self.dec_layers = nn.ModuleList(), nn.ModuleList()
        widths = layout.widths(layout.encoder_width)
        for at, (inputs, outputs) in enumerate(zip([3, *widths], widths, strict=False)):
            name = f"enc_layers.{at}.layers"
            conv = checkpoint.conv(f"{name}.0", inputs, outputs, 4, stride=2, padding=1, norm=f"{name}.1")
            self.enc_layers.append(nn.Sequential(conv, nn.LeakyReLU(self.slope)))
        inputs = widths[-1] + layout.attributes
        for at, outputs in enumerate(layout.widths(layout.decoder_width)[:0:-1]):
            name = f"dec_layers.{at}.layers"
            layer = upsampling(checkpoint, f"{name}.0", inputs, outputs, norm=f"{name}.1")
            self.dec_layers.append(nn.Sequential(layer, nn.ReLU()))
            inputs = outputs + widths[-2 - at] * (at < layout.shortcuts) + layout.attributes * (at < layout.injections)
        last = upsampling(checkpoint, f"dec_layers.{layout.depth - 1}.layers.0", inputs, 3)
        self.dec_layers.append(nn.Sequential(last, nn.Tanh()))

    def encode(self, image: Tensor) -> list[Tensor]:
        """Every layer's output, deepest first."""
        return [image := layer(image) for layer in self.enc_layers][::-1]

    def decode(self, features: Sequence[Tensor], attributes: Tensor) -> Tensor:
        *hidden, last = self.dec_layers
        x = with_attributes(features[0], attributes)
        for at, layer in enumerate(hidden):
            x = layer(x)
            x = torch.cat([x, features[at + 1]], 1) if at < self.layout.shortcuts else x
            x = with_attributes(x, attributes) if at < self.layout.injections else x
        return last(x)

    def forward(self, image: Tensor, attributes: Tensor) -> Tensor:
        return self.decode(self.encode(image), attributes)


def load(path: Path, layout: Layout) -> AttGAN:
    with reading(path, "AttGAN"):
        # A run on several GPUs saves its keys under "module.".
        state = {key.removeprefix("module."): value for key, value in read_state(path)["G"].items()}
        return Checkpoint(state).build(lambda checkpoint: AttGAN(checkpoint, layout))
