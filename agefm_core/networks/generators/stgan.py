"""STGAN's generator (Liu et al. 2019): AttGAN's, with a selective transfer unit on each shortcut."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from agefm_core.arrays import Floats
from agefm_core.networks.checkpoint import Checkpoint, reading
from agefm_core.networks.generators.attgan import AttGAN, Layout, upsampling, with_attributes
from agefm_core.networks.generators.stgan_bundle import read_bundle
from agefm_core.networks.generators.stgan_convert import GATES, convert, is_generators

NORM_EPS = 1e-3


class TransferUnit(nn.Module):
    def __init__(self, checkpoint: Checkpoint, name: str, inputs: int, width: int) -> None:
        super().__init__()
        self.upsampled = upsampling(checkpoint, f"{name}.upsampled", inputs, width)
        convs = (checkpoint.conv(f"{name}.{gate}", 2 * width, width, 3, padding=1, bias=True) for gate in GATES)
        self.reset, self.update, self.candidate = map(nn.Sequential, convs, (nn.Sigmoid(), nn.Sigmoid(), nn.Tanh()))

    def forward(self, feature: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The shortcut for the decoder, and the state for the next unit."""
        state = self.upsampled(state)
        both = torch.cat([feature, state], 1)
        kept = self.reset(both) * state
        return torch.lerp(state, self.candidate(torch.cat([feature, kept], 1)), self.update(both)), kept


class STGAN(AttGAN):
    """Its attributes are the target's minus the source's."""

    slope = 0.2

    def __init__(self, checkpoint: Checkpoint, layout: Layout) -> None:
        super().__init__(checkpoint, layout)
        widths = layout.widths(layout.encoder_width)[::-1]
        self.stu = nn.ModuleList(
            TransferUnit(checkpoint, f"stu.{at}", widths[at] + layout.attributes, width)
            for at, width in enumerate(widths[1:])
        )

    def decode(self, features: Sequence[Tensor], attributes: Tensor) -> Tensor:
        state, transferred = features[0], [features[0]]
        for unit, feature in zip(self.stu, features[1:], strict=True):
            shortcut, state = unit(feature, with_attributes(state, attributes))
            transferred.append(shortcut)
        return super().decode(transferred, attributes)


def from_variables(variables: Mapping[str, Floats], layout: Layout) -> STGAN:
    return Checkpoint(convert(variables), NORM_EPS).build(lambda checkpoint: STGAN(checkpoint, layout))


def load(index: Path, layout: Layout) -> STGAN:
    """From the `.index` file of a TensorFlow checkpoint."""
    with reading(index, "STGAN"):
        return from_variables(read_bundle(index, is_generators), layout)
