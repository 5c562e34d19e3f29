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

HALF = 0.5 + 0.5j  # from a pixel's corner to its centre
TURNS = [1j ** (eighths / 2) for eighths in range(8)]  # every detector bears the tilt of 23 degrees that this leaves
TILE = 768
GRAIN = 32  # YuNet takes only sides that are a multiple of this
_TONED = 4  # grey levels of spread, off that line
DARK = 160  # a view with nothing brighter than this is brightened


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
        return cls(centre - step * (side - 1) * HALF, step, side, side)

    @property
    def corners(self) -> Points:
        return self.origin + self.step * _corners(self.width, self.height)


class Pyramid:
    """A photo and its halvings, each made when first needed, so that no view is aliased."""

    def __init__(self, rgb: Pixels) -> None:
        self.height, self.width = rgb.shape[:2]
        self._levels: list[NDArray] = [rgb]

    @property
    def is_monochrome(self) -> bool:
        """Grey or toned: its colours lie along one line."""
        stride = 1 + max(self.height, self.width) // 256
        colours = self._levels[0][::stride, ::stride].reshape(-1, 3)
        return bool(np.linalg.eigvalsh(np.cov(colours.T, bias=True))[1] < _TONED**2)

    def render(self, view: View) -> Pixels:
        """Black outside the photo, and brightened when dark."""
        level = int(max(0, min(log2(abs(view.step)) + 0.25, log2(min(self.height, self.width)))))
        origin, step = (view.origin + HALF) / 2**level - HALF, view.step / 2**level
        # Only the part in sight is handed over: OpenCV limits the sides of what it warps.
        reach = to_xy(origin + step * _corners(view.width, view.height))
        (left, top), (right, bottom) = np.maximum([reach.min(0) - 1, reach.max(0) + 2], 0).astype(int)
        part = self._level(level)[top:bottom, left:right]
        if not part.size:
            return np.zeros((view.height, view.width, 3), np.uint8)
        matrix = np.array([[step.real, -step.imag, origin.real - left], [step.imag, step.real, origin.imag - top]])
        pixels = cv2.warpAffine(part, matrix, (view.width, view.height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        brightest = int(pixels[::4, ::4].max())
        return np.asarray(cv2.convertScaleAbs(pixels, alpha=DARK / brightest) if 0 < brightest < DARK else pixels)

    def tiles(self, step: complex, overlap: int) -> Iterator[View]:
        """Views that cover the photo. Anything up to `overlap` view pixels wide lies whole in one of them."""
        outline = _corners(self.width, self.height) / step
        for (top, height), (left, width) in product(_spans(outline.imag, overlap), _spans(outline.real, overlap)):
            view = View((complex(left, top) + HALF) * step, step, width, height)
            reach = to_xy(view.corners)
            if (reach.max(0) > 0).all() and (reach.min(0) < (self.width, self.height)).all():
                yield view

    def _level(self, level: int) -> NDArray:
        while len(self._levels) <= level:
            last = self._levels[-1]
            even = last[: last.shape[0] // 2 * 2, : last.shape[1] // 2 * 2]
            self._levels.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return self._levels[level]


def _corners(width: int, height: int) -> Points:
    return np.array([0, width, height * 1j, width + height * 1j]) - HALF


def _spans(ends: NDArray, overlap: int) -> list[tuple[float, int]]:
    """The start and length of the fewest equal, overlapping spans that cover `ends`."""
    length = round(float(np.ptp(ends)))
    count = max(1, ceil((length - overlap) / (TILE - overlap)))
    side = max(1, ceil((length + (count - 1) * overlap) / count / GRAIN)) * GRAIN
    first = ends.min() - (count * side - (count - 1) * overlap - length) // 2
    return [(first + index * (side - overlap), side) for index in range(count)]
