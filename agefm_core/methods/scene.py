"""A batch of faces as tensors, and the crops that recognisers would take from it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from agefm_core.faces.geometry import Alignment, frame_of, side_of
from agefm_core.methods.subject import Subject
from agefm_core.models.generator import Generator
from agefm_core.models.recogniser import Recogniser, to_tensor
from agefm_core.models.specs import Protocol


class Scene:
    def __init__(
        self,
        subjects: Sequence[Subject],
        device: torch.device,
        protocol: Protocol,
        generator: Generator | None,
        attribute: Tensor | None,
    ) -> None:
        self.subjects, self.device, self.protocol = subjects, device, protocol
        self.generator, self.attribute = generator, attribute
        self.image = to_tensor([subject.canvas for subject in subjects], device).contiguous()
        self.size = self.image.shape[-1]
        self.region = self._gather(lambda subject: subject.region)[:, None]
        self._frames: dict[Alignment, Tensor] = {}

    def _gather(self, array_of: Callable[[Subject], Any]) -> Tensor:
        return torch.from_numpy(np.stack([array_of(subject) for subject in self.subjects])).float().to(self.device)

    @cached_property
    def mask(self) -> Tensor:
        return self._gather(lambda subject: subject.mask).permute(0, 3, 1, 2)

    @cached_property
    def latent(self) -> Tensor:
        return torch.stack([subject.latent for subject in self.subjects if subject.latent is not None])

    @cached_property
    def reconstruction(self) -> Tensor:
        assert self.generator
        return self.generator.decode(self.latent)

    @cached_property
    def colourful(self) -> Tensor:
        """0 for a grey or toned photo, whose colours lie in one plane with black, up to 1 for a colour photo."""
        colours = self.image.flatten(2) * self.region.flatten(2)
        off_plane = torch.linalg.eigvalsh(colours @ colours.mT / self.size**2)[:, 0].clamp_min(0).sqrt()
        return ((off_plane * 255 - 0.4) / 0.4).clamp(0, 1).view(-1, 1, 1, 1)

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
        return difference if self._resampling is None else self._resampling @ difference @ self._resampling.mT

    @cached_property
    def _resampling(self) -> Tensor | None:
        def down_and_up(subject: Subject) -> Any:
            side = min(self.size, max(1, round(side_of(subject.frame))))
            down = cv2.resize(np.eye(self.size, dtype=np.float32), (self.size, side), interpolation=cv2.INTER_AREA)
            return cv2.resize(down, (self.size, self.size), interpolation=cv2.INTER_LINEAR)

        if all(side_of(subject.frame) >= self.size for subject in self.subjects):
            return None
        return self._gather(down_and_up)[:, None]

    def crop_for(self, recogniser: Recogniser, image: Tensor, view: Tensor | None = None) -> Tensor:
        """The recogniser's crop of `image`, differentiable. `view` is a 3x3 distortion of the crop."""
        alignment = recogniser.alignment(self.protocol)
        if alignment not in self._frames:
            self._frames[alignment] = self._gather(lambda s: np.linalg.inv(s.frame) @ frame_of(s.detection, alignment))
        frames = self._frames[alignment] if view is None else self._frames[alignment] @ view
        size = recogniser.spec.size
        axis = (torch.arange(size, device=self.device) * 2 + 1) / size - 1
        x, y = torch.meshgrid(axis, axis, indexing="xy")
        points = frames @ torch.stack([x, y, torch.ones_like(x)]).flatten(1)
        grid = (points[:, :2] / points[:, 2:]).mT.reshape(-1, size, size, 2)
        return functional.grid_sample(image, grid, align_corners=False)

    def originals(self, recogniser: Recogniser) -> Tensor:
        return torch.stack([subject.original[recogniser.name] for subject in self.subjects])

    def targets(self, recogniser: Recogniser) -> Tensor | None:
        targets = [subject.target.embeddings[recogniser.name] for subject in self.subjects if subject.target]
        return torch.stack(targets) if targets else None
