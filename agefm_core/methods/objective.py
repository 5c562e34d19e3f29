"""What the surrogates are asked to see, and through which random views."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.filters import blur, rms
from agefm_core.models.recogniser import Recogniser

_FAR_ENOUGH = -0.4  # the cosine with the original below which moving away earns nothing
_URGENCY = 4  # a surrogate's say grows this fast with its similarity past the limit
Surrogates = Sequence[Recogniser]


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
    views: Views = Views()

    def loss(self, recogniser: Recogniser, embeddings: Tensor, originals: Tensor, targets: Tensor | None) -> Tensor:
        loss = self.away_from_owner * (1 + as_cosine(recogniser, embeddings, originals))
        if targets is not None:
            loss = loss + self.towards_target * (1 - as_cosine(recogniser, embeddings, targets))
        return loss

    def gradient(
        self, batch: FaceBatch, image: Tensor, surrogates: Surrogates, random: torch.Generator, steps_left: int
    ) -> Tensor:
        image = image.detach().requires_grad_()
        total = torch.zeros_like(image)

        def crop_of(surrogate: Recogniser) -> object:
            """Undistorted crops can be shared, and taking one from a large canvas is not cheap."""
            return (surrogate.alignment(batch.protocol), surrogate.spec.size) if self.views == Views() else surrogate

        for _, alike in groupby(surrogates, crop_of):
            sharing = list(alike)
            crop = self.view(batch, image, sharing[0], random)
            losses = (
                self.loss(one, one(crop), batch.originals[one.name], batch.targets.get(one.name)) for one in sharing
            )
            total += torch.autograd.grad([loss.sum() for loss in losses], image)[0]
        return total

    def view(
        self, batch: FaceBatch, image: Tensor, surrogate: Recogniser, random: torch.Generator, count: int = 0
    ) -> Tensor:
        """The surrogate's crop, randomly distorted."""
        view = self.views.draw(random, count).to(batch.device)
        return batch.crop_for(surrogate, self.views.soften(image, random), view)


@dataclass(frozen=True)
class CheckObjective(Objective):
    """Spends each face's change where its check needs it: on the surrogate, and the aim, that lag the most."""

    focus: float = 2  # a surrogate's say is at most multiplied, or divided, by this for its distance from the limit

    def gradient(
        self, batch: FaceBatch, image: Tensor, surrogates: Surrogates, random: torch.Generator, steps_left: int
    ) -> Tensor:
        image = image.detach().requires_grad_()
        total = torch.zeros_like(image)
        for index, surrogate in enumerate(surrogates):
            embeddings = surrogate(self.view(batch, image, surrogate, random, steps_left + index))
            originals, targets = batch.originals[surrogate.name], batch.targets.get(surrogate.name)
            excess = surrogate.similarity(embeddings.detach(), originals) - batch.limits[surrogate.name]
            urgency = (1 + _URGENCY * excess / surrogate.spec.span).clamp(1 / self.focus, self.focus)
            # Squared, so that the aim that is further off pulls harder.
            loss = self.away_from_owner * (as_cosine(surrogate, embeddings, originals) - _FAR_ENOUGH).relu().square()
            if targets is not None:
                loss = loss + self.towards_target * (1 - as_cosine(surrogate, embeddings, targets)).square()
            (gradient,) = torch.autograd.grad(loss.sum(), image)
            # At one size, so that the touchiest surrogate does not lead.
            total += gradient * (surrogate.spec.say * urgency.view(-1, 1, 1, 1) / rms(blur(gradient, 1)))
        return total


def as_cosine(recogniser: Recogniser, first: Tensor, second: Tensor) -> Tensor:
    if recogniser.spec.metric == "cosine":
        return recogniser.similarity(first, second)
    # dlib's descriptors crowd around a common point. Strangers lie 0.83 apart, which this puts near 0.
    return 1 - (first - second).square().sum(-1) / 0.7
