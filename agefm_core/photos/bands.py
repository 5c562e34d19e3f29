"""Work on a large picture a band of rows at a time, so that temporary arrays stay small."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

Samples = NDArray  # height x width x channels, uint8 or uint16

_BAND_PIXELS = 2**18


def bands(height: int, width: int) -> Iterator[slice]:
    step = max(1, _BAND_PIXELS // width)
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


def by_bands(height: int, width: int, make: Callable[[slice], NDArray]) -> NDArray:
    """Stack what `make` returns for each band of rows."""
    first = make(slice(0, 1))
    whole = np.empty((height, *first.shape[1:]), first.dtype)
    for rows in bands(height, width):
        whole[rows] = make(rows)
    return whole


def full_scale(samples: Samples) -> int:
    return int(np.iinfo(samples.dtype).max)


def to_8_bits(samples: Samples, white: int = 65535) -> NDArray[np.uint8]:
    if samples.dtype == np.uint8:
        return samples
    table = np.rint(np.arange(65536) * (255 / white)).clip(0, 255).astype(np.uint8)
    return by_bands(len(samples), samples.shape[1], lambda rows: table[samples[rows]])
