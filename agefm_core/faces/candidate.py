"""One report of a face by a detector, and what the search needs from a detector."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.views import Points, Pyramid, View, to_points, to_xy


@dataclass(frozen=True, eq=False)
class Candidate:
    centre: complex
    width: float  # of the box, with the face upright
    height: float
    confidence: float
    landmarks: Points
    roll: complex = 1  # unit vector from the left of the face to its right
    second_landmarks: Points | None = None  # another detector's

    @classmethod
    def of(cls, face: Detection) -> "Candidate":
        centre = complex(to_points(face.box.reshape(2, 2)).mean())
        landmarks = to_points(face.landmarks)
        second = to_points(face.second.landmarks) if face.second else None
        return cls(centre, face.size, face.size, face.confidence, landmarks, roll_of(landmarks), second)

    @cached_property
    def size(self) -> float:
        return (self.width * self.height) ** 0.5

    @property
    def box(self) -> Floats:
        """Bounds the ellipse of the face, so its area hardly depends on the roll."""
        across, down = self.width * self.roll, self.height * self.roll * 1j
        half = complex(np.hypot(across.real, down.real), np.hypot(across.imag, down.imag)) / 2
        return to_xy(np.array([self.centre - half, self.centre + half])).ravel()

    def in_photo(self, view: View) -> "Candidate":
        return replace(
            self,
            centre=view.origin + view.step * self.centre,
            width=self.width * abs(view.step),
            height=self.height * abs(view.step),
            landmarks=view.origin + view.step * self.landmarks,
            roll=self.roll * direction(view.step),
            second_landmarks=None if self.second_landmarks is None else view.origin + view.step * self.second_landmarks,
        )

    def led_as(self, known: "Candidate") -> "Candidate":
        """With its two sets of landmarks in the order that fits `known`'s, so that like is compared with like."""
        if self.second_landmarks is None or known.second_landmarks is None:
            return self
        if np.vdot(self.landmarks - self.second_landmarks, known.landmarks - known.second_landmarks).real >= 0:
            return self
        return replace(self, landmarks=self.second_landmarks, second_landmarks=self.landmarks)

    def is_same_face(self, other: "Candidate") -> bool:
        return bool(_are_same(self.size, other.size, abs(self.centre - other.centre)))

    def covers(self, point: complex, reach: float = 1) -> bool:
        offset = (point - self.centre) / self.roll
        return abs(complex(offset.real / self.width, offset.imag / self.height)) < reach / 2

    def leans_towards(self, roll: complex) -> bool:
        """Within 50 degrees."""
        return (self.roll / roll).real > 0.64


Detect = Callable[[Sequence[Pixels]], list[list[Candidate]]]  # for each of some views


@dataclass(frozen=True)
class Sweep:
    """A pass over the whole photo at each of `turns`, and again at every quarter of the size."""

    hints: Detect
    turns: Sequence[complex]
    step: float  # the photo's pixels to each of the finest view's


@dataclass(frozen=True)
class Detector:
    """A detector of roughly upright faces, and how to read it."""

    detect: Detect  # for close looks; reports even faint hints
    sweeps: Callable[[Pyramid, Callable[[], list[Candidate]]], Iterable[Sweep]]  # given the faces so far
    reach: int  # the face size, in pixels, from which it misses hardly any
    looks: tuple[tuple[int, int], ...]  # the face sizes, each with its view's side, at which a doubtful face is judged
    drop: float  # how far the centre of dlib's box lies below that of its own, in face sizes
    hopeless: float  # a face that gets less is given no further look
    accept: float  # makes a face, where one is expected that way up
    confident: float  # makes a face any way up
    clear: float  # a face with less is doubtful: hidden, turned away or perhaps no face
    certain: float  # out of the reach of a face seen the wrong way up, so no other turn is tried
    faint: float = 0  # a hint with less has to make a confident face
    excused: int = 0  # how many of the worst `looks` do not count


def direction(vector: complex) -> complex:
    return complex(vector / abs(vector)) if vector else 1


def roll_of(landmarks: Points) -> complex:
    """In a profile the eyes coincide, and the way down to the mouth decides."""
    left_eye, right_eye, _, left_lip, right_lip = landmarks
    return direction(right_eye - left_eye - 0.5j * (left_lip + right_lip - left_eye - right_eye))


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The most confident candidate of each face, best first."""
    ranked = sorted(candidates, key=lambda seen: -seen.confidence)
    centres, sizes = np.array([seen.centre for seen in ranked]), np.array([seen.size for seen in ranked])
    kept, is_free = [], np.ones(len(ranked), bool)
    for at, seen in enumerate(ranked):
        if is_free[at]:
            kept.append(seen)
            is_free &= ~_are_same(seen.size, sizes, abs(centres - seen.centre))
    return kept


def _are_same(size: float, others: Any, distances: Any) -> Any:
    """For numbers or arrays."""
    return (others < 2 * size) & (size < 2 * others) & ((distances < 0.4 * size) | (distances < 0.4 * others))
