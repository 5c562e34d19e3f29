"""Differentiable image statistics. Filters are matrix products: at this size they beat convolutions."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

SSIM_WINDOW = 7
SSIM_CONTRAST_FLOOR = 0.03**2
_SSIM_BRIGHTNESS_FLOOR = 0.01**2
_ADDED_CONTRAST_WEIGHT = 1.6


def rms(batch: Tensor) -> Tensor:
    """Each sample's root mean square, never zero, shaped to divide the batch."""
    return batch.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-20


def brightness(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def gaussians(size: int, sigmas: Tensor) -> Tensor:
    """A matrix for each sigma, which blurs an image's columns."""
    axis, sigmas = torch.arange(size, device=sigmas.device), sigmas[..., None, None]
    distance = (axis[:, None] - axis).abs()
    weights = torch.exp(-0.5 * (distance / sigmas).clamp(max=5).square()) * (distance <= 4 * sigmas)
    return weights / weights.sum(-1, keepdim=True)


@cache
def _window(size: int, device: torch.device, sigma: float | None) -> Tensor:
    if sigma is not None:
        return gaussians(size, torch.tensor(sigma)).to(device)
    weights = ((torch.arange(size)[:, None] - torch.arange(size)).abs() <= SSIM_WINDOW // 2).float()
    return (weights / weights.sum(1, keepdim=True)).to(device)


def blur(images: Tensor, sigma: float | None = None) -> Tensor:
    """A Gaussian blur or, without `sigma`, the mean over SSIM's window."""
    weights = _window(images.shape[-1], images.device, sigma)
    return weights @ images @ weights.T


@cache
def _bicubic(side: int, size: int, device: torch.device) -> Tensor:
    return functional.interpolate(torch.eye(side)[None, None], (size, side), mode="bicubic")[0, 0].to(device)


def enlarged(images: Tensor, size: int) -> Tensor:
    if images.shape[-1] == size:
        return images
    weights = _bicubic(images.shape[-1], size, images.device)
    return weights @ images @ weights.T


def spent_on(before: Tensor, after: Tensor) -> Tensor:
    """1 - SSIM of two batches of grey images."""
    return _compared(before, after)[0]


def look_of(before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
    """1 - SSIM of the grey images, and a measure of the marks that SSIM's mean overlooks.

    A mark is change gathered in one place, or contrast where there was none: a dimple, a line, a smudge.
    """
    spent, structure, added = _compared(before.mean(1, keepdim=True), after.mean(1, keepdim=True))
    marks = structure * (structure + 1e-6).sqrt() + _ADDED_CONTRAST_WEIGHT * added.relu().square()
    return spent, marks.mean((1, 2, 3))


def _compared(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """1 - SSIM, and for each pixel the structure that is lost and the contrast that is added."""
    first_mean, second_mean = blur(first), blur(second)
    shift = second_mean - first_mean
    first_variance, second_variance = _variance(first, first_mean), _variance(second, second_mean)
    contrast = first_variance + second_variance + SSIM_CONTRAST_FLOOR
    structure = _variance(second - first, shift) / contrast
    light = 1 - shift.square() / (first_mean.square() + second_mean.square() + _SSIM_BRIGHTNESS_FLOOR)
    edge = first.shape[-1] // 16  # the middle seven eighths are the ArcFace crop of a face canvas
    spent = (1 - light * (1 - structure))[..., edge:-edge, edge:-edge]
    return spent.mean((1, 2, 3), keepdim=True), structure, (second_variance - first_variance) / contrast


def _variance(images: Tensor, mean: Tensor) -> Tensor:
    return (blur(images * images) - mean.square()).clamp_min(0)
