"""Crops for a service outside: one face each, in a new file that holds nothing but pixels."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Box
from agefm_core.faces.geometry import crop, square_to_pixels, transform
from agefm_core.photos.photo import COVER_GREY

_AROUND = 1.7  # the crop's side, in the face's longer sides
_SIDES = (400, 560)  # pixels: the face gets the 150 that Face++ asks for, and two crops stay far below its 2 MB
_COVER_MARGIN = 0.15  # a detector's box cuts off ears, forehead and chin
_MOST_HIDDEN = 0.25


def upload_crop(rgb: Pixels, box: Box, others: Sequence[Box]) -> bytes | None:
    """A JPEG file with the `others` painted over. None if that hides enough of the face to flatter it."""
    corners = np.reshape(box, (2, 2))
    (x, y), reach = corners.mean(0), _AROUND * np.ptp(corners, axis=0).max() / 2
    frame, side = np.array([[reach, 0, x], [0, reach, y], [0, 0, 1]]), int(np.clip(2 * reach, *_SIDES))
    to_crop = square_to_pixels(side) @ np.linalg.inv(frame)

    def window(box: Box, margin: float) -> tuple[slice, slice]:
        corners = np.reshape(box, (2, 2))
        grown = corners + np.array([[-1], [1]]) * (margin * np.ptp(corners, axis=0) + 1)
        (left, top), (right, bottom) = transform(to_crop, grown).round().clip(0, side).astype(int)
        return slice(top, bottom), slice(left, right)

    hidden = np.zeros((side, side), bool)
    for other in others:
        hidden[window(other, _COVER_MARGIN)] = True
    if hidden[window(box, 0)].mean() > _MOST_HIDDEN:
        return None
    pixels = crop(rgb, frame, side)
    pixels[hidden] = COVER_GREY
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=95, subsampling="4:4:4")
    return file.getvalue()
