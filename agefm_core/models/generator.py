"""A pack's generator: it turns a crop into a latent code that can be edited, and the code into a picture."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from agefm_core.arrays import Pixels
from agefm_core.models.recogniser import to_tensor
from agefm_core.models.specs import GeneratorSpec
from agefm_core.models.weights import locate
from agefm_core.networks.generators import hfgi, taef2
from agefm_core.networks.tuning import tuned


class Generator:
    """To edit crops: `codes = encode(crops)`, then `decode(codes + offset, residuals(crops, codes))`.

    Where `spec.ffhq_size` is set, the crops must be FFHQ crops of that side.
    """

    def __init__(self, spec: GeneratorSpec, device: str) -> None:
        self.spec, self.device = spec, torch.device(device)
        self.faces_per_pass = 8 if self.device.type == "cpu" else 128  # its features are large

    @torch.no_grad()
    def encode(self, crops: Sequence[Pixels]) -> Tensor:
        step = self.faces_per_pass
        images = (to_tensor(crops[at : at + step], self.device) for at in range(0, len(crops), step))
        return torch.cat([self._encode(batch) for batch in images])

    def _encode(self, images: Tensor) -> Tensor:
        raise NotImplementedError

    def residuals(self, crops: Sequence[Pixels], latents: Tensor) -> Tensor | None:
        """What each crop's code fails to hold, for a generator that can put it back."""
        return None

    def decode(self, latents: Tensor, residuals: Tensor | None = None) -> Tensor:
        """Differentiable RGB from 0 to 1, of the crops' size."""
        raise NotImplementedError


class Autoencoder(Generator):
    def __init__(self, spec: GeneratorSpec, device: str) -> None:
        super().__init__(spec, device)
        self._encoder = tuned(taef2.load_encoder(locate(spec.weights[0])), device, prefers_bfloat16=True)
        self._decoder = tuned(taef2.load_decoder(locate(spec.weights[1])), device, prefers_bfloat16=True)

    def _encode(self, images: Tensor) -> Tensor:
        return self._encoder(images)

    def decode(self, latents: Tensor, residuals: Tensor | None = None) -> Tensor:
        return self._decoder(latents).clamp(0, 1)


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


@cache
def load_generator(spec: GeneratorSpec, device: str) -> Generator:
    """Takes `pack_for(options).generator`."""
    return (StyleGanGenerator if spec.ffhq_size else Autoencoder)(spec, device)
