"""Looks at one face at a time, upright and at the size the detectors know best."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agefm_core.faces.candidate import Candidate, Detector, direction
from agefm_core.faces.detection import Detection
from agefm_core.faces.views import Points, Pyramid, View, to_points, to_xy

TURNS = [1j ** (eighths / 2) for eighths in range(8)]  # both detectors bear the tilt of 23 degrees that this leaves
FACE, SIDE = 84, 128  # pixels of the face and of the view in a close look
LEVEL = np.radians(4)  # a smaller tilt is not worth another look


@dataclass(frozen=True)
class Refiner:
    photo: Pyramid
    detector: Detector
    five_points: Any  # dlib.shape_predictor

    def detect(self, view: View) -> list[Candidate]:
        return [seen.in_photo(view) for seen in self.detector.detect(self.photo.render(view))]

    def settle(self, hint: Candidate) -> Candidate | None:
        """The face behind a hint, the right way up, or None if nothing is there."""
        face = self.level(hint)
        if face is None or face.confidence >= self.detector.certain:
            return face
        face = self._weigh(face)
        turned = _best([self._look(replace(hint, roll=hint.roll * turn)) for turn in TURNS[1:]])
        if turned and turned.confidence > face.confidence - 0.03 and (turned := self.level(turned)):
            turned = self._weigh(turned)
            # Among doubtful readings the hint's own way up wins: the other seven had more chances.
            if turned.confidence > max(face.confidence, self.detector.confident):
                return turned
        return face

    def level(self, hint: Candidate) -> Candidate | None:
        """Detects the face afresh, turning the view until the eyes are level.

        YuNet's landmarks follow only a quarter of a tilt, so the tilt is read from dlib's eye corners. Those are
        unsound on a profile, so a turn that the detector dislikes is taken back.
        """
        # A half-hidden face may show only with more of its surroundings in view.
        sizes = (FACE, *self.detector.other_sizes) if hint.confidence >= self.detector.accept else (FACE,)
        face = next(filter(None, (self._look(hint, size) for size in sizes)), None)
        # A tile's edge can make a hint of a part of a large face. Looking again lets the box grow to the whole.
        while face and face.size > 1.25 * hint.size:
            hint, face = face, self._look(face) or face
        for _ in range(3):
            if face is None:
                break
            corners = self._corners(face)
            roll = direction(corners[:2].sum() - corners[2:4].sum())
            if abs(np.angle(roll / face.roll)) < LEVEL:
                break
            levelled = self._look(replace(face, roll=roll))
            if levelled is None or levelled.confidence < face.confidence - 0.02:
                break
            face = levelled
        return face

    def describe(self, face: Candidate) -> Detection:
        return Detection(face.box, face.confidence, to_xy(face.landmarks), to_xy(self._corners(face)))

    def _weigh(self, face: Candidate) -> Candidate:
        """Averages a doubtful face's confidence over several sizes. A hand, a pot or a pet passes at only some."""
        if face.confidence >= self.detector.certain:
            return face
        looks = [self._look(face, size) for size in (FACE, *self.detector.other_sizes)]
        return replace(face, confidence=sum(seen.confidence for seen in looks if seen) / len(looks))

    def _look(self, face: Candidate, size: int = FACE) -> Candidate | None:
        view = View.around(face.centre, face.roll * face.size / size, SIDE)
        return _best([seen for seen in self.detect(view) if seen.is_same_face(face)])

    def _corners(self, face: Candidate) -> Points:
        import dlib

        view = View.around(
            face.centre + face.roll * face.size * self.detector.drop * 1j, face.roll * face.size / 125, 192
        )
        shape = self.five_points(self.photo.render(view), dlib.rectangle(36, 36, 155, 155))
        return view.origin + view.step * to_points(np.array([(point.x, point.y) for point in shape.parts()]))


def _best(candidates: list[Candidate | None]) -> Candidate | None:
    return max(filter(None, candidates), key=lambda seen: seen.confidence, default=None)
