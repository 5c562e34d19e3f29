"""Turned and scaled views of a photo. Points are complex numbers, x + iy, so a turn with a zoom is one product."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import ceil, log2

import cv2
import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels

Points = NDArray[np.complex128]

TILE = 1024
GRAIN = 32  # YuNet takes only sides that are a multiple of this
OUTSIDE = (0, 0, 0)


def to_points(xy: NDArray) -> Points:
    return (xy[..., 0] + 1j * xy[..., 1]).astype(np.complex128)


def to_xy(points: Points) -> Floats:
    return np.stack([points.real, points.imag], axis=-1).astype(np.float32)


@dataclass(frozen=True)
class View:
    """Pixel p of the view shows the point `origin + step * p` of the photo."""

    origin: complex
    step: complex
    width: int
    height: int

    @classmethod
    def around(cls, centre: complex, step: complex, side: int) -> "View":
        return cls(centre - step * (side - 1) * (0.5 + 0.5j), step, side, side)


class Pyramid:
    """A photo and its halvings, each made when first needed, so that no view is aliased."""

    def __init__(self, rgb: Pixels) -> None:
        self.height, self.width = rgb.shape[:2]
        self._levels: list[NDArray] = [np.ascontiguousarray(rgb)]

    def render(self, view: View) -> Pixels:
        level = int(np.clip(log2(abs(view.step)) + 0.25, 0, log2(min(self.height, self.width))))
        while len(self._levels) <= level:
            last = self._levels[-1]
            even = last[: last.shape[0] // 2 * 2, : last.shape[1] // 2 * 2]
            self._levels.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        origin, step = (view.origin + 0.5 + 0.5j) / 2**level - (0.5 + 0.5j), view.step / 2**level
        matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = (view.width, view.height)
        return np.asarray(cv2.warpAffine(self._levels[level], matrix, size, flags=flags, borderValue=OUTSIDE))

    def tiles(self, step: complex, overlap: int) -> Iterator[View]:
        """Views that cover the photo. Anything up to `overlap` view pixels wide lies whole in one of them."""
        corners = np.array([0, self.width, 1j * self.height, self.width + 1j * self.height]) - (0.5 + 0.5j)
        seen = corners / step
        columns, rows = _spans(seen.real, overlap), _spans(seen.imag, overlap)
        for (top, height), (left, width) in product(rows, columns):
            yield View(complex(left + 0.5, top + 0.5) * step, step, width, height)


def _spans(ends: NDArray, overlap: int) -> list[tuple[float, int]]:
    """The start and length of the fewest equal, overlapping spans that cover `ends`."""
    length = round(float(np.ptp(ends)))
    count = max(1, ceil((length - overlap) / (TILE - overlap)))
    side = max(1, ceil((length + (count - 1) * overlap) / count / GRAIN)) * GRAIN
    first = ends.min() - (count * side - (count - 1) * overlap - length) // 2
    return [(first + index * (side - overlap), side) for index in range(count)]
