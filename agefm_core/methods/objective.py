"""What the surrogates are asked to see, and through which random views."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from agefm_core.methods.filters import blur, rms
from agefm_core.methods.scene import Scene
from agefm_core.models.recogniser import Recogniser


@dataclass(frozen=True)
class Views:
    """Limits of a random distortion of the crop, in its own units (its side is 2)."""

    zoom: float = 0
    turn: float = 0
    shift: float = 0
    perspective: float = 0
    mirror: bool = False
    softening: float = 0  # the largest blur, as sigma in canvas pixels

    def soften(self, image: Tensor, random: torch.Generator) -> Tensor:
        quarters = int(torch.randint(5, (), generator=random)) if self.softening else 0
        return blur(image, self.softening * quarters / 4) if quarters else image

    def draw(self, random: torch.Generator, count: int) -> Tensor:
        """One view for a whole batch, so that a face's result does not depend on its companions."""
        limits = torch.tensor([self.zoom, self.turn, self.shift, self.shift, self.perspective, self.perspective])
        zoom, turn, x, y, tilt_x, tilt_y = (torch.rand(6, generator=random) * 2 - 1) * limits
        cos, sin = (1 + zoom) * turn.cos(), (1 + zoom) * turn.sin()
        view = torch.tensor([[cos, -sin, x], [sin, cos, y], [tilt_x, tilt_y, 1]])
        if self.mirror and count % 2:
            view[:, 0] *= -1
        return view


@dataclass(frozen=True)
class Objective:
    """With the defaults, the paper's equation 1: the sum over the surrogates of 1 - cos(face, target)."""

    towards_target: float = 1
    away_from_owner: float = 0
    far_enough: float = -0.2  # the cosine with the original below which moving away earns nothing
    views: Views = Views()
    by_say: bool = False  # scales each surrogate's gradient to its spec's `say`, so that the touchiest does not lead

    def loss(self, recogniser: Recogniser, embeddings: Tensor, originals: Tensor, targets: Tensor | None) -> Tensor:
        loss = self.away_from_owner * (_cosine(recogniser, embeddings, originals) - self.far_enough).relu()
        if targets is not None:
            loss = loss + self.towards_target * (1 - _cosine(recogniser, embeddings, targets))
        return loss

    def gradient(
        self, scene: Scene, image: Tensor, surrogates: Sequence[Recogniser], random: torch.Generator, step: int
    ) -> Tensor:
        image = image.detach().requires_grad_()
        total = torch.zeros_like(image)
        for index, surrogate in enumerate(surrogates):
            view = self.views.draw(random, step + index).to(scene.device)
            embeddings = surrogate(scene.crop_for(surrogate, self.views.soften(image, random), view))
            loss = self.loss(surrogate, embeddings, scene.originals(surrogate), scene.targets(surrogate))
            (gradient,) = torch.autograd.grad(loss.sum(), image)
            total += gradient * (surrogate.spec.say / rms(blur(gradient, 1))) if self.by_say else gradient
        return total


def _cosine(recogniser: Recogniser, first: Tensor, second: Tensor) -> Tensor:
    if recogniser.spec.metric == "cosine":
        return recogniser.similarity(first, second)
    # dlib's descriptors crowd around a common point. Strangers lie 0.83 apart, which this puts near 0.
    return 1 - (first - second).square().sum(-1) / 0.7
