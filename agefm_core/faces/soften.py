"""Softening: a face is averaged down to a few cells and spread out again. Unlike a blur, that cannot be inverted."""

import cv2
import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import crop
from agefm_core.faces.region import smoothstep

CELLS = (3, 2, 1)  # across the face, at each try
_GONE = 1.4  # it is full within the ellipse of the box, and fades out by this multiple of its radii
_SAMPLES = 32  # across the face, at most, in measuring its detail
_SHADING_DEGREE = 4  # a polynomial of this degree holds what the cells keep
_NOISE = 0.3  # grey levels: rounding, which is no detail
_SHARP_SHARE = 0.22  # sharp faces have more of their detail beyond 16 px across


def softening(photo: Pixels, face: Detection, cells: int) -> tuple[int, int, Floats]:
    """The top, left and values of what to add to the photo."""
    centre, radii = ellipse_of(face)
    left, top = np.clip(np.floor(centre - _GONE * radii), 0, np.array(photo.shape[1::-1]) - 1).astype(int)
    right, bottom = np.maximum(np.ceil(centre + _GONE * radii).astype(int), (left, top)) + 1
    window = photo[top:bottom, left:right].astype(np.float32)
    height, width = window.shape[:2]
    smooth = _through(window, *(max(1, round(side * cells / face.size)) for side in (width, height)))
    x, y = np.arange(left, left + width) - centre[0], np.arange(top, top + height)[:, None] - centre[1]
    weight = smoothstep((_GONE - np.hypot(x / radii[0], y / radii[1])) / (_GONE - 1))
    return int(top), int(left), weight[..., None].astype(np.float32) * (smooth - window)


def detail(photo: Pixels, face: Detection) -> NDArray[np.float64]:
    """The brightness of the pixels within the face's ellipse, less its broad shading."""
    centre, radii = ellipse_of(face)
    start = np.maximum(np.floor(centre - radii), 0).astype(int)
    end = np.maximum(np.ceil(centre + radii).astype(int) + 1, 0)
    window = photo[start[1] : end[1], start[0] : end[0]]
    if not window.size:
        return np.zeros(0)
    sides = np.array(window.shape[1::-1])
    grid = np.maximum(1, sides * min(1, _SAMPLES / face.size)).astype(int)
    grey = cv2.resize(window.mean(2, dtype=np.float32), grid.tolist(), interpolation=cv2.INTER_AREA)
    places = (np.stack(np.meshgrid(*map(np.arange, grid)), -1) + 0.5) * sides / grid - 0.5 + start
    x, y = np.moveaxis((places - centre) / radii, -1, 0)
    inside, degrees = np.hypot(x, y) <= 1, np.arange(_SHADING_DEGREE + 1)
    if not inside.any():
        return np.zeros(0)
    terms = polyvander2d(x[inside], y[inside], [_SHADING_DEGREE] * 2)
    terms = terms[:, np.add.outer(degrees, degrees).ravel() <= _SHADING_DEGREE]
    return grey[inside] - terms @ np.linalg.lstsq(terms, grey[inside])[0]


def detail_left(before: NDArray[np.float64], after: NDArray[np.float64]) -> float:
    """The share of the original's `detail` that a copy still has: 1 if all, 0 if none. A negative shows it too."""
    return min(1.0, abs(float(before @ after / (before @ before + _NOISE**2 * max(1, len(before))))))


def is_blurred(photo: Pixels, face: Detection) -> bool:
    """Whether little of its detail is finer than a face of 16 px shows, whatever its contrast."""
    (x, y), half = ellipse_of(face)[0], 0.35 * face.size  # the inner face, without the outline's edges
    grey = crop(photo, np.array([[half, 0, x], [0, half, y], [0, 0, 1]]), _SAMPLES).mean(2, dtype=np.float32)
    fine, whole = (float((grey - _through(grey, cells, cells)).std()) for cells in (11, 3))
    return fine < _SHARP_SHARE * whole


def ellipse_of(face: Detection) -> tuple[Floats, Floats]:
    return face.box.reshape(2, 2).mean(0), (face.box[2:] - face.box[:2]) / 2


def _through(image: Floats, columns: int, rows: int) -> Floats:
    coarse = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(coarse, image.shape[1::-1], interpolation=cv2.INTER_CUBIC))
