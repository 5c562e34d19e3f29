"""Raises the contrast of haze and shadow, as a tracker would. What has enough already stays as it is."""

import cv2
import numpy as np

from agefm_core.arrays import Pixels

_MID_GREY, _MOST_GAIN = 120, 10
_LOCAL_SPREAD, _LOCAL_SIGMA = 22, 2.5  # grey levels; cells of 4 px
_FACE_SPREAD, _CAST_GAIN = 25, 2


def locally_raised(rgb: Pixels) -> Pixels:
    """For a sweep, in which a faint face may lie beside strong edges. The sides must be multiples of 4."""
    grey = small = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    for _ in range(2):  # OpenCV halves far faster than it quarters
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    cells = small.astype(np.float32)
    mean = cv2.GaussianBlur(cells, (0, 0), _LOCAL_SIGMA)
    spread = np.sqrt(cv2.GaussianBlur(np.square(cells - mean), (0, 0), _LOCAL_SIGMA))
    gain, offset = _levels(mean, spread, _LOCAL_SPREAD)
    light = grey * cv2.resize(gain - 1, rgb.shape[1::-1]) + cv2.resize(offset, rgb.shape[1::-1])
    return np.asarray(cv2.merge([cv2.add(plane, light, dtype=cv2.CV_8U) for plane in cv2.split(rgb)]))


def raised(rgb: Pixels, side: float) -> Pixels:
    """For a view of one face, which fills a square of `side` pixels in the middle."""
    inner = slice(round((len(rgb) - side) / 2), round((len(rgb) + side) / 2))
    grey, spread = cv2.meanStdDev(cv2.cvtColor(rgb[inner, inner], cv2.COLOR_RGB2GRAY))
    gain, offset = (value.item() for value in _levels(grey, spread, _FACE_SPREAD))
    if gain == 1:
        return rgb
    cast = rgb[inner, inner].mean((0, 1)) - grey.item()  # the colour of a haze, which the full gain would make garish
    return np.asarray(cv2.transform(rgb, np.c_[gain * np.eye(3), offset - max(0, gain - _CAST_GAIN) * cast]))


def _levels(mean: np.ndarray, spread: np.ndarray, wanted: float) -> tuple[np.ndarray, np.ndarray]:
    """The gain and offset. The more gain, the nearer the mean moves to mid grey."""
    gain = (wanted / (spread + 0.5)).clip(1, _MOST_GAIN)
    return gain, _MID_GREY + (mean - _MID_GREY) / gain - mean * gain
