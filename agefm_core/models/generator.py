"""A pack's generator: an autoencoder whose latent code can be edited."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from agefm_core.arrays import Pixels
from agefm_core.models.recogniser import faces_per_pass, to_tensor
from agefm_core.models.weights import WeightFile, locate
from agefm_core.networks import taef2
from agefm_core.networks.tuning import tuned


class Generator:
    def __init__(self, files: tuple[WeightFile, WeightFile], device: str) -> None:
        self.device = torch.device(device)
        self._encoder = tuned(taef2.load_encoder(locate(files[0])), device, prefers_bfloat16=True)
        self._decoder = tuned(taef2.load_decoder(locate(files[1])), device, prefers_bfloat16=True)

    @torch.no_grad()
    def encode(self, crops: Sequence[Pixels]) -> Tensor:
        step = faces_per_pass(self.device)
        images = (to_tensor(crops[at : at + step], self.device) for at in range(0, len(crops), step))
        return torch.cat([self._encoder(batch) for batch in images])

    def decode(self, latents: Tensor) -> Tensor:
        """Differentiable RGB from 0 to 1."""
        return self._decoder(latents).clamp(0, 1)


load_generator = cache(Generator)
