"""Recognises faces that agefm has already changed. A second change would lead them back to their owners."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.methods.filters import blur, rms
from agefm_core.models.recogniser import faces_per_pass, load_recogniser, normalised, to_tensor
from agefm_core.models.specs import GUARD_PROBES, RECOGNISERS
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import guard

# Of the three signs, and the offset that puts the limit at 0. `python -m benchmarks.guard` fits them.
WEIGHTS, OFFSET = (1.02, -3.19, -8.7), 1.6
_STEP = 0.1  # of the crop's contrast


class Guard:
    def __init__(self, network: guard.Guard, device: str) -> None:
        self.network, self.device = network.to(device), torch.device(device)
        self._probes = [load_recogniser(RECOGNISERS[name], device) for name in GUARD_PROBES]

    def scores(self, crops: Sequence[Pixels]) -> Tensor:
        """Above 0 for an ArcFace crop that looks changed."""
        signs = self.signs(crops)
        return signs @ signs.new_tensor(WEIGHTS) + OFFSET

    def signs(self, crops: Sequence[Pixels]) -> Tensor:
        """The network's logit, and how much of each probe's embedding outlasts one step away from it.

        A changed face owes its embedding to a faint pattern, and so loses it sooner than a real one.
        """
        step = faces_per_pass(self.device)
        return torch.cat(
            [self._signs(to_tensor(crops[at : at + step], self.device)) for at in range(0, len(crops), step)]
        )

    @torch.no_grad()
    def _signs(self, crops: Tensor) -> Tensor:
        with torch.enable_grad():
            leaf = crops.clone().requires_grad_()
            before = [probe.features(leaf) for probe in self._probes]
            slopes = [blur(torch.autograd.grad(one, leaf, one.detach())[0].mean(1, keepdim=True), 1) for one in before]
        way = torch.stack([slope / rms(slope) for slope in slopes]).sum(0)
        moved = crops - way / rms(way) * _STEP * crops.std((1, 2, 3), keepdim=True)
        kept = (torch.cosine_similarity(probe(moved), one) for probe, one in zip(self._probes, before, strict=True))
        seen = normalised(self._probes[0].spec, crops)
        return torch.stack([self.network(torch.cat([seen, seen.flip(3)])).mean((1, 2)).view(2, -1).mean(0), *kept], 1)


@cache
def load_guard(file: WeightFile, device: str) -> Guard:
    return Guard(guard.load(locate(file), locate(RECOGNISERS[GUARD_PROBES[0]].weights)), device)
