"""The ways a method can change a face. A part's value is in units of its own budget."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from agefm_core.methods.face_batch import FaceBatch
from agefm_core.methods.filters import brightness, enlarged

MaskKind = Literal["none", "texture", "hair", "contrast"]


@dataclass(frozen=True)
class Perturbation:
    budget: float
    moves_pixels: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def shape(self, batch: FaceBatch) -> tuple[int, ...]:
        raise NotImplementedError

    def field(self, value: Tensor, batch: FaceBatch, ramp: float) -> Tensor:
        """What to add to the canvas or, if the part moves pixels, their flow. `ramp` is the attribute's share."""
        raise NotImplementedError


@dataclass(frozen=True)
class Noise(Perturbation):
    """The paper's off-manifold change, delta times M (equation 6)."""

    mask: MaskKind = "none"

    def shape(self, batch: FaceBatch) -> tuple[int, ...]:
        return 3, batch.size, batch.size

    def field(self, value: Tensor, batch: FaceBatch, ramp: float) -> Tensor:
        return value * self.budget * batch.mask


@dataclass(frozen=True)
class Latent(Perturbation):
    """The paper's on-manifold change (equation 8), as G(z + lambda + a) - G(z): the photo keeps its own detail."""

    size: int  # the side at which the generator runs
    colour: float = 1  # how much of the change in hue is kept

    def shape(self, batch: FaceBatch) -> tuple[int, ...]:
        return tuple(batch.latent.shape[1:])

    def field(self, value: Tensor, batch: FaceBatch, ramp: float) -> Tensor:
        code = batch.latent + value * self.budget
        if batch.attribute is not None:
            code = code + ramp * batch.attribute
        change = enlarged(batch.on_canvas(batch.decoded(code) - batch.reconstruction), batch.size)
        return torch.lerp(brightness(change) * batch.tint, change, self.colour * batch.colourful)


@dataclass(frozen=True)
class Shading(Perturbation):
    """A smooth field of light and shade, strongest where the face's own contrast hides it."""

    cells: int
    mask: MaskKind = "contrast"

    def shape(self, batch: FaceBatch) -> tuple[int, ...]:
        return 1, self.cells, self.cells

    def field(self, value: Tensor, batch: FaceBatch, ramp: float) -> Tensor:
        return enlarged(value, batch.size) * self.budget * batch.mask * batch.tint


@dataclass(frozen=True)
class Warp(Perturbation):
    """A smooth displacement. The budget is in canvas pixels."""

    cells: int
    moves_pixels: ClassVar[bool] = True

    def shape(self, batch: FaceBatch) -> tuple[int, ...]:
        return 2, self.cells, self.cells

    def field(self, value: Tensor, batch: FaceBatch, ramp: float) -> Tensor:
        return enlarged(value, batch.size) * (self.budget * 2 / batch.size)
