"""Which pixels of a crop a method may change."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats
from agefm_core.faces.geometry import Frame, side_of, square_to_pixels, transform


def smoothstep(ramp: NDArray) -> NDArray:
    ramp = ramp.clip(0, 1)
    return ramp * ramp * (3 - 2 * ramp)


def changeable_region(
    frame: Frame, neighbours: Sequence[Frame], photo_size: tuple[int, int], size: int, roundness: float, feather: float
) -> Floats:
    """Weights from 0 to 1 that fade out at the crop's edge, at the photo's edge and halfway to each neighbour.

    The outline is the unit circle of the `roundness`-norm; `feather` is the fade's width as a share of the radius.
    """
    pixels = np.stack(np.meshgrid(np.arange(size), np.arange(size)), axis=-1).astype(float)
    square = transform(np.linalg.inv(square_to_pixels(size)), pixels)
    outer = 1 - 4 / size  # room for the interpolation's reach
    region = smoothstep((outer - np.linalg.norm(square, ord=roundness, axis=-1)) / feather)

    in_photo = transform(frame, square)
    to_edge = np.minimum(in_photo + 0.5, np.array(photo_size[::-1]) - 0.5 - in_photo).min(-1)
    region *= smoothstep(to_edge * size / side_of(frame) / 2)

    own_distance = np.linalg.norm(square, axis=-1)
    for other in neighbours:
        if np.hypot(*(other - frame)[:2, 2]) < (side_of(frame) + side_of(other)) * 0.75:
            distance = np.linalg.norm(transform(np.linalg.inv(other), in_photo), axis=-1)
            region *= smoothstep(0.5 + (distance - own_distance) / 0.5)
    return region.astype(np.float32)
