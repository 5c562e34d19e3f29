"""Finds every face in a photo: sweeps over scales and turns collect hints, and a close look settles each."""

from collections.abc import Sequence
from pathlib import Path

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate, Detector, distinct
from agefm_core.faces.detection import Detection
from agefm_core.faces.refiner import TURNS, Refiner
from agefm_core.faces.views import Pyramid, View

SMALLEST_PHOTO = 12  # pixels on the shorter side
SMALL_FACE = 32  # the size, in pixels, that a sweep in full detail brings within the detector's reach
SURROUNDINGS = 3  # face sizes across


class FaceFinder:
    """Not for use from two threads at once."""

    def __init__(self, detector: Detector, five_point_path: Path) -> None:
        import dlib

        self._detector = detector
        self._five_points = dlib.shape_predictor(str(five_point_path))

    def find(self, rgb: Pixels) -> list[Detection]:
        """Every face, largest first. A box reaches past the edge of the photo where its face does."""
        if min(rgb.shape[:2]) < SMALLEST_PHOTO:
            return []
        refiner = Refiner(Pyramid(rgb), self._detector, self._five_points)
        return sorted(map(refiner.describe, _Search(refiner).run()), key=lambda face: -face.size)

    def find_again(self, rgb: Pixels, known: Sequence[Detection]) -> tuple[list[Detection | None], list[Detection]]:
        """For a copy that changed only around the known faces, which must be all that `find` gave.

        Returns each known face detected afresh (None if it is gone), and any other face near them. A known face
        needs only a hint and a new one must be beyond doubt, so that borderline cases do not flicker.
        """
        refiner = Refiner(Pyramid(rgb), self._detector, self._five_points)
        before = [Candidate.of(face) for face in known]
        after = [refiner.level(face) for face in before]
        taken = [*before, *filter(None, after)]
        new = []
        for face in before:
            view = View.around(face.centre, face.roll * face.size * SURROUNDINGS / 192, 192)
            for hint in refiner.detect(view):
                if hint.confidence < self._detector.accept or any(map(hint.is_same_face, taken)):
                    continue
                other = refiner.level(hint)
                if other and other.confidence >= self._detector.certain and not any(map(other.is_same_face, taken)):
                    taken.append(other)
                    new.append(refiner.describe(other))
        return [refiner.describe(face) if face else None for face in after], new


class _Search:
    """The sweeps of one photo. Each is told the smallest face it has to find, which sets its cost."""

    def __init__(self, refiner: Refiner) -> None:
        self._refiner, self._photo, self._detector = refiner, refiner.photo, refiner.detector
        self._seen: list[Candidate] = []

    def run(self) -> list[Candidate]:
        megapixels = self._photo.width * self._photo.height / 1e6
        finest = SMALL_FACE * min(max(1, (megapixels / 6) ** 0.5), 1.4)  # past 6 MP some detail is given up
        self._sweep(TURNS[:1], finest)

        # The seven other turns cover eleven times the area, so they look for larger faces only: the size grows
        # slowly with the photo, and comes down to that of the faces at hand while this is cheap.
        usual = SMALL_FACE * (1000 * megapixels) ** (1 / 6)
        affordable = max(finest, SMALL_FACE * (2 * megapixels) ** 0.5)
        at_hand = min((face.size for face in self._confident()), default=0)
        turned = max(finest, min(usual, max(affordable, at_hand)))
        self._sweep(TURNS[1:], turned)

        # A scan may lie on its side or upside down.
        if turned > finest:
            for turn in TURNS[2::2]:
                if not self._confident() or any(face.leans_towards(turn) for face in self._confident()):
                    self._sweep([turn], finest)

        confident = self._confident()
        return distinct([*confident, *(face for face in self._seen if self._is_plausible(face, confident))])

    def _is_plausible(self, face: Candidate, confident: list[Candidate]) -> bool:
        """A doubtful face counts if it stands as the photo or another face does, and is not another's ear or chin."""
        return (
            face.confidence >= self._detector.accept
            and any(map(face.leans_towards, [1, *(other.roll for other in confident)]))
            and not any(other.covers(face.centre) for other in confident)
        )

    def _confident(self) -> list[Candidate]:
        return [face for face in distinct(self._seen) if face.confidence >= self._detector.confident]

    def _sweep(self, turns: Sequence[complex], smallest: float) -> None:
        reach = self._detector.reach
        steps = [smallest / reach]
        while min(self._photo.width, self._photo.height) / steps[-1] > 8 * reach:
            steps.append(4 * steps[-1])
        views = (view for turn in turns for step in steps for view in self._photo.tiles(step * turn, 2 * reach))
        hints = distinct(hint for view in views for hint in self._refiner.detect(view))
        settled = [face for face in self._seen if face.confidence >= self._detector.certain]
        faces = (self._refiner.settle(hint) for hint in hints if not any(map(hint.is_same_face, settled)))
        self._seen += filter(None, faces)
