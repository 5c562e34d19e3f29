"""Looks at one face at a time, upright and at the size the detectors know best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from agefm_core.faces.candidate import Candidate, Detector, direction, roll_of
from agefm_core.faces.contrast import raised
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import usual_corners
from agefm_core.faces.views import TURNS, Points, Pyramid, View, to_points, to_xy

FACE, SIDE = 84, 128  # pixels of the face and of the view in a close look
GLANCE, GLIMPSE = (44, 96), (36, 64)  # the same in the cheaper looks that dismiss most hints
SURROUNDINGS = 3  # face sizes across
INNER = 0.7  # the share of a face's size by which its contrast is judged
LEVEL = np.radians(4)  # a smaller tilt is not worth another look
ASTRAY = 0.12  # in face sizes: dlib's points lie this far from their usual places only when they have lost the face


@dataclass(frozen=True)
class Refiner:
    photo: Pyramid
    detector: Detector
    five_points: Any  # dlib.shape_predictor
    _known_corners: dict[Candidate, Points] = field(default_factory=dict)

    def around(self, face: Candidate) -> list[Candidate]:
        """What the detector reports near a face."""
        side = max(SIDE, SURROUNDINGS * self.detector.reach)
        view = View.around(face.centre, face.roll * face.size * SURROUNDINGS / side, side)
        return [seen.in_photo(view) for seen in self.detector.detect([self.photo.render(view)])[0]]

    def promising(self, hints: Sequence[Candidate]) -> list[Candidate]:
        """The hints that outlast a glance."""
        for look, least in ((GLIMPSE, 0.7 * self.detector.hopeless), (GLANCE, self.detector.hopeless)):
            faint = [hint for hint in hints if least and hint.confidence < self.detector.confident]
            glances = zip(faint, self._looks([(hint, *look) for hint in faint]), strict=True)
            dismissed = {hint for hint, seen in glances if seen is None or seen.confidence < least}
            hints = [hint for hint in hints if hint not in dismissed]
        return list(hints)

    def settle(self, hint: Candidate) -> Candidate | None:
        """The face behind a hint, the right way up, or None if nothing is there."""
        face = self.level(hint)
        if face is None or face.confidence >= self.detector.certain:
            return face
        face = self._weigh(face)
        if face.confidence < self.detector.hopeless:
            return None
        turned = _best(self._looks([(replace(hint, roll=hint.roll * turn), *GLANCE) for turn in TURNS[1:]]))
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
        face = self.look(hint)
        if hint.confidence >= self.detector.accept > (face.confidence if face else 0):
            face = _best([face, *(self.look(hint, *look) for look in self.detector.looks)])
        # A tile's edge can make a hint of a part of a large face. Looking again lets the box grow to the whole.
        while face and face.size > 1.1 * hint.size:
            hint, face = face, self.look(face) or face
        for _ in range(3):
            if face is None:
                break
            corners = self._corners(face)
            roll = roll_of(face.landmarks)
            if face.leans_towards(roll):  # further off, dlib's points are lost, and CenterFace's are not
                roll = direction(corners[:2].sum() - corners[2:4].sum())
            if abs(np.angle(roll / face.roll)) < LEVEL:
                break
            levelled = self.look(replace(face, roll=roll))
            if levelled is None or levelled.confidence < min(face.confidence - 0.02, self.detector.certain):
                break
            face = levelled
        return face

    def describe(self, face: Candidate) -> Detection:
        landmarks, corners, second = to_xy(face.landmarks), to_xy(self._corners(face)), None
        if face.second_landmarks is not None:
            others = to_xy(face.second_landmarks)
            second = Detection(face.box, face.confidence, others, usual_corners(others).astype(np.float32))
        usual = usual_corners(landmarks).astype(np.float32)
        is_astray = np.hypot(*(corners - usual).T).mean() > ASTRAY * face.size
        return Detection(face.box, face.confidence, landmarks, usual if is_astray else corners, second)

    def _weigh(self, face: Candidate) -> Candidate:
        """Averages a doubtful face's confidence over several sizes. A hand, a pot or a pet passes at only some."""
        if face.confidence >= self.detector.certain:
            return face
        looks = [self.look(face, *look) for look in self.detector.looks]
        # Close up, a nose and mouth can pass for a face. The wider looks then see the whole.
        if (best := _best(looks)) and best.size > 1.4 * face.size:
            face = self.level(best) or best
        confidences = sorted(seen.confidence if seen else 0 for seen in looks)
        return replace(face, confidence=float(np.mean(confidences[self.detector.excused :])))

    def look(self, face: Candidate, size: int = FACE, side: int = SIDE) -> Candidate | None:
        return self._looks([(face, size, side)])[0]

    def _looks(self, wanted: Sequence[tuple[Candidate, int, int]]) -> list[Candidate | None]:
        """Each face as the detector sees it at a size, in a view of a side."""
        views = [View.around(face.centre, face.roll * face.size / size, side) for face, size, side in wanted]
        pixels = [raised(self.photo.render(view), INNER * one[1]) for view, one in zip(views, wanted, strict=True)]
        return [
            _best([seen for one in found if (seen := one.in_photo(view)).is_same_face(face)])
            for (face, _, _), view, found in zip(wanted, views, self.detector.detect(pixels), strict=True)
        ]

    def _corners(self, face: Candidate) -> Points:
        if face not in self._known_corners:
            self._known_corners[face] = self._predicted_corners(face)
        return self._known_corners[face]

    def _predicted_corners(self, face: Candidate) -> Points:
        import dlib

        view = View.around(
            face.centre + face.roll * face.size * self.detector.drop * 1j, face.roll * face.size / 125, 192
        )
        shape = self.five_points(raised(self.photo.render(view), INNER * 125), dlib.rectangle(36, 36, 155, 155))
        return view.origin + view.step * to_points(np.array([(point.x, point.y) for point in shape.parts()]))


def _best(candidates: list[Candidate | None]) -> Candidate | None:
    return max(filter(None, candidates), key=lambda seen: seen.confidence, default=None)
