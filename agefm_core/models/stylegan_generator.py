"""HFGI, or plain e4e, as a pack's generator."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from agefm_core.arrays import Pixels
from agefm_core.models.generator import Generator
from agefm_core.models.recogniser import to_tensor
from agefm_core.models.specs import GeneratorSpec
from agefm_core.models.weights import locate
from agefm_core.networks import hfgi


class StyleGanGenerator(Generator):
    """A code is 1 x 18 x 512: the methods take it for a grid. Float32, as the paper's steps are too fine for less."""

    def __init__(self, spec: GeneratorSpec, device: str) -> None:
        super().__init__(spec, device)
        memory = torch.cuda.get_device_properties(self.device).total_memory if self.device.type == "cuda" else 0
        self.faces_per_pass = max(1, memory // spec.working_bytes)
        self._consults = spec.name == "hfgi"
        self.network = hfgi.load(locate(spec.weights[0]), self._consults).to(device)

    def _encode(self, images: Tensor) -> Tensor:
        if images.shape[2:] != (hfgi.SIZE, hfgi.SIZE):
            raise ValueError(f"{self.spec.name} takes FFHQ crops of {hfgi.SIZE} px, not {tuple(images.shape[2:])}.")
        return self.network.encode(2 * images - 1)[:, None]

    @torch.no_grad()
    def residuals(self, crops: Sequence[Pixels], latents: Tensor) -> Tensor | None:
        if not self._consults:
            return None
        images = 2 * to_tensor(crops, self.device) - 1
        return torch.cat(list(map(self.network.residual, images.split(1), latents)))

    def decode(self, latents: Tensor, residuals: Tensor | None = None) -> Tensor:
        each = [None] * len(latents) if residuals is None else residuals.split(1)
        pictures = map(self.network, latents, each)
        small = torch.cat([functional.interpolate(picture, hfgi.SIZE, mode="bilinear") for picture in pictures])
        return ((small + 1) / 2).clamp(0, 1)
