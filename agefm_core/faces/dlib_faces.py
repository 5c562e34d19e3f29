"""The builtin pack's detector: dlib's HOG filters, with ArcFace's landmarks taken from dlib's 68 points."""

from math import exp
from pathlib import Path

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate, Detector
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.views import to_points

HINT_MARGIN = -0.3  # dlib's own threshold is 0, which is a confidence of 0.5 here


def load(five_point_path: Path, sixty_eight_point_path: Path) -> FaceFinder:
    import dlib

    filters = dlib.get_frontal_face_detector()
    predictor = dlib.shape_predictor(str(sixty_eight_point_path))

    def detect(rgb: Pixels) -> list[Candidate]:
        found = []
        for box, margin, _ in zip(*filters.run(rgb, 0, HINT_MARGIN), strict=True):
            points = to_points(np.array([(p.x, p.y) for p in predictor(rgb, box).parts()]))
            landmarks = np.array([points[36:42].mean(), points[42:48].mean(), *points[[30, 48, 54]]])
            centre = complex(box.dcenter().x, box.dcenter().y)
            found.append(Candidate(centre, box.width(), box.height(), 1 / (1 + exp(-2 * margin)), landmarks))
        return found

    return FaceFinder(
        Detector(detect, reach=64, other_sizes=(100, 72), drop=0, accept=0.7, confident=0.78, certain=0.85),
        five_point_path,
    )
