"""Finds every face in a photo: sweeps over scales and turns collect hints, and a close look settles each."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agefm_core.arrays import Pixels
from agefm_core.faces.candidate import Candidate, Detect, Detector, Sweep, distinct, roll_of
from agefm_core.faces.detection import Detection
from agefm_core.faces.refiner import Refiner
from agefm_core.faces.views import Pyramid, View
from agefm_core.hashing import sha256

SMALLEST_PHOTO = 12  # pixels on the shorter side
_TILES_AT_ONCE = 8
Looks = dict[str, list[Candidate]]  # what the detector saw, by the hash of the view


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

    def is_sure_of(self, face: Detection) -> bool:
        return face.confidence >= self._detector.clear

    def find_again(
        self, rgb: Pixels, known: Sequence[Detection], hidden: Container[Detection] = (), earlier: Looks | None = None
    ) -> tuple[list[Detection | None], list[Detection]]:
        """For a copy that changed only around the known faces, which must be all that `find` gave.

        Returns each known face detected afresh (None if it is gone), and any other face near them. A known face
        needs only a hint and a new one must be beyond doubt, so that borderline cases do not flicker.
        The `hidden` ones need no alignment, and get one look. `earlier` keeps the looks for the photo's next copy.
        """
        detect = partial(_detect_once, self._detector.detect, {} if earlier is None else earlier)
        refiner = Refiner(Pyramid(rgb), replace(self._detector, detect=detect), self._five_points)
        before = [Candidate.of(face) for face in known]
        after = [
            refiner.look(old) if face in hidden else refiner.level(old) for face, old in zip(known, before, strict=True)
        ]
        taken = [*before, *filter(None, after)]
        new = []
        for face in before:
            for hint in refiner.around(face):
                if hint.confidence < self._detector.accept or any(map(hint.is_same_face, taken)):
                    continue
                other = refiner.level(hint)
                if other and other.confidence >= self._detector.certain and not any(map(other.is_same_face, taken)):
                    taken.append(other)
                    new.append(refiner.describe(other))
        pairs = zip(after, before, strict=True)
        return [refiner.describe(face.led_as(old)) if face else None for face, old in pairs], new


def _detect_once(detect: Detect, earlier: Looks, views: Sequence[Pixels]) -> list[list[Candidate]]:
    keys = [sha256(view.tobytes()) for view in views]
    if new := {key: view for key, view in zip(keys, views, strict=True) if key not in earlier}:
        earlier.update(zip(new, detect(list(new.values())), strict=True))
    return [earlier[key] for key in keys]


class _Search:
    """The sweeps of one photo."""

    def __init__(self, refiner: Refiner) -> None:
        self._refiner, self._photo, self._detector = refiner, refiner.photo, refiner.detector
        self._seen: list[Candidate] = []
        self._settled: list[Candidate] = []

    def run(self) -> list[Candidate]:
        for sweep in self._detector.sweeps(self._photo, self._confident):
            self._sweep(sweep)
        confident = self._confident()
        faces = distinct([*confident, *(face for face in self._seen if self._is_plausible(face, confident))])
        return [face for face in faces if not any(self._is_part(face, other) for other in confident)]

    def _is_part(self, face: Candidate, other: Candidate) -> bool:
        """An ear, seen close up, can get more than a hidden face does."""
        is_inside = other.size > 2 * face.size and other.covers(face.centre, reach=1.1)
        return is_inside and face.confidence < self._detector.clear <= other.confidence

    def _is_plausible(self, face: Candidate, confident: list[Candidate]) -> bool:
        """A doubtful face counts if it stands as the photo or another face does, and is not another's ear or chin."""
        rolls = [1, *(other.roll for other in confident if other.confidence >= self._detector.clear)]
        return (
            face.confidence >= self._detector.accept
            and any(map(face.leans_towards, rolls))
            and face.leans_towards(roll_of(face.landmarks))
            and not any(other.covers(face.centre) for other in confident)
        )

    def _confident(self) -> list[Candidate]:
        return [face for face in distinct(self._seen) if face.confidence >= self._detector.confident]

    def _sweep(self, sweep: Sweep) -> None:
        reach, steps = self._detector.reach, [sweep.step]
        while min(self._photo.width, self._photo.height) / steps[-1] > 8 * reach:
            steps.append(4 * steps[-1])
        for turn in sweep.turns:
            views = [view for step in steps for view in self._photo.tiles(step * turn, 2 * reach)]
            hints = distinct(self._hints(sweep, views))
            unknown = [hint for hint in hints if not any(map(hint.is_same_face, self._settled))]
            for hint in self._refiner.promising(unknown):
                if not any(map(hint.is_same_face, self._settled)) and (face := self._refiner.settle(hint)):
                    if is_confident := face.confidence >= self._detector.confident:
                        self._settled.append(face)  # every turn of it has been tried
                    if is_confident or hint.confidence >= self._detector.faint:
                        self._seen.append(face)

    def _hints(self, sweep: Sweep, views: Sequence[View]) -> Iterator[Candidate]:
        for some in (views[at : at + _TILES_AT_ONCE] for at in range(0, len(views), _TILES_AT_ONCE)):
            for view, found in zip(some, sweep.hints(list(map(self._photo.render, some))), strict=True):
                yield from (seen.in_photo(view) for seen in found)
