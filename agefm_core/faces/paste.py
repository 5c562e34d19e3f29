"""Puts a face's change back into its photo, at the photo's own resolution."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.geometry import Frame, relative_to, side_of, square_to_pixels, transform, window_of

_STRIP_PIXELS = 1 << 21  # bounds the memory that a face filling a 200 MP photo takes


@dataclass(frozen=True)
class Edit:
    """A change to a square crop. Both fields fade to nothing before its edge."""

    change: Floats  # side x side x 3, added to RGB from 0 to 255
    flow: Floats | None = None  # side x side x 2: each pixel reads from this far away, in the frame's units


def patches(photo: Pixels, frame: Frame, edit: Edit) -> Iterator[tuple[int, int, Floats]]:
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
    for top in range(0, height, rows):
        strip = original[top : top + rows]
        to_strip = relative_to((slice(top, None), slice(0, None))) @ to_window
        patch = _spread(change, to_strip, strip, cv2.INTER_CUBIC).clip(change.min(), change.max())
        if edit.flow is not None:
            shift = _spread((edit.flow @ frame[:2, :2].T).astype(np.float32), to_strip, strip, cv2.INTER_LINEAR)
            moved = shift.any(axis=2, keepdims=True)
            shift[..., 0] += np.arange(width, dtype=np.float32)
            shift[..., 1] += np.arange(top, top + len(strip), dtype=np.float32)[:, None]
            warped = cv2.remap(original, shift, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
            patch += moved * (warped.astype(np.float32) - strip)
        yield window[0].start + top, window[1].start, patch


def _spread(field: NDArray, frame: Frame, onto: NDArray, interpolation: int) -> Floats:
    to_pixels = frame @ np.linalg.inv(square_to_pixels(len(field)))
    return np.asarray(cv2.warpAffine(field, to_pixels[:2], onto.shape[1::-1], flags=interpolation))


def footprint(frame: Frame, height: int, width: int) -> tuple[int, int, NDArray[np.bool_]]:
    """The top, left and mask of the pixels inside a frame."""
    rows, columns = window = window_of(frame, height, width)
    mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
    corners = transform(relative_to(window) @ frame, np.array([[-1.0, -1], [1, -1], [1, 1], [-1, 1]]))
    cv2.fillConvexPoly(mask, corners.round().astype(np.int32), 1)
    return rows.start, columns.start, mask.astype(bool)
