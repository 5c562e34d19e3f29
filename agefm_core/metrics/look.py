"""How far a protected crop looks from its original."""

import math

import numpy as np
from skimage.metrics import structural_similarity

from agefm_core.arrays import Pixels

MAX_PSNR = 100.0  # identical crops would score infinity, which no mean survives


def _check(a: Pixels, b: Pixels) -> None:
    if a.shape != b.shape or a.dtype != np.uint8 or b.dtype != np.uint8:
        raise ValueError(f"Expected two uint8 crops of one size, not {a.dtype} {a.shape} and {b.dtype} {b.shape}.")


def psnr(a: Pixels, b: Pixels) -> float:
    _check(a, b)
    error = np.mean((a.astype(np.float64) - b) ** 2)
    return min(10 * math.log10(255**2 / error), MAX_PSNR) if error else MAX_PSNR


def ssim(a: Pixels, b: Pixels) -> float:
    _check(a, b)
    return float(structural_similarity(a, b, channel_axis=-1))
