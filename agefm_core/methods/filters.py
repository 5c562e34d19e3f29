"""Differentiable image statistics. Filters are matrix products: at this size they beat convolutions."""

from functools import cache

import torch
from torch import Tensor

SSIM_WINDOW = 7
SSIM_CONTRAST_FLOOR = 0.03**2
_SSIM_BRIGHTNESS_FLOOR = 0.01**2


def rms(batch: Tensor) -> Tensor:
    """Each sample's root mean square, never zero, shaped to divide the batch."""
    return batch.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-20


def brightness(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


@cache
def _filter(size: int, device: torch.device, sigma: float | None) -> Tensor:
    distance = (torch.arange(size)[:, None] - torch.arange(size)).abs()
    if sigma is None:
        weights = (distance <= SSIM_WINDOW // 2).float()
    else:
        weights = torch.exp(-0.5 * (distance / sigma) ** 2) * (distance <= 4 * sigma)
    return (weights / weights.sum(1, keepdim=True)).to(device)


def blur(images: Tensor, sigma: float | None = None) -> Tensor:
    """A Gaussian blur or, without `sigma`, the mean over SSIM's window."""
    weights = _filter(images.shape[-1], images.device, sigma)
    return weights @ images @ weights.T


def local_variance(images: Tensor) -> Tensor:
    return (blur(images * images) - blur(images).square()).clamp_min(0)


def structural_change(first: Tensor, second: Tensor) -> Tensor:
    """1 - SSIM of the grey images, over the middle seven eighths: the ArcFace crop of a face canvas."""
    first, second = first.mean(1, keepdim=True), second.mean(1, keepdim=True)
    first_mean, difference = blur(first), second - first
    shift = blur(difference)
    brightness = 1 - shift.square() / (first_mean.square() + (first_mean + shift).square() + _SSIM_BRIGHTNESS_FLOOR)
    contrast = local_variance(first) + local_variance(second) + SSIM_CONTRAST_FLOOR
    change = 1 - brightness * (1 - local_variance(difference) / contrast)
    edge = first.shape[-1] // 16
    return change[..., edge:-edge, edge:-edge].mean((1, 2, 3), keepdim=True)
