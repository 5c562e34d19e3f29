"""Puts a face's change back into its photo, at the photo's own resolution."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.geometry import CORNERS, Frame, relative_to, side_of, square_to_pixels, transform, window_of

_BLACK = np.float32(8)  # keeps the noise in deep shadow from being amplified
_STRIP_PIXELS = 1 << 21  # bounds the memory that a face filling a 200 MP photo takes


@dataclass(frozen=True)
class FaceEdit:
    """A change to a square crop. Both fields fade to nothing before its edge."""

    change: Floats  # side x side x 3, added to RGB from 0 to 255
    flow: Floats | None = None  # side x side x 2: each pixel reads from this far away, in the frame's units
    as_light: bool = False  # each pixel takes a share of the change in proportion to its brightness


def patches(photo: Pixels, frame: Frame, edit: FaceEdit) -> Iterator[tuple[int, int, Floats]]:
    """The top, left and values of what to add to the photo, in strips. The caller may add them as they come."""
    window = window_of(frame, *photo.shape[:2])
    original = photo[window].copy()  # the warp moves the photo's own pixels, so that no edge is doubled
    if not original.size:
        return
    to_window = relative_to(window) @ frame
    side = min(len(edit.change), max(1, round(side_of(frame))))
    change = cv2.resize(edit.change, (side, side), interpolation=cv2.INTER_AREA)
    height, width = original.shape[:2]
    rows = max(1, _STRIP_PIXELS // width)
    shrink = side_of(frame) / side
    ambient = _ambient(original, shrink) if edit.as_light and shrink > 1.5 else None
    whole_window = np.array([[width / 2, 0, (width - 1) / 2], [0, height / 2, (height - 1) / 2], [0, 0, 1]])
    flow = None
    if edit.flow is not None:  # in the photo's pixels
        flow = cv2.resize(edit.flow, (side, side), interpolation=cv2.INTER_AREA) @ frame[:2, :2].T.astype(np.float32)
    for top in range(0, height, rows):
        strip = original[top : top + rows]
        pixels: NDArray = strip
        to_strip = relative_to((slice(top, None), slice(0, None)))
        patch = _spread(change, to_strip @ to_window, strip, cv2.INTER_CUBIC).clip(change.min(), change.max())
        if flow is not None:
            shift = _spread(flow, to_strip @ to_window, strip, cv2.INTER_LINEAR)
            shift[..., 0] += np.arange(width, dtype=np.float32)
            shift[..., 1] += np.arange(top, top + len(strip), dtype=np.float32)[:, None]
            pixels = cv2.remap(original, shift, np.empty(0), cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        if ambient is not None:
            around = _spread(ambient, to_strip @ whole_window, strip, cv2.INTER_LINEAR)
            patch *= ((cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) + _BLACK) / (around + _BLACK)).clip(max=2)[..., None]
        yield window[0].start + top, window[1].start, patch + pixels - strip


def _ambient(window: Pixels, shrink: float) -> Floats:
    """The brightness at the change's own resolution. Dividing by it keeps lashes and brows dark instead of hazy."""
    side = max(1, round(max(window.shape[:2]) / shrink))
    grey = cv2.resize(cv2.cvtColor(window, cv2.COLOR_RGB2GRAY), (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1))


def _spread(field: NDArray, frame: Frame, onto: NDArray, interpolation: int) -> Floats:
    to_pixels = frame @ np.linalg.inv(square_to_pixels(len(field)))
    return np.asarray(cv2.warpAffine(field, to_pixels[:2], onto.shape[1::-1], flags=interpolation))


def footprint(frame: Frame, height: int, width: int) -> tuple[int, int, NDArray[np.bool_]]:
    """The top, left and mask of the pixels inside a frame."""
    rows, columns = window = window_of(frame, height, width)
    mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
    corners = transform(relative_to(window) @ frame, CORNERS)
    cv2.fillConvexPoly(mask, corners.round().astype(np.int32), 1)
    return rows.start, columns.start, mask.astype(bool)
