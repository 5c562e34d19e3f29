"""Recognises faces that agefm has already changed. A second change would lead them back to their owners."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from agefm_core.arrays import Floats, Pixels
from agefm_core.device.batched import Pass, run_batched
from agefm_core.methods.filters import blur, rms
from agefm_core.models.recogniser import as_images, load_recogniser, normalised
from agefm_core.models.specs import GUARD_PROBES, RECOGNISERS
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import guard

# Of the three signs, and the offset that puts the limit at 0. `python -m benchmarks.guard` fits them.
WEIGHTS, OFFSET = (0.98, -5.11, -6.32), 0.48
IN_DOUBT = -2.5  # few clean faces score more, and few changed ones less
_STEP = 0.1  # of the crop's contrast


class Guard:
    def __init__(self, network: guard.Guard, device: str) -> None:
        self.network = network.to(device)
        self._probes = [load_recogniser(RECOGNISERS[name], device) for name in GUARD_PROBES]

    @torch.no_grad()
    def signs(self, crops: Tensor) -> Tensor:
        """The network's logit, and how much of each probe's embedding outlasts one step away from it.

        A changed face owes its embedding to a faint pattern, and so loses it sooner than a real one.
        """
        with torch.enable_grad():
            leaf = crops.clone().requires_grad_()
            before = [probe.features(leaf) for probe in self._probes]
            slopes = [blur(torch.autograd.grad(one.square().sum(), leaf)[0].mean(1, keepdim=True), 1) for one in before]
        way = torch.stack([slope / rms(slope) for slope in slopes]).sum(0)
        moved = crops - way / rms(way) * _STEP * crops.std((1, 2, 3), keepdim=True)
        kept = (torch.cosine_similarity(probe(moved), one) for probe, one in zip(self._probes, before, strict=True))
        seen = normalised(self._probes[0].spec, crops)
        return torch.stack([self.network(torch.cat([seen, seen.flip(3)])).mean((1, 2)).view(2, -1).mean(0), *kept], 1)


@cache
def load_guard(file: WeightFile, device: str) -> Guard:
    return Guard(guard.load(locate(file), locate(RECOGNISERS[GUARD_PROBES[0]].weights)), device)


def guard_scores(file: WeightFile, crops: Sequence[Pixels], device: str) -> Floats:
    """Above 0 for an ArcFace crop that looks changed."""
    (signs,) = run_batched(_signs, (file,), [crops], device)
    return signs @ np.array(WEIGHTS, np.float32) + OFFSET


def _signs(file: WeightFile, device: str) -> Pass:
    signs = load_guard(file, device).signs
    return Pass(lambda crops: [signs(as_images(crops))])
