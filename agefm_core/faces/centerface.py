"""CenterFace (Xu and others 2019): five times YuNet's cost, and sounder on profiles and on what is no face."""

from collections.abc import Sequence

import cv2
import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate
from agefm_core.faces.views import HALF, to_points
from agefm_core.models import catalogue
from agefm_core.networks.onnx_detector import Maps, maps_of

STRIDE = 4


def detect(views: Sequence[Pixels], least: float) -> list[list[Candidate]]:
    """The faces in each view with at least that confidence. The views' sides must be multiples of 32."""
    return [_faces(maps, least) for maps in maps_of(catalogue.CENTERFACE, False, views)]


def _faces(maps: Maps, least: float) -> list[Candidate]:
    (scores,), sides, offsets, points = maps.outputs
    found = []
    for row, column in np.argwhere((scores >= least) & (scores == cv2.dilate(scores, np.ones((3, 3))))):
        height, width = (np.exp(sides[:, row, column]) * STRIDE).tolist()
        centre = complex(complex(column, row) + HALF + to_points(offsets[::-1, row, column])) * STRIDE
        landmarks = centre + to_points((points[:, row, column].reshape(5, 2)[:, ::-1] - 0.5) * (width, height))
        found.append(Candidate(centre, width, height, float(scores[row, column]), landmarks))
    return found
