"""One report of a face by a detector, and what the search needs from a detector."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from agefm_core.arrays import Floats, Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.views import Points, View, to_points, to_xy


@dataclass(frozen=True, eq=False)
class Sighting:
    centre: complex
    width: float  # of the box, with the face upright
    height: float
    confidence: float
    landmarks: Points

    @classmethod
    def of(cls, face: Detection) -> "Sighting":
        centre = complex(to_points(face.box.reshape(2, 2)).mean())
        return cls(centre, face.size, face.size, face.confidence, to_points(face.landmarks))

    @property
    def size(self) -> float:
        return (self.width * self.height) ** 0.5

    @property
    def roll(self) -> complex:
        """The unit vector towards the face's right. In a profile the eyes coincide and the mouth decides."""
        left_eye, right_eye, _, left_lip, right_lip = self.landmarks
        down = (left_lip + right_lip - left_eye - right_eye) / 2
        return complex(np.exp(1j * np.angle(right_eye - left_eye - 1j * down)))

    @property
    def box(self) -> Floats:
        """Bounds the ellipse of the face, so its area hardly depends on the roll."""
        across, down = self.width * self.roll, self.height * self.roll * 1j
        half = complex(np.hypot(across.real, down.real), np.hypot(across.imag, down.imag)) / 2
        return to_xy(np.array([self.centre - half, self.centre + half])).ravel()

    def in_photo(self, view: View) -> "Sighting":
        return replace(
            self,
            centre=view.origin + view.step * self.centre,
            width=self.width * abs(view.step),
            height=self.height * abs(view.step),
            landmarks=view.origin + view.step * self.landmarks,
        )

    def is_same_face(self, other: "Sighting") -> bool:
        small, large = sorted((self.size, other.size))
        return large < 2 * small and abs(self.centre - other.centre) < 0.4 * large


@dataclass(frozen=True)
class Detector:
    """A detector of roughly upright faces, and how to get the best from it."""

    detect: Callable[[Pixels], list[Sighting]]  # reports even faint hints
    zoom: int  # enlargement that brings the smallest faces of interest within its reach
    turns: int  # directions needed to cover every roll
    best_size: int  # face size at which it is most accurate
    accept: float  # confidence that makes a face
    certain: float  # confidence that no pet or pattern reaches
