"""The builtin pack's detector: dlib's HOG filters, with ArcFace's landmarks taken from dlib's 68 points."""

from collections.abc import Callable, Iterator, Sequence
from math import exp

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate, Detector, Sweep
from agefm_core.faces.search import FaceFinder
from agefm_core.faces.views import TURNS, Pyramid, to_points
from agefm_core.models.weights import WeightFile, locate

HINT_MARGIN = -0.3  # dlib's own threshold is 0, which is a confidence of 0.5 here
REACH = 64  # pixels; the filters miss smaller faces
SMALL_FACE = 32  # the size that a sweep in full detail enlarges to that


def load(five_points: WeightFile, sixty_eight_points: WeightFile) -> FaceFinder:
    import dlib

    filters = dlib.get_frontal_face_detector()
    predictor = dlib.shape_predictor(str(locate(sixty_eight_points)))

    def faces_in(rgb: Pixels) -> list[Candidate]:
        found = []
        for box, margin, _ in zip(*filters.run(rgb, 0, HINT_MARGIN), strict=True):
            points = to_points(np.array([(p.x, p.y) for p in predictor(rgb, box).parts()]))
            landmarks = np.array([points[36:42].mean(), points[42:48].mean(), *points[[30, 48, 54]]])
            centre = complex(box.dcenter().x, box.dcenter().y)
            found.append(Candidate(centre, box.width(), box.height(), 1 / (1 + exp(-2 * margin)), landmarks))
        return found

    def detect(views: Sequence[Pixels]) -> list[list[Candidate]]:
        return list(map(faces_in, views))

    def sweeps(photo: Pyramid, found: Callable[[], list[Candidate]]) -> Iterator[Sweep]:
        """The filters are slow, so each sweep is told the smallest face that it has to find."""
        megapixels = photo.width * photo.height / 1e6
        finest = SMALL_FACE * min(max(1, (megapixels / 6) ** 0.5), 1.4)  # past 6 MP some detail is given up
        yield Sweep(detect, TURNS[:1], finest / REACH)

        # The seven other turns cover eleven times the area, so they look for larger faces only: the size grows
        # slowly with the photo, and comes down to that of the faces at hand while this is cheap.
        usual = SMALL_FACE * (1000 * megapixels) ** (1 / 6)
        affordable = max(finest, SMALL_FACE * (2 * megapixels) ** 0.5)
        at_hand = min((face.size for face in found()), default=0)
        turned = max(finest, min(usual, max(affordable, at_hand)))
        yield Sweep(detect, TURNS[1:], turned / REACH)

        # A scan may lie on its side or upside down.
        for turn in TURNS[2::2] if turned > finest else ():
            if not found() or any(face.leans_towards(turn) for face in found()):
                yield Sweep(detect, [turn], finest / REACH)

    looks = ((84, 128), (100, 128), (72, 128))
    detector = Detector(
        detect, sweeps, REACH, looks, drop=0, hopeless=0, accept=0.7, confident=0.78, clear=0.78, certain=0.85
    )
    return FaceFinder(detector, locate(five_points))
