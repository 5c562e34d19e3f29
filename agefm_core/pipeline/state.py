"""Photos on their way through the stages."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from agefm_core.arrays import Pixels
from agefm_core.faces.detection import Detection
from agefm_core.faces.geometry import ARCFACE_SIZE
from agefm_core.faces.search import Looks
from agefm_core.instructions import Instructions
from agefm_core.methods.face_state import FaceState
from agefm_core.photos.decode import decode
from agefm_core.photos.photo import Photo
from agefm_core.pipeline.seam import roll
from agefm_core.results import PhotoResult


@dataclass(eq=False)
class PhotoState:
    """One file. It keeps the bytes and not the pixels, so that a batch of huge photos stays small."""

    name: str
    source: bytes
    instructions: Instructions = field(default_factory=Instructions)
    shift: int = 0  # the columns by which a 360° photo is rolled while it is worked on
    faces: list[FaceState] = field(default_factory=list)  # those that the method gets
    small: list[Detection] = field(default_factory=list)  # softened or covered from the start
    left: list[Detection] = field(default_factory=list)  # by a decision
    ignored: list[Detection] = field(default_factory=list)  # by an evaluation that measures one face alone
    softened: dict[Detection, int] = field(default_factory=dict)  # with the index of its try in CELLS
    covered: set[Detection] = field(default_factory=set)
    extra_attempts: dict[Detection, int] = field(default_factory=dict)  # still due to strengthened faces
    saved_crops: dict[FaceState, Pixels] = field(default_factory=dict)
    looks: Looks = field(default_factory=dict)  # at its saved copies
    saves: int = 0
    result: PhotoResult | None = None

    @property
    def judged(self) -> list[Detection]:
        """In the order of the result's faces."""
        return [*(face.detection for face in self.faces), *self.small]

    @property
    def detections(self) -> list[Detection]:
        return [*self.judged, *self.left, *self.ignored]

    @property
    def edited(self) -> list[FaceState]:
        """The faces that carry the method's change."""
        return [one for one in self.faces if one.detection not in self.softened and one.detection not in self.covered]

    def open(self) -> Photo:
        return roll(decode(self.source, self.name), self.shift)


@dataclass
class PhotoBatch:
    photos: list[PhotoState]

    @property
    def faces(self) -> list[FaceState]:
        return [face for state in self.photos for face in state.faces]

    @property
    def face_count(self) -> int:
        return len(self.faces)

    def crop_pairs(self) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """The ArcFace crops of the released faces, before and after."""
        pairs = [
            (face.look_crop, state.saved_crops[face])
            for state in self.photos
            if state.result and state.result.status == "protected"
            for face in state.edited
        ]
        both = np.array(pairs, np.uint8).reshape(-1, 2, ARCFACE_SIZE, ARCFACE_SIZE, 3)
        return both[:, 0], both[:, 1]
