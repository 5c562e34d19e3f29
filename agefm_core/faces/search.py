"""Finds every face in a photo: a sweep collects hints, and a close look at each one settles it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.sighting import Detector, Sighting
from agefm_core.faces.views import Pyramid, View, to_points, to_xy


class FaceFinder:
    def __init__(self, detector: Detector, five_point_path: Path) -> None:
        import dlib

        self._detector = detector
        self._five_points = dlib.shape_predictor(str(five_point_path))

    def find(self, rgb: Pixels) -> list[Detection]:
        """Every face, largest first."""
        if min(rgb.shape[:2]) < 8:
            return []
        photo, hints = Pyramid(rgb), []
        step = 1 / self._detector.zoom
        while True:
            pixels = photo.width * photo.height / step**2
            for turn in range(4 if pixels < 1e6 else 1):
                for view in photo.tiles(step * 1j**turn, 96):
                    hints += self._detect(photo, view)
            if pixels < 160**2:
                break
            step *= 2
        looks = (self._look(photo, hint) for hint in _distinct(hints))
        faces = _distinct(face for face in looks if face and face.confidence >= self._detector.accept)
        return sorted((self._describe(photo, face) for face in faces), key=lambda face: -face.size)

    def find_again(self, rgb: Pixels, known: Sequence[Detection]) -> tuple[list[Detection | None], list[Detection]]:
        photo = Pyramid(rgb)
        looks = [self._look(photo, Sighting.of(face)) for face in known]
        return [self._describe(photo, face) if face else None for face in looks], []

    def _detect(self, photo: Pyramid, view: View) -> list[Sighting]:
        return [seen.in_photo(view) for seen in self._detector.detect(photo.render(view))]

    def _look(self, photo: Pyramid, face: Sighting) -> Sighting | None:
        size = self._detector.best_size
        for _ in range(2):
            view = View.around(face.centre, face.roll * face.size / size, 2 * size)
            same = [seen for seen in self._detect(photo, view) if seen.is_same_face(face)]
            if not same:
                return None
            face = max(same, key=lambda seen: seen.confidence)
        return face

    def _describe(self, photo: Pyramid, face: Sighting) -> Detection:
        import dlib

        view = View.around(face.centre, face.roll * face.size / 100, 200)
        shape = self._five_points(photo.render(view), dlib.rectangle(50, 55, 150, 155))
        corners = view.origin + view.step * to_points(np.array([(p.x, p.y) for p in shape.parts()]))
        return Detection(face.box, face.confidence, to_xy(face.landmarks), to_xy(corners))


def _distinct(sightings: Iterable[Sighting]) -> list[Sighting]:
    kept: list[Sighting] = []
    for seen in sorted(sightings, key=lambda seen: -seen.confidence):
        if not any(seen.is_same_face(other) for other in kept):
            kept.append(seen)
    return kept
