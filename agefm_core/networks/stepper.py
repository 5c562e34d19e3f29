"""The step rule's U-Net: a face and its guides' gradients in, a step of light and flow out."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.networks.checkpoint import frozen, read_state, reading
from agefm_core.networks.tuning import mixed_precision

SIZE, MEMORY, ROUNDS = 128, 12, 4
_WIDTHS = (40, 72, 112, 160)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.a, self.b = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.b(F.silu(self.a(F.silu(x))))


class Stepper(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4 * 8 + 4 + MEMORY, _WIDTHS[0], 3, padding=1)
        self.place = nn.Parameter(torch.zeros(1, _WIDTHS[1], SIZE // 4, SIZE // 4))
        self.round = nn.Parameter(torch.zeros(6, _WIDTHS[0], 1, 1))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(_WIDTHS))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(_WIDTHS))
        self.before, self.after = nn.ModuleList(map(_Block, _WIDTHS[1:])), nn.ModuleList(map(_Block, _WIDTHS))
        self.light = nn.Conv2d(_WIDTHS[0], 4 + MEMORY, 3, padding=1)
        self.flow = nn.Conv2d(_WIDTHS[1], 4, 3, padding=1)

    def forward(self, planes: Tensor, number: int) -> tuple[Tensor, Tensor, Tensor]:
        """Takes 64 px planes. Returns those for the light (64 px), for the flow (32 px) and to remember."""
        with mixed_precision(planes.device):
            return self._run(planes.contiguous(memory_format=torch.channels_last), number)

    def _run(self, planes: Tensor, number: int) -> tuple[Tensor, Tensor, Tensor]:
        x = self.stem(planes)
        x, skips = x + self.round[number].to(x.dtype), []
        for level, (down, block) in enumerate(zip(self.downs, self.before, strict=True)):
            skips.append(x)
            x = block(down(x) + (self.place.to(x.dtype) if level == 0 else 0))
        x = self.after[3](x)
        for level in (2, 1, 0):
            x = self.after[level](skips[level] + F.interpolate(self.ups[level](x), scale_factor=2.0))
            if level == 1:
                flow = self.flow(F.silu(x))
        light = self.light(F.silu(x)).float()
        return light[:, :4], flow.float(), light[:, 4:]


def load(path: Path) -> Stepper:
    network = Stepper()
    with reading(path, "the step rule"):
        network.load_state_dict(read_state(path))
    return frozen(network)
