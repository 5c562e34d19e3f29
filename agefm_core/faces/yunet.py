"""YuNet (Wu, Peng and Yu 2023): cheap enough to sweep a whole photo. onnxruntime runs it twice as fast as OpenCV."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate
from agefm_core.faces.views import Points, to_points
from agefm_core.models import catalogue
from agefm_core.networks.onnx_detector import Maps, maps_of

STRIDES = (8, 16, 32)


def detect(views: Sequence[Pixels], least: float) -> list[list[Candidate]]:
    """The faces in each view with at least that confidence. The views' sides must be multiples of 32."""
    return [_faces(maps, least) for maps in maps_of(catalogue.YUNET, True, views)]


def _faces(maps: Maps, least: float) -> list[Candidate]:
    is_face, is_object, boxes, points = (np.concatenate(maps.outputs[head : head + 3]) for head in (0, 3, 6, 9))
    scores = np.sqrt(is_face * is_object).ravel()
    hits = np.flatnonzero(scores >= least)
    if not hits.size:
        return []
    cells, strides = (each[hits] for each in _cells(*maps.shape))
    scores = scores[hits]
    centres = (cells + to_points(boxes[hits, :2])) * strides
    sides = np.exp(boxes[hits, 2:]) * strides[:, None]
    landmarks = (cells[:, None] + to_points(points[hits].reshape(-1, 5, 2))) * strides[:, None]

    # Several cells report each face. Their mean is steadier than the best one alone.
    found = []
    sizes, unused = np.sqrt(sides.prod(1)), np.ones(len(hits), bool)
    for best in np.argsort(-scores, kind="stable"):
        if unused[best]:
            same = (
                unused & (abs(centres - centres[best]) < 0.25 * sizes[best]) & (abs(np.log(sizes / sizes[best])) < 0.4)
            )
            unused &= ~same
            weights = same * scores**4
            weights /= weights.sum()
            width, height = (weights @ sides).tolist()
            found.append(Candidate(complex(weights @ centres), width, height, float(scores[best]), weights @ landmarks))
    return found


@lru_cache(maxsize=16)
def _cells(height: int, width: int) -> tuple[Points, NDArray]:
    """The position and stride of the cell behind each row of the outputs."""
    grids = [(np.arange(width // stride) + 1j * np.arange(height // stride)[:, None]).ravel() for stride in STRIDES]
    return np.concatenate(grids), np.repeat(STRIDES, [len(grid) for grid in grids])
