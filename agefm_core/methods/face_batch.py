"""A batch of faces as tensors, and the crops that recognisers would take from it."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agefm_core.faces.geometry import Alignment, frame_of, side_of, transform
from agefm_core.methods.face_state import Embeddings, FaceState
from agefm_core.methods.filters import blur, brightness
from agefm_core.models.generator import Generator
from agefm_core.models.recogniser import Recogniser, to_tensor
from agefm_core.models.specs import Protocol
from agefm_core.networks.tuning import has_bfloat16

_TINT_SIGMA, _TONE_SIGMA, _DEFOCUS_SIGMA = 4, 14, 2  # canvas pixels
_IRIS = 0.1  # its radius, over the distance between the eyes
_HEADROOM = 0.3  # the largest change, over the local brightness
_SMALL_FACE = 32  # pixels
_USUAL_REACH = 0.6  # the share of its canvas that a lone face may change


@cache
def _square(size: int, device: torch.device) -> tuple[Tensor, ...]:
    """x and y of each pixel's centre, in a frame's units."""
    axis = (torch.arange(size, device=device) * 2 + 1) / size - 1
    return torch.meshgrid(axis, axis, indexing="xy")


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
        return torch.stack([face.latent for face in self.faces if face.latent is not None])

    @cached_property
    def reconstruction(self) -> Tensor:
        return self.decoded(self.latent)

    def decoded(self, latents: Tensor) -> Tensor:
        assert self.generator
        residuals = [face.residual for face in self.faces if face.residual is not None]
        return self.generator.decode(latents, torch.stack(residuals) if residuals else None)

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
        if any(face.is_blurred for face in self.faces):  # sharp lines would stand out on it
            blurred = self._gather(lambda face: face.is_blurred).view(-1, 1, 1, 1)
            change = torch.lerp(change, blur(change, _DEFOCUS_SIGMA), blurred)
        change = (change - blur(change, _TONE_SIGMA)) * self._beside_pupils
        return change * torch.rsqrt(1 + (brightness(change) / self._headroom).square())

    @cached_property
    def _headroom(self) -> Tensor:
        """SSIM's floors are absolute, so it alone would let dark skin be blackened or spotted."""
        return _HEADROOM * (blur(brightness(self.image), 2) + 0.02)

    @cached_property
    def _beside_pupils(self) -> Tensor:
        """Weights that dip to 0 at each pupil. A lightened pupil looks blind, and two can differ."""

        def eyes(face: FaceState) -> Any:
            return transform(np.linalg.inv(face.frame), face.detection.landmarks[:2])

        centres = self._gather(eyes)[..., None, None]  # face, eye, axis
        x, y = _square(self.size, self.device)
        spacing = torch.linalg.vector_norm(centres[:, :1] - centres[:, 1:], dim=2).clamp_min(0.1)
        distance = torch.hypot(x - centres[:, :, 0], y - centres[:, :, 1]) / spacing
        return (1 - torch.exp(-((distance / _IRIS) ** 4))).prod(1, keepdim=True)

    @cached_property
    def tolerance(self) -> Tensor:
        """Scales the allowance: up for a face so small that a change hardly shows, down for one partly out of reach."""
        smallness = self._gather(lambda face: np.clip(_SMALL_FACE / face.detection.size, 1, 4))
        reach = (self.region.mean((1, 2, 3)) / _USUAL_REACH).clamp(0.3, 1)
        return (smallness * reach).view(-1, 1, 1, 1)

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
        def down_and_up(face: FaceState) -> Any:
            side = min(self.size, max(1, round(side_of(face.frame))))
            down = cv2.resize(np.eye(self.size, dtype=np.float32), (self.size, side), interpolation=cv2.INTER_AREA)
            return cv2.resize(down, (self.size, self.size), interpolation=cv2.INTER_LINEAR)

        if all(side_of(face.frame) >= self.size for face in self.faces):
            return None
        return self._gather(down_and_up)[:, None].to(torch.bfloat16 if has_bfloat16(self.device) else torch.float32)

    def crop_for(self, recogniser: Recogniser, image: Tensor, view: Tensor | None = None) -> Tensor:
        """The recogniser's crop of `image`, differentiable. `view` is a 3x3 distortion of the crop."""
        alignment = recogniser.alignment(self.protocol)
        if alignment not in self._frames:
            self._frames[alignment] = self._gather(lambda s: np.linalg.inv(s.frame) @ frame_of(s.detection, alignment))
        frames = self._frames[alignment] if view is None else self._frames[alignment] @ view
        size = recogniser.spec.size
        x, y = _square(size, self.device)
        points = frames @ torch.stack([x, y, torch.ones_like(x)]).flatten(1)
        grid = (points[:, :2] / points[:, 2:]).mT.reshape(-1, size, size, 2)
        return functional.grid_sample(image, grid, align_corners=False)

    @cached_property
    def originals(self) -> dict[str, Tensor]:
        return _stacked([face.original for face in self.faces])

    @cached_property
    def targets(self) -> dict[str, Tensor]:
        return _stacked([face.target.embeddings for face in self.faces if face.target])

    @cached_property
    def limits(self) -> dict[str, Tensor]:
        gating = self.faces[0].limits
        return {name: self.image.new_tensor([face.limits[name] for face in self.faces]) for name in gating}


def _stacked(faces: Sequence[Embeddings]) -> dict[str, Tensor]:
    return {name: torch.stack([face[name] for face in faces]) for name in (faces[0] if faces else ())}
