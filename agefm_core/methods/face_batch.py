"""A batch of faces as tensors, and the crops that recognisers would take from it."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import Alignment, Frame, frame_of, side_of, transform
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.methods.filters import blur, brightness, gaussians, rms
from agefm_core.models.generator import Generator
from agefm_core.models.recogniser import Recogniser, to_tensor
from agefm_core.models.specs import Protocol
from agefm_core.networks.tuning import has_bfloat16

_TINT_SIGMA, _TONE_SIGMA = 4, 14  # canvas pixels
_IRIS = 0.1  # its radius, over the distance between the eyes
_HEADROOM = 0.3  # the largest change, over the local brightness
_SMALL_FACE = 32  # pixels
# A face is sharp if its fine detail is this strong against its coarse detail. Below that, its change is blurred.
_SHARP, _SOFTENING, _DEFOCUS = 0.42, 12, 2
_USUAL_REACH = 0.54  # the share of its canvas that a lone, frontal face may change


@cache
def _square(size: int, device: torch.device) -> tuple[Tensor, ...]:
    """x and y of each pixel's centre, in a frame's units."""
    axis = (torch.arange(size, device=device) * 2 + 1) / size - 1
    return torch.meshgrid(axis, axis, indexing="xy")


def pupils_of(frame: Frame, face: Detection) -> Any:
    return transform(np.linalg.inv(frame), face.landmarks[:2])


def beside_pupils(pupils: Tensor, size: int) -> Tensor:
    """Weights that dip to 0 at each pupil. A lightened pupil looks blind, and two can differ."""
    centres = pupils[..., None, None]  # face, eye, axis
    x, y = _square(size, pupils.device)
    spacing = torch.linalg.vector_norm(centres[:, :1] - centres[:, 1:], dim=2).clamp_min(0.1)
    distance = torch.hypot(x - centres[:, :, 0], y - centres[:, :, 1]) / spacing
    return (1 - torch.exp(-((distance / _IRIS) ** 4))).prod(1, keepdim=True)


def reach_of(region: Tensor) -> Tensor:
    return (region.mean((1, 2, 3), keepdim=True) / _USUAL_REACH).clamp(0.3, 1)


def sharpness_of(images: Tensor, region: Tensor, is_blurred: Tensor) -> Tensor:
    """For each face, a filter that takes out of a change the detail that the face itself lacks."""
    grey = brightness(images)
    fine, coarse = (rms((blur(grey, sigma) - blur(grey, 2 * sigma)) * region) for sigma in (1, 3))
    sigmas = ((_SHARP - fine / coarse) * _SOFTENING).flatten().clamp(max=_DEFOCUS).maximum(is_blurred * _DEFOCUS)
    return gaussians(images.shape[-1], sigmas + 0.1)[:, None]


def crop_frame(face: FaceState, alignment: Alignment) -> Frame:
    """Where a recogniser's crop lies in the canvas."""
    return np.linalg.inv(face.frame) @ frame_of(face.detection, alignment)


def cropped(images: Tensor, frames: Tensor, size: int) -> Tensor:
    """Differentiable. The frames may have perspective."""
    x, y = _square(size, images.device)
    points = frames @ torch.stack([x, y, torch.ones_like(x)]).flatten(1)
    grid = (points[:, :2] / points[:, 2:]).mT.reshape(-1, size, size, 2)
    return functional.grid_sample(images, grid, align_corners=False)


class FaceBatch:
    def __init__(
        self,
        faces: Sequence[FaceState],
        device: torch.device,
        protocol: Protocol,
        generator: Generator | None,
        attribute: Tensor | None,
        as_light: bool,
    ) -> None:
        self.faces, self.device, self.protocol = faces, device, protocol
        self.generator, self.attribute, self.as_light = generator, attribute, as_light
        self.image = to_tensor([face.canvas for face in faces], device).contiguous()
        self.size = self.image.shape[-1]
        self.region = self._gather(lambda face: face.region)[:, None]
        self._frames: dict[Alignment, Tensor] = {}

    def _gather(self, array_of: Callable[[FaceState], Any]) -> Tensor:
        return torch.from_numpy(np.stack([array_of(face) for face in self.faces])).float().to(self.device)

    @cached_property
    def mask(self) -> Tensor:
        return self._gather(lambda face: face.mask).permute(0, 3, 1, 2)

    @cached_property
    def latent(self) -> Tensor:
        return torch.stack([face.latent for face in self.faces if face.latent is not None]).to(self.device)

    @cached_property
    def reconstruction(self) -> Tensor:
        return self.decoded(self.latent)

    def decoded(self, latents: Tensor) -> Tensor:
        assert self.generator
        residuals = [face.residual for face in self.faces if face.residual is not None]
        return self.generator.decode(latents, torch.stack(residuals).to(self.device) if residuals else None)

    def on_canvas(self, change: Tensor) -> Tensor:
        """A change to the generator's crop, as the canvas shows it."""
        if self.faces[0].ffhq_crop is None:
            return change
        frames = self._gather(lambda s: (np.linalg.inv(frame_of(s.detection, "ffhq")) @ s.frame)[:2])
        grid = functional.affine_grid(frames, list(self.image.shape), align_corners=False)
        return functional.grid_sample(change, grid, align_corners=False)

    @cached_property
    def colourful(self) -> Tensor:
        """0 for a grey or toned photo, whose colours lie in one plane with black, up to 1 for a colour photo."""
        colours = self.image.flatten(2) * self.region.flatten(2)
        off_plane = torch.linalg.eigvalsh(colours @ colours.mT / self.size**2)[:, 0].clamp_min(0).sqrt()
        return ((off_plane * 255 - 0.4) / 0.4).clamp(0, 1).view(-1, 1, 1, 1)

    @cached_property
    def tint(self) -> Tensor:
        """The local colour at unit brightness. Darkening along it keeps the hue, where plain grey would redden skin."""
        colour = blur(self.image, _TINT_SIGMA) + 0.02
        return colour / brightness(colour)

    def lighting(self, change: Tensor) -> Tensor:
        """The change without what would alter the skin's tone or the pupils, or be too strong for the light there."""
        change = self.sharpness @ change @ self.sharpness.mT
        change = (change - blur(change, _TONE_SIGMA)) * self.beside_pupils
        return change * torch.rsqrt(1 + (brightness(change) / self._headroom).square())

    @cached_property
    def _headroom(self) -> Tensor:
        """SSIM's floors are absolute, so it alone would let dark skin be blackened or spotted."""
        return _HEADROOM * (blur(brightness(self.image), 2) + 0.02)

    @cached_property
    def beside_pupils(self) -> Tensor:
        return beside_pupils(self._gather(lambda face: pupils_of(face.frame, face.detection)), self.size)

    @cached_property
    def tolerance(self) -> Tensor:
        """Scales the allowance: up for a small face, and down for one that is partly out of reach."""
        smallness = self._gather(lambda face: np.clip(_SMALL_FACE / face.detection.size, 1, 4))
        return smallness.view(-1, 1, 1, 1) * reach_of(self.region)

    def warped(self, flow: Tensor) -> Tensor:
        """What moving the pixels adds to the image."""
        enlarged, grid, unmoved = self._warp_base
        moved = functional.grid_sample(
            enlarged, grid + flow.permute(0, 2, 3, 1), padding_mode="border", align_corners=False
        )
        return moved - unmoved

    @cached_property
    def _warp_base(self) -> tuple[Tensor, Tensor, Tensor]:
        # Sampling an enlarged copy blurs as little as the cubic warp that the photo will get.
        enlarged = functional.interpolate(self.image, scale_factor=2, mode="bicubic")
        identity = torch.eye(2, 3, device=self.device).expand(len(self.image), 2, 3)
        grid = functional.affine_grid(identity, list(self.image.shape), align_corners=False)
        return enlarged, grid, functional.grid_sample(enlarged, grid, align_corners=False)

    def as_pasted(self, difference: Tensor) -> Tensor:
        """A face with fewer pixels than the canvas cannot hold all of a change."""
        if (resampling := self._resampling) is None:
            return difference
        return (resampling @ difference.to(resampling.dtype) @ resampling.mT).float()

    @cached_property
    def _resampling(self) -> Tensor | None:
        if all(side_of(face.frame) >= self.size for face in self.faces):
            return None
        matrices = self._gather(lambda face: _down_and_up(self.size, side_of(face.frame)))
        return matrices[:, None].to(torch.bfloat16 if has_bfloat16(self.device) else torch.float32)

    @cached_property
    def sharpness(self) -> Tensor:
        return sharpness_of(self.image, self.region, self._gather(lambda face: face.is_blurred))

    def crop_for(self, recogniser: Recogniser, image: Tensor, view: Tensor | None = None) -> Tensor:
        """The recogniser's crop of `image`, differentiable. `view` is a 3x3 distortion of the crop."""
        alignment = recogniser.alignment(self.protocol)
        if alignment not in self._frames:
            self._frames[alignment] = self._gather(lambda face: crop_frame(face, alignment))
        frames = self._frames[alignment] if view is None else self._frames[alignment] @ view
        return cropped(image, frames, recogniser.spec.size)

    @cached_property
    def originals(self) -> dict[str, Tensor]:
        return self._stacked([face.original for face in self.faces])

    @cached_property
    def targets(self) -> dict[str, Tensor]:
        return self._stacked([face.target.embeddings for face in self.faces if face.target])

    @cached_property
    def limits(self) -> dict[str, Tensor]:
        gating = (name for name, limits in self.faces[0].limits.items() if limits.first is not None)
        return {name: self.image.new_tensor([face.limits[name].first for face in self.faces]) for name in gating}

    def _stacked(self, faces: Sequence[Embeddings]) -> dict[str, Tensor]:
        names = faces[0] if faces else ()
        return {name: torch.stack([face[name] for face in faces]).to(self.device) for name in names}


def _down_and_up(size: int, side: float) -> Any:
    down = cv2.resize(
        np.eye(size, dtype=np.float32), (size, min(size, max(1, round(side)))), interpolation=cv2.INTER_AREA
    )
    return cv2.resize(down, (size, size), interpolation=cv2.INTER_LINEAR)
