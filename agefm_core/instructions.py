"""What a person has decided about one photo's faces, as the stages need it. Light to import."""

from typing import Literal, NamedTuple

Box = tuple[float, float, float, float]  # left, top, right, bottom
FaceAction = Literal["leave", "cover", "strengthen", "add"]
LABEL = "decided: "  # begins an entry of a result's `changes` for each instruction that was followed
_SAME_FACE = 0.4  # the overlap of two detectors' boxes of one face is higher, and that of two neighbours lower


class Instructions(NamedTuple):
    release: bool = False  # publish it even if no face is found
    faces: tuple[tuple[FaceAction, Box], ...] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        faces = (f"{action} {','.join(f'{side:.0f}' for side in box)}" for action, box in self.faces)
        return tuple(LABEL + label for label in (*["release"] * self.release, *faces))


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def overlap(first: Box, second: Box) -> float:
    """Intersection over union."""
    width, height = (max(0, min(first[at + 2], second[at + 2]) - max(first[at], second[at])) for at in (0, 1))
    return width * height / (area(first) + area(second) - width * height) if width * height else 0


def is_same_face(first: Box, second: Box) -> bool:
    return overlap(first, second) >= _SAME_FACE
