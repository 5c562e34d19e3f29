"""Tells a face from what lies around it in its canvas, by its landmarks and by colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import Frame, square_to_pixels, transform

_SIZE = 64  # all lengths below are in pixels of a canvas of this side
_COLOUR_SPREAD = (0.05, 0.05, 0.3)  # of two hues and the brightness, all as logarithms
_COMMON = 0.1
_FACE_ODDS = 4  # a colour that is as common around the face as on it, such as the neck's, counts as face


def skin_weights(canvas: Pixels, frame: Frame, face: Detection) -> Floats:
    """1 on the face, fading to 0 on a wall, hair or clothes of another colour. A hand counts as face."""
    to_canvas = square_to_pixels(_SIZE) @ np.linalg.inv(frame)
    points = transform(to_canvas, face.landmarks)
    from_features = _distance_from(points)
    from_box = _distance_from(transform(to_canvas, face.box[[[0, 1], [2, 1], [2, 3], [0, 3]],]))
    small = cv2.resize(canvas, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA)
    red, green, blue = np.log(small + 12.0).transpose(2, 0, 1)
    colours = np.stack([red - green, green - blue, green], -1) / _COLOUR_SPREAD
    around = _density(colours, from_box > 1)
    # A profile's landmarks can enclose some of the wall behind it.
    middle = from_features == 0
    own = _FACE_ODDS * _density(
        colours, middle & (around <= max(_COMMON, np.median(around[middle] if middle.any() else 0)))
    )
    skin = ((2 * own / (own + around) - 0.5).clip(0, 1) * (1.5 - from_box / 3).clip(0, 1)).astype(np.float32)
    whole = cv2.morphologyEx(skin, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11)))
    faded = (cv2.GaussianBlur(whole, (0, 0), 1.5) * 1.5 - 0.4).clip(0, 1)  # inside the outline, so no halo shows
    return np.asarray(cv2.resize(faded, canvas.shape[1::-1], interpolation=cv2.INTER_LINEAR))


def _distance_from(points: NDArray) -> NDArray:
    """Of each pixel from the points' convex hull."""
    beyond = np.ones((_SIZE, _SIZE), np.uint8)
    cv2.fillConvexPoly(beyond, cv2.convexHull(points.round().astype(np.int32)), 0)
    return cv2.distanceTransform(beyond, cv2.DIST_L2, 3)


def _density(colours: NDArray, where: NDArray) -> NDArray:
    """How common each pixel's colour is in a part of the canvas."""
    sample = colours[where][:: 1 + where.sum() // 100]
    each = colours.reshape(-1, 3)
    closeness = each @ sample.T - np.square(each).sum(1)[:, None] / 2 - np.square(sample).sum(1) / 2
    near = np.exp(closeness.clip(min=-30), dtype=np.float32)
    return near.sum(1).reshape(where.shape) / max(len(sample), 1) + 0.003
