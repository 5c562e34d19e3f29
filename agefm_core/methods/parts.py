"""The ways a method can change a face. A part's value is in units of its own budget."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from agefm_core.methods.filters import brightness, enlarged
from agefm_core.methods.scene import Scene

MaskKind = Literal["none", "texture", "hair", "contrast"]


@dataclass(frozen=True)
class Part:
    budget: float
    moves_pixels: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    def shape(self, scene: Scene) -> tuple[int, ...]:
        raise NotImplementedError

    def field(self, value: Tensor, scene: Scene, ramp: float) -> Tensor:
        """What to add to the canvas or, if the part moves pixels, their flow. `ramp` is the attribute's share."""
        raise NotImplementedError


@dataclass(frozen=True)
class Noise(Part):
    """The paper's off-manifold change, delta times M (equation 6)."""

    mask: MaskKind = "none"

    def shape(self, scene: Scene) -> tuple[int, ...]:
        return 3, scene.size, scene.size

    def field(self, value: Tensor, scene: Scene, ramp: float) -> Tensor:
        return value * self.budget * scene.mask


@dataclass(frozen=True)
class Latent(Part):
    """The paper's on-manifold change (equation 8), as G(z + lambda + a) - G(z): the photo keeps its own detail."""

    size: int  # the side at which the generator runs
    colour: float = 1  # how much of the change in hue is kept

    def shape(self, scene: Scene) -> tuple[int, ...]:
        return tuple(scene.latent.shape[1:])

    def field(self, value: Tensor, scene: Scene, ramp: float) -> Tensor:
        code = scene.latent + value * self.budget
        if scene.attribute is not None:
            code = code + ramp * scene.attribute
        change = enlarged(scene.on_canvas(scene.decoded(code) - scene.reconstruction), scene.size)
        return torch.lerp(brightness(change) * scene.tint, change, self.colour * scene.colourful)


@dataclass(frozen=True)
class Shading(Part):
    """A smooth field of light and shade, strongest where the face's own contrast hides it."""

    cells: int
    mask: MaskKind = "contrast"

    def shape(self, scene: Scene) -> tuple[int, ...]:
        return 1, self.cells, self.cells

    def field(self, value: Tensor, scene: Scene, ramp: float) -> Tensor:
        return enlarged(value, scene.size) * self.budget * scene.mask * scene.tint


@dataclass(frozen=True)
class Warp(Part):
    """A smooth displacement. The budget is in canvas pixels."""

    cells: int
    moves_pixels: ClassVar[bool] = True

    def shape(self, scene: Scene) -> tuple[int, ...]:
        return 2, self.cells, self.cells

    def field(self, value: Tensor, scene: Scene, ramp: float) -> Tensor:
        return enlarged(value, scene.size) * (self.budget * 2 / scene.size)
