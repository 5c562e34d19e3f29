"""What a detector says about one face."""

from dataclasses import dataclass

from agefm_core.arrays import Floats

Box = tuple[float, float, float, float]  # left, top, right, bottom
SMALLEST_FACE = 7  # pixels; no recogniser tells smaller faces apart


@dataclass(frozen=True, eq=False)
class Detection:
    """Coordinates are (x, y) in the upright photo, with pixel centres on whole numbers.

    "Left" means left in the picture once the face is turned upright.
    """

    box: Floats  # left, top, right, bottom
    confidence: float
    landmarks: Floats  # 5x2, ArcFace's points: left eye, right eye, nose tip, left and right mouth corners
    corners: Floats  # 5x2, dlib's points: right eye outer and inner, left eye outer and inner, base of the nose
    second: "Detection | None" = None  # the same face by another detector's landmarks, which no method sees

    @property
    def size(self) -> float:
        """The side, in pixels, of a square as large as the box."""
        width, height = self.box[2:] - self.box[:2]
        return float(width * height) ** 0.5


def box_of(face: Detection) -> Box:
    left, top, right, bottom = map(float, face.box)
    return left, top, right, bottom
